from django.apps import AppConfig


class DeliveryConfig(AppConfig):
    name = "relay.delivery"
    verbose_name = "Delivery"
