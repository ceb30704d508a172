from collections.abc import Sequence
from typing import TYPE_CHECKING

from relay.delivery.integration.config import IntegrationConfig

if TYPE_CHECKING:
    from relay.delivery.integration.channel import Channel


class LmeConfig(IntegrationConfig):
    name = "relay.lme"
    verbose_name = "L Message"
    default = True

    def channels(self) -> Sequence["Channel"]:
        from relay.lme.channels import LineChannel, LmeChannel

        return [LineChannel(), LmeChannel()]
