from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from django.conf import settings
from django.urls import reverse
from django.utils.translation import gettext as _

from relay.delivery.integration.config import IntegrationConfig
from relay.delivery.integration.findings import CheckContext, Sample, Section
from relay.delivery.integration.page_parts import MenuEntry, Panel
from relay.lme import policies

if TYPE_CHECKING:
    from relay.delivery.integration.channel import Channel


class LmeConfig(IntegrationConfig):
    name = "relay.lme"
    verbose_name = "L Message"
    default = True
    typed_names = ("bot", "")
    viewer_permissions = ("lme.view_botsetting", "lme.view_errorrow", "lme.view_resync")
    support_permissions = ("lme.change_botsetting", "lme.export_errorrow")

    def channels(self) -> Sequence["Channel"]:
        from relay.lme.channels import LineChannel, LmeChannel

        return [LineChannel(), LmeChannel()]

    def checks(self, context: CheckContext) -> Iterable[Section]:
        from relay.lme.checks.sections import sections

        return sections(context)

    def purge(self, before: datetime) -> Iterable[int]:
        from relay.lme import skip_reasons
        from relay.lme.error_log.retention import remove_old_errors
        from relay.lme.resync import resyncs
        from relay.operations.retention import audit_start

        yield skip_reasons.remove_replaced(audit_start(before))
        yield from resyncs.remove_finished(before)
        yield from remove_old_errors()

    def destination_label(self, number: int) -> str:
        return _("Bot %(number)d") % {"number": number}

    def destinations_matching(self, text: str) -> Collection[str] | None:
        from relay.delivery.integration.channel import destination_name
        from relay.lme.bots import health

        bots = health.sending_to(text) if "." in text else ()
        return [destination_name(channel, bot) for bot in bots for channel in settings.RELAY_CHANNELS] or None

    def menu_entries(self) -> Iterable[MenuEntry]:
        return [MenuEntry(_("Trace"), reverse("admin:lme_botsetting_trace"), "delivery.view_delivery")]

    def overview_panels(self) -> Iterable[Panel]:
        from relay.lme.admin import catch_up_panel

        return [catch_up_panel.overview_panel()] if policies.catch_up() else []

    def metrics(self) -> Iterable[Sample]:
        from relay.delivery.catch_up import progress

        if policies.catch_up():
            for channel in settings.RELAY_CHANNELS:
                yield from progress.metrics(channel)
