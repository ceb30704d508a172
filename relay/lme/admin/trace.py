"""The trace page, and its action that sends skipped rows after all."""

from datetime import timedelta
from functools import cached_property
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from relay.console.display import links
from relay.console.engine import replay_summaries
from relay.console.frame.actions import Action, NothingDone
from relay.console.frame.filters import Filter, ParsedField, end_time_field, time_field
from relay.console.frame.questions import Question
from relay.console.frame.responses import show
from relay.delivery import clock
from relay.languages import zoned_time
from relay.lme.admin.pages import bot_label, parse_bot
from relay.lme.trace import query, skipped, tracing

_DEFAULT_RANGE = timedelta(hours=1)


class TraceFilter(Filter):
    bot = ParsedField(parse_bot, gettext_lazy("Bot"), "12", required=True)
    friend = ParsedField(query.parse_friend, gettext_lazy("Friend"), widget=forms.TextInput({"size": 34}))
    since = time_field(gettext_lazy("From"))
    until = end_time_field()
    after = ParsedField(query.parse_position, gettext_lazy("Page"), widget=forms.HiddenInput)
    before = None  # type: ignore[assignment]  # This is how a Django form drops an inherited field.

    def clean(self) -> None:
        super().clean()
        if (since := self.cleaned_data.get("since")) and since > clock.now():
            self.add_error("since", _("This time is in the future. Times are on the host's clock."))

    def query(self) -> query.TraceQuery:
        """Returns what to trace. With no start, the range is the hour before its end."""
        values = self.cleaned_data
        until = values["until"] or clock.now()
        since = values["since"] or until - _DEFAULT_RANGE + timedelta.resolution
        return query.TraceQuery(values["bot"], since, until, values["friend"], values["after"] or {})


def trace_page(request: HttpRequest) -> HttpResponse:
    form, title = TraceFilter(request.GET or None), _("Trace")
    if not form.is_valid():
        return show(request, "lme/trace.html", title, form=form)
    trace = tracing.run(form.query())
    asked = trace.query
    # "2h" and "now" move, so the page's own links name the times that it showed.
    same = {"bot": str(asked.bot), "friend": asked.friend, "since": asked.since, "until": asked.until}
    return show(
        request,
        "lme/trace.html",
        title,
        form=form,
        trace=trace,
        next_url=trace.rest and links.to("lme_botsetting_trace", **same, after=query.format_position(trace.rest)),
        first_url=links.to("lme_botsetting_trace", **same),
        # The action takes the whole range, whichever page it is pressed on.
        send_url=links.to("lme_botsetting_send_skipped", **same),
        may_have_skipped=trace.rest or asked.after or any(entry.can_be_sent for entry in trace.entries),
        related_links=[links.Link(bot_label(asked.bot), links.to("lme_botsetting_change", asked.bot))],
    )


class SendSkipped(Action):
    """Its address holds the trace whose skipped rows it sends."""

    name, label, permission = "send_skipped", gettext_lazy("Send skipped rows…"), "delivery.replay_delivery"

    @cached_property
    def plan(self) -> skipped.Plan:
        form = TraceFilter(self.request.GET)
        if not form.is_valid():
            raise NothingDone(_("Nothing was sent. Trace the rows first."))
        return skipped.plan(form.query())

    def question(self) -> Question:
        plan, asked = self.plan, self.plan.trace.query
        if not (count := len(plan.entries)):
            raise NothingDone(" ".join([_("No skipped row in this range can be sent."), *plan.remarks()]))
        title = ngettext("Send %(count)s skipped row after all?", "Send %(count)s skipped rows after all?", count)
        places = links.places(plan.destinations)
        times = {"since": zoned_time(asked.since), "until": zoned_time(asked.until), "friend": asked.friend}
        if asked.friend is None:
            scope = _("These are the rows from %(since)s to %(until)s.")
        else:
            scope = _("These are the rows of friend %(friend)s from %(since)s to %(until)s.")
        return Question(
            title % {"count": f"{count:,}"},
            _("Send them"),
            subject=plan.digest,
            items=[
                ngettext("%(destination)s: %(count)s event", "%(destination)s: %(count)s events", rows)
                % {"destination": places[name].label, "count": f"{rows:,}"}
                for name, rows in plan.destinations.items()
            ],
            warnings=[
                _("They go to the current URL, and a request cannot be taken back."),
                *replay_summaries.obstacles(plan.destinations),
            ],
            notes=[scope % times, *plan.remarks()],
        )

    def perform(self, subject: Any) -> None:
        asked, queued = self.plan.trace.query, skipped.send(self.plan)
        if not queued:
            raise NothingDone(_("Nothing was queued, because the rows have changed or were sent meanwhile."))
        line = f"Queued skipped rows from {zoned_time(asked.since)} to {zoned_time(asked.until)}: {queued:,}."
        self.pages.record(self.request, [(asked.bot, f"Bot {asked.bot}")], line)
        text = ngettext("Queued %(count)s skipped row.", "Queued %(count)s skipped rows.", queued)
        messages.success(self.request, text % {"count": f"{queued:,}"})
        if missed := len(self.plan.entries) - queued:
            text = ngettext(
                "%(count)s row was not queued, because it has changed or was sent meanwhile.",
                "%(count)s rows were not queued, because they have changed or were sent meanwhile.",
                missed,
            )
            messages.warning(self.request, text % {"count": f"{missed:,}"})
