"""Replays of all that failed in a time range, and the pages that follow any replay."""

from collections import Counter
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Q, QuerySet, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relay.console.display import links
from relay.console.engine import replay_results, replay_summaries
from relay.console.engine.replay_summaries import SupersededForm
from relay.console.frame import lists
from relay.console.frame.actions import Action, NothingDone
from relay.console.frame.filters import (
    Filter,
    ParsedField,
    cause_field,
    end_time_field,
    source_field,
    time_field,
)
from relay.console.frame.pages import Pages
from relay.console.frame.responses import show
from relay.delivery import clock
from relay.delivery.integration.channel import number_of
from relay.delivery.models import Delivery, ReplayCount, ReplayJob, State
from relay.delivery.replays import recovery, replay_jobs
from relay.operations import parsing, replays
from relay.operations.paging import Search

_PREVIEWED = 2000
"""A preview reads every delivery. It is made unasked only up to this many."""


class FailuresForm(Filter):
    since = time_field(gettext_lazy("Failed from"), required=True)
    until = end_time_field()
    destination = ParsedField(parsing.destinations, gettext_lazy("Destination"), gettext_lazy("All"))
    source = source_field()
    cause = cause_field()

    def failures(self) -> replay_jobs.Failures:
        data, now = self.cleaned_data, clock.now()
        until = min(data["until"] or now, now)
        return replay_jobs.Failures(data["since"], until, data["destination"] or (), data["source"], data["cause"])

    def ignored(self) -> list[str]:
        return [name for name in super().ignored() if name != "thorough"]


class CountedForm(FailuresForm):
    counted = forms.IntegerField()


class Start(Action):
    """Starts the replay that the page `new` counted. The request carries that page's exact times and its count."""

    name, label, permission = "start", gettext_lazy("Replay"), "delivery.replay_delivery"

    def perform(self, subject: None) -> HttpResponse | None:
        form = CountedForm(self.request.POST)
        if not form.is_valid():
            raise NothingDone(_("Nothing was replayed. Count the failures first."))
        failures = form.failures()
        # With its end fixed, the range gains a failure only when an earlier replay of it has failed.
        if sum(failures.by_cause().values()) > form.cleaned_data["counted"]:
            raise NothingDone(_("Nothing was replayed, because the number of failures has changed. Check it again."))
        skip = replay_summaries.skips_superseded(self.request, failures.destinations)
        job = replay_jobs.create(failures, self.request.user.get_username(), skip_superseded=skip)
        self.record([job], f"Started. Failed deliveries: {job.total:,}.")
        replay_jobs.start(job)
        return replay_summaries.show_job(self.request, job)


class Stop(Action):
    name, label, permission = "stop", gettext_lazy("Stop"), "delivery.replay_delivery"

    def perform(self, subject: None) -> None:
        if not (stopped := [job for job in self.rows() if replay_jobs.stop(job.pk)]):
            raise NothingDone(_("Nothing was stopped, because all is queued already. You can cancel what waits."))
        self.record(stopped, "Stopped.")
        messages.success(self.request, _("Stopped. What it had queued is still sent, unless you cancel it."))


@admin.register(ReplayJob)
class ReplayPages(Pages):
    extra_pages = {"new": "delivery.replay_delivery"}
    action_classes = (Start, Stop)
    menu_name = gettext_lazy("Replays")

    def get_queryset(self, request: HttpRequest) -> QuerySet[ReplayJob]:
        return ReplayJob.objects.exclude(recovery_stage__in=recovery.AFTER_A_CHANGE)

    def list_page(self, request: HttpRequest) -> HttpResponse:
        ids, pager = lists.one_page(request, Search([self.get_queryset(request)]))
        jobs = list(ReplayJob.objects.filter(pk__in=ids).order_by("-pk"))
        arrived = ReplayCount.objects.filter(job_id__in=ids, state=State.DELIVERED)
        delivered = dict(arrived.values_list("job_id").annotate(Sum("value")))
        places = links.places(name for job in jobs for name in job.destinations.split())
        rows = [(job, [places[name] for name in job.destinations.split()], delivered.get(job.pk, 0)) for job in jobs]
        return show(request, "console/replays.html", self.list_title(), rows=rows, **pager)

    def object_page(self, request: HttpRequest, number: int) -> HttpResponse:
        job = get_object_or_404(self.get_queryset(request), pk=number)
        names = job.destinations.split()
        places = links.places(names)
        # A job has several destinations only if a bare number named them all.
        same_filter = {"q": str(number_of(names[0])) if len(names) > 1 else job.destinations, "source": job.source}
        return show(
            request,
            "console/replay.html",
            _("Replay %(id)s") % {"id": job.pk},
            pages=self,
            job=job,
            report=replay_results.read(job),
            places=[places[name] for name in names],
            waiting_url=links.deliveries(state=State.PENDING, replay=job.pk),
            failed_url=links.deliveries(
                state=State.FAILED, since=job.since, until=job.until, cause=job.cause, **same_filter
            ),
            **_named_deliveries(request, job),
        )

    def new(self, request: HttpRequest) -> HttpResponse:
        """Counts the failures, and offers to replay those between exactly the same times."""
        form = FailuresForm(request.GET or None, initial={"since": "24h"})
        context = _question(request, form) if form.is_valid() else {}
        return show(request, "console/replay_new.html", _("Replay what failed"), pages=self, form=form, **context)


def _question(request: HttpRequest, form: FailuresForm) -> dict[str, Any]:
    failures = form.failures()
    causes = dict((Counter(failures.by_cause()) + failures.being_caught_up()).most_common())
    total = sum(causes.values())
    is_previewed = total <= _PREVIEWED or "thorough" in request.GET
    if is_previewed:
        preview = replay_summaries.preview(failures.deliveries(Q(state=State.FAILED) | replay_jobs.BEING_CAUGHT_UP))
    else:
        preview = replay_summaries.Preview(
            list(failures.destinations), [], replay_summaries.obstacles(failures.destinations)
        )
    choice = None
    if replay_summaries.can_supersede(preview.destinations):
        choice = SupersededForm()
        counted = failures.deliveries() if is_previewed else None
        choice.fields["keep_superseded"].help_text = replay_summaries.superseded_note(counted)
    exact = {"since": failures.since.isoformat(), "until": failures.until.isoformat(), "counted": str(total)}
    return {
        "failures": failures,
        "total": total,
        "causes": causes,
        "lines": preview.lines,
        "choice": choice,
        "fields": {name: request.GET.get(name, "") for name in form.fields} | exact,
        "warnings": [replays.ORDER_WARNING, *preview.warnings],
        "same_id_note": replays.SAME_ID_NOTE,
    }


def _named_deliveries(request: HttpRequest, job: ReplayJob) -> dict[str, Any]:
    if not job.ids or not request.user.has_perm("delivery.view_delivery"):
        return {}
    ids, pager = lists.one_page(request, Search([Delivery.objects.filter(pk__in=job.ids)]))
    return {"deliveries": links.with_places(Delivery.objects.filter(pk__in=ids).order_by("-pk")), **pager}
