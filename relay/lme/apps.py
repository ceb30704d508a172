from django.apps import AppConfig


class LmeConfig(AppConfig):
    name = "relay.lme"
    verbose_name = "L Message"
