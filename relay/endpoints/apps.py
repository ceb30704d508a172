from django.apps import AppConfig


class EndpointsConfig(AppConfig):
    name = "relay.endpoints"
    verbose_name = "Accounts and endpoints"

    def ready(self) -> None:
        from relay.endpoints import contracts

        contracts.installed()  # a mistake in RELAY_CONTRACTS stops the start
