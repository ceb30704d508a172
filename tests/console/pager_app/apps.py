from relay.delivery.integration.config import IntegrationConfig


class PagerConfig(IntegrationConfig):
    name = "tests.console.pager_app"
    default = True

    def channels(self):
        from tests.console.pager_app.channel import PagerChannel

        return [PagerChannel()]
