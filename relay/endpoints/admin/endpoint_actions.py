"""What an operator can do to one endpoint."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from relay.console.engine import replay_summaries
from relay.console.frame.actions import Action, NothingDone
from relay.console.frame.deleting import Delete
from relay.console.frame.filters import time_field
from relay.console.frame.new_secrets import show_secret
from relay.console.frame.questions import Question
from relay.endpoints import contracts
from relay.endpoints.admin.pages import caller_of
from relay.endpoints.errors import Invalid
from relay.endpoints.models import Endpoint
from relay.endpoints.services import endpoints, recoveries, sends
from relay.endpoints.services.callers import Caller
from relay.endpoints.services.health import Health
from relay.endpoints.subscriptions import switches
from relay.endpoints.subscriptions.forms import EndpointSettingsForm
from relay.transport import mask

_HOUR = timedelta(hours=1)


class EndpointAction(Action):
    permission = "endpoints.change_endpoint"
    on_page = True

    @classmethod
    def is_offered(cls, row: Endpoint) -> bool:
        return row.enabled

    def endpoint_question(self, title: str, *notes: str, **options: Any) -> Question:
        """Returns a question that names the endpoint and its URL."""
        item = f"{self.pages.describe(self.row)}: {mask(self.row.url)}"
        return Question(title, str(self.label), items=[item], notes=notes, **options)

    @property
    def caller(self) -> Caller:
        return caller_of(self.request)


class SwitchOn(EndpointAction):
    name, label = "switch-on", gettext_lazy("Switch on")

    @classmethod
    def is_offered(cls, row: Endpoint) -> bool:
        return not row.enabled

    def question(self) -> Question:
        if self.row.enabled:
            raise NothingDone(_("Nothing was done, because the endpoint is on already."))
        note = _(
            "New events will be sent, and its failure count starts again. To send what it missed, recover it next."
        )
        return self.endpoint_question(_("Switch this endpoint on?"), note)

    def perform(self, subject: None) -> None:
        endpoints.switch(self.caller, self.row.pk, on=True)
        messages.success(self.request, _("The endpoint was switched on."))


class SwitchOff(EndpointAction):
    name, label = "switch-off", gettext_lazy("Switch off")

    def question(self) -> Question:
        if not self.row.enabled:
            raise NothingDone(_("Nothing was done, because the endpoint is off already."))
        waiting = Health(self.caller, self.row).waiting
        warning = _(
            "Its waiting deliveries (%(count)s now) end as failed, and so do new events until it is switched on."
        )
        return self.endpoint_question(
            _("Switch this endpoint off?"),
            _("They can be recovered. To keep them waiting instead, pause the endpoint."),
            warnings=[warning % {"count": f"{waiting:,}"}],
            dangerous=True,
        )

    def perform(self, subject: None) -> None:
        endpoints.switch(self.caller, self.row.pk, on=False)
        messages.success(self.request, _("The endpoint was switched off."))
        if waiting := Health(self.caller, self.row).waiting:
            warning = _("Deliveries that have not ended yet: %(count)s. A worker ends them if the endpoint stays off.")
            messages.warning(self.request, warning % {"count": f"{waiting:,}"})


class SendTest(EndpointAction):
    name, label = "test", gettext_lazy("Send a test")

    def question(self) -> Question:
        switches.require_on(self.row)
        note = _("It is sent a signed webhook.test, whatever it subscribes to.")
        return self.endpoint_question(
            _("Send a test?"), note, warnings=replay_summaries.obstacles([self.row.destination])
        )

    def perform(self, subject: None) -> HttpResponse | None:
        delivery = sends.test(self.caller, self.row.pk).delivery.pk
        messages.info(self.request, _("A test was queued."))
        # The delivery's page follows the test, and shows its result.
        may_follow = self.request.user.has_perm("delivery.view_delivery")
        return redirect("admin:delivery_delivery_change", delivery) if may_follow else None


class SinceForm(forms.Form):
    since = time_field(
        gettext_lazy("Failed since"),
        required=True,
        widget=forms.TextInput,
        help_text=gettext_lazy("A time like 2026-12-01 09:00, or a span like 2h or 3d."),
    )


class PeriodAction(EndpointAction):
    """Acts on exactly the period that was counted, although time goes on after the question."""

    permission = "delivery.replay_delivery"
    keeps_subject = True
    past_events: bool
    nothing_found: object
    """What to say if there is nothing to send."""

    def period_question(self, found: recoveries.Preview, title: str, *notes: str) -> Question:
        period = [found.since.isoformat(), found.until.isoformat()]
        subject = {"typed": self._typed(), "period": period, "found": found.found, "may_send": found.may_send}
        warnings = [*found.remarks, *replay_summaries.obstacles([self.row.destination])]
        return self.endpoint_question(title, *notes, subject=subject, warnings=warnings)

    def perform(self, subject: dict[str, Any]) -> HttpResponse | None:
        if subject["typed"] != self._typed():
            return self.confirm_again()
        if not subject["may_send"]:
            raise NothingDone(self.nothing_found)
        since, until = map(datetime.fromisoformat, subject["period"])
        try:
            job = recoveries.start(
                self.caller, self.row.pk, since, until, past_events=self.past_events, shown=subject["found"]
            )
        except recoveries.CountChanged:
            return self.confirm_again()
        if job.total or self.past_events:
            return replay_summaries.show_job(self.request, job)
        messages.info(self.request, _("The deliveries that were waiting for a retry are tried now."))
        return None

    def _typed(self) -> str:
        """Returns the text of the time field. A span such as 2h means another time at each request."""
        assert self.form
        return str(self.form["since"].value()).strip()


class Recover(PeriodAction):
    name, label, form_class = "recover", gettext_lazy("Recover"), SinceForm
    past_events = False
    nothing_found = gettext_lazy("Nothing was done, because no delivery has failed since that time.")

    def initial(self) -> dict[str, Any]:
        start = recoveries.first_failure(self.caller, self.row.pk) or timezone.now()
        return {"since": timezone.localtime(start).isoformat(" ", "seconds")}

    def question(self) -> Question:
        switches.require_on(self.row)
        if not recoveries.first_failure(self.caller, self.row.pk):
            raise NothingDone(_("Nothing was done, because this endpoint has no failed deliveries."))
        found = recoveries.preview(self.caller, self.row.pk, self.values["since"])
        title = ngettext(
            "Send %(count)s failed delivery again?", "Send %(count)s failed deliveries again?", found.total
        )
        note = _("Old events may arrive after newer ones. If you change the time, they are counted again first.")
        return self.period_question(found, title % {"count": f"{found.total:,}"}, note)


class PublishedSinceForm(SinceForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["since"].label = _("Published since")


class SendPastEvents(PeriodAction):
    name, label, form_class = "past-events", gettext_lazy("Send past events"), PublishedSinceForm
    past_events = True
    nothing_found = gettext_lazy("Nothing was done, because the endpoint has had all its events since that time.")

    @classmethod
    def is_offered(cls, row: Endpoint) -> bool:
        return row.enabled and bool(row.account_id)

    def initial(self) -> dict[str, Any]:
        return {"since": "24h"}

    def question(self) -> Question:
        found = recoveries.preview(self.caller, self.row.pk, self.values["since"], past_events=True)
        note = _(
            "Sends the events that this endpoint subscribes to and never got, such as those from before it was "
            "added. New events go first."
        )
        recount = _("If you change the time, they are counted again first.")
        return self.period_question(found, found.past_events_headline, note, recount)


class RollForm(forms.Form):
    secret = EndpointSettingsForm.base_fields["secret"]


class RollSecret(EndpointAction):
    name, label = "roll-secret", gettext_lazy("Roll the secret")
    form_class = RollForm

    @classmethod
    def is_offered(cls, row: Endpoint) -> bool:
        return not row.api_key_id

    def question(self) -> Question:
        overlap = contracts.named(self.row.contract).secret_overlap
        if overlap:
            old_one = _("The old one also signs for %(hours)s hours more.") % {"hours": f"{overlap / _HOUR:g}"}
        else:
            old_one = _("The old one stops at once, so the receiver will refuse requests until it has the new one.")
        return self.endpoint_question(
            _("Roll the secret?"), _("The receiver will need the new secret."), old_one, dangerous=True
        )

    def perform(self, subject: None) -> HttpResponse | None:
        assert self.form
        try:
            secret = endpoints.roll_secret(self.caller, self.row.pk, self.values["secret"] or None).secret
        except Invalid as invalid:
            self.form.add_error("secret", invalid.sentence)
            return self.confirm_again()
        title = _("Copy the secret now")
        return show_secret(self.request, title, self.pages.describe(self.row), secret, self.return_url())


class DeleteEndpoints(Delete):
    permission = "endpoints.delete_endpoint"

    def consequences(self, rows: Sequence[Endpoint]) -> list[str]:
        return [_("Deliveries that wait for a deleted endpoint are cancelled.")]

    def destinations(self, rows: Sequence[Endpoint]) -> list[str]:
        return [row.destination for row in rows]

    def delete(self, row: Endpoint) -> bool:
        endpoints.delete(caller_of(self.request), row.pk)
        return True
