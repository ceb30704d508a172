from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from django.utils.translation import gettext_lazy as _

from relay.delivery.integration.config import IntegrationConfig
from relay.delivery.integration.findings import CheckContext, Problem, Sample, Section
from relay.endpoints import permissions

if TYPE_CHECKING:
    from relay.delivery.integration.channel import Channel


class EndpointsConfig(IntegrationConfig):
    name = "relay.endpoints"
    verbose_name = _("Accounts and endpoints")
    default = True
    viewer_permissions = permissions.VIEWER
    support_permissions = permissions.SUPPORT
    operator_permissions = permissions.OPERATOR

    def channels(self) -> Sequence["Channel"]:
        from relay.endpoints.channel import EndpointChannel

        return [EndpointChannel()]

    def checks(self, context: CheckContext) -> Iterable[Section]:
        from relay.endpoints import checks

        return checks.sections(context)

    def purge(self, before: datetime) -> Iterable[int]:
        from relay.endpoints import housekeeping

        return housekeeping.purge(before)

    def destination_label(self, number: int) -> str:
        return _("Endpoint %(number)d") % {"number": number}

    def destinations_matching(self, text: str) -> Collection[str] | None:
        from relay.endpoints.admin.endpoints import destinations_matching

        return destinations_matching(text)

    def warnings(self) -> Iterable[Problem]:
        from relay.endpoints import status

        return status.warnings()

    def metrics(self) -> Iterable[Sample]:
        from relay.endpoints import status

        return status.metrics()

    def ready(self) -> None:
        from relay.endpoints import contracts
        from relay.endpoints.sending import operational
        from relay.endpoints.subscriptions import signals

        signals.endpoints_changed.connect(operational.on_endpoints_changed)
        contracts.installed()  # a mistake in RELAY_CONTRACTS stops the start
