from collections.abc import Sequence
from typing import TYPE_CHECKING

from django.utils.translation import gettext_lazy as _

from relay.delivery.integration.config import IntegrationConfig

if TYPE_CHECKING:
    from relay.delivery.integration.channel import Channel


class EndpointsConfig(IntegrationConfig):
    name = "relay.endpoints"
    verbose_name = _("Accounts and endpoints")
    default = True

    def channels(self) -> Sequence["Channel"]:
        from relay.endpoints.channel import EndpointChannel

        return [EndpointChannel()]

    def ready(self) -> None:
        from relay.endpoints import contracts

        contracts.installed()  # a mistake in RELAY_CONTRACTS stops the start
