from django.apps import AppConfig
from django.db.backends.signals import connection_created

from relay.delivery import clock


class DeliveryConfig(AppConfig):
    name = "relay.delivery"
    verbose_name = "Delivery"

    def ready(self) -> None:
        connection_created.connect(clock.follow_database)
