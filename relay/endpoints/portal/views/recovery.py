"""Recovering an endpoint's failed deliveries: the count, the confirmation, and the results."""

from datetime import datetime, timedelta

from django.http import HttpResponse
from django.urls import reverse

from relay.delivery import clock
from relay.delivery.models import ReplayJob
from relay.delivery.replays import replay_jobs
from relay.endpoints.models import Endpoint
from relay.endpoints.portal import health
from relay.endpoints.portal.access import Capability
from relay.endpoints.portal.forms import RecoverConfirmation, RecoverForm
from relay.endpoints.portal.views import outcomes, sending
from relay.endpoints.portal.views.base import READ_AND_WRITE, Request, own_endpoint, page, show
from relay.endpoints.sending import manual, summary

_SHORTCUTS = (timedelta(hours=6), timedelta(days=1), timedelta(days=7))


@page(Capability.SEND, READ_AND_WRITE)
def recover(request: Request, endpoint: int) -> HttpResponse:
    """Counts first. The POST recovers what was counted, or asks again if the count has changed."""
    found = own_endpoint(request, endpoint)
    sending.require_on(found)
    if request.method != "POST":
        return _show_count(request, found, request.GET.get("since"))
    confirmed = RecoverConfirmation(request.POST)
    if confirmed.is_valid():
        since, until, count = (confirmed.cleaned_data[name] for name in ("since", "until", "count"))
        if summary.count_failed(found, since, until) == count:
            sending.count_send(request, found)
            operator = request.access.operator
            job = manual.start_recovery(found, since, until, by=operator.get_username() if operator else "portal")
            outcomes.record(request.access, found, f"recovered {count} deliveries")
            return outcomes.redirect(reverse("portal:recovery", args=[found.pk, job.pk]))
    return _show_count(request, found, confirmed.cleaned_data.get("since"), changed=True)


@page()
def results(request: Request, endpoint: int, job: int) -> HttpResponse:
    found = own_endpoint(request, endpoint)
    recovery = ReplayJob.objects.get(pk=job, destinations=found.destination)
    counts = replay_jobs.results(recovery)
    unqueued = 0 if recovery.finished_at else max(recovery.total - recovery.done, 0)
    waiting, failed = counts.waiting + unqueued, sum(counts.failed_again.values())
    return show(
        request,
        "recovery",
        tab="endpoints",
        endpoint=found,
        health=health.Health(found),
        job=recovery,
        counts=counts,
        waiting=waiting,
        ended=recovery.total - waiting,
        failed=failed,
        not_sent=max(recovery.total - waiting - failed - counts.delivered, 0),
    )


def _show_count(
    request: Request, endpoint: Endpoint, since: datetime | str | None, changed: bool = False
) -> HttpResponse:
    until = clock.now()
    usual_start = summary.began_to_fail(endpoint) or until - timedelta(days=1)
    form = RecoverForm({"since": since or _to_the_minute(usual_start)})
    start = form.cleaned_data["since"] if form.is_valid() else None
    return show(
        request,
        "recover",
        tab="endpoints",
        endpoint=endpoint,
        form=form,
        since=start,
        until=until,
        count=summary.count_failed(endpoint, start, until) if start else None,
        changed=changed,
        shortcuts=[(length, _to_the_minute(until - length)) for length in _SHORTCUTS],
    )


def _to_the_minute(time: datetime) -> datetime:
    """Rounds down to the minute, which is all that the form's field can hold."""
    return time.replace(second=0, microsecond=0)
