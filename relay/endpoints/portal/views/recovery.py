"""Recovering failed deliveries, and sending past events: the count, the confirmation, and the results."""

from datetime import datetime, timedelta

from django.http import HttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _

from relay.endpoints.portal.forms import RecoverConfirmation, RecoverForm
from relay.endpoints.portal.views import outcomes
from relay.endpoints.portal.views.base import READ_AND_WRITE, Request, page, show
from relay.endpoints.services import endpoints, recoveries
from relay.endpoints.services.health import Health
from relay.endpoints.services.permissions import Operation

_SHORTCUTS = (timedelta(hours=6), timedelta(days=1), timedelta(days=7))


@page(Operation.RECOVER, READ_AND_WRITE)
def recover(request: Request, endpoint: int, past_events: bool = False) -> HttpResponse:
    """Counts first. The POST sends what was counted, or asks again if the count has changed."""
    confirmed = RecoverConfirmation(request.POST)
    if not confirmed.is_valid():
        return _show_count(request, endpoint, request.GET.get("since"), past_events)
    since, until, count = (confirmed.cleaned_data[name] for name in ("since", "until", "count"))
    try:
        job = recoveries.start(request.caller, endpoint, since, until, past_events=past_events, shown=count)
    except recoveries.CountChanged:
        return _show_count(request, endpoint, since, past_events, changed=True)
    if job.total or past_events:
        return outcomes.redirect("recovery", endpoint, job.pk)
    return outcomes.redirect("endpoint", endpoint, done="retrying")


@page(Operation.READ_LOG)
def results(request: Request, endpoint: int, job: int) -> HttpResponse:
    found, progress = endpoints.get(request.caller, endpoint), recoveries.progress(request.caller, endpoint, job)
    return show(
        request,
        "recovery",
        tab="endpoints",
        endpoint=found,
        health=Health(request.caller, found),
        heading=_("Send past events") if progress.job.sends_missing else _("Recovery"),
        progress=progress,
        ended=progress.job.total - progress.waiting,
        failed=sum(progress.failed_again.values()),
    )


def _show_count(
    request: Request, endpoint: int, since: datetime | str | None, past_events: bool, changed: bool = False
) -> HttpResponse:
    caller, now, preview = request.caller, timezone.now(), None
    first_failure = None if past_events else recoveries.first_failure(caller, endpoint)
    # The form's field holds only whole minutes.
    default = (first_failure or now - timedelta(days=1)).replace(second=0, microsecond=0)
    form = RecoverForm({"since": since or default})
    if past_events:
        form["since"].label = _("Published since")
    if form.is_valid():
        preview = recoveries.preview(caller, endpoint, form.cleaned_data["since"], past_events=past_events)
    return show(
        request,
        "past_events" if past_events else "recover",
        tab="endpoints",
        endpoint=endpoints.get(caller, endpoint),
        shortcuts=[(length, now - length) for length in _SHORTCUTS],
        form=form,
        preview=preview,
        changed=changed,
    )
