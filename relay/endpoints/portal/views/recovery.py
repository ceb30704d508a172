"""Recovering an endpoint's failed deliveries: the count, the confirmation, and the results."""

from datetime import datetime, timedelta

from django.http import HttpResponse
from django.utils import timezone

from relay.endpoints.portal.forms import RecoverConfirmation, RecoverForm
from relay.endpoints.portal.views import outcomes
from relay.endpoints.portal.views.base import READ_AND_WRITE, Request, page, show
from relay.endpoints.services import endpoints, recoveries
from relay.endpoints.services.health import Health
from relay.endpoints.services.permissions import Operation

_SHORTCUTS = (timedelta(hours=6), timedelta(days=1), timedelta(days=7))


@page(Operation.RECOVER, READ_AND_WRITE)
def recover(request: Request, endpoint: int) -> HttpResponse:
    """Counts first. The POST recovers what was counted, or asks again if the count has changed."""
    confirmed = RecoverConfirmation(request.POST)
    if not confirmed.is_valid():
        return _show_count(request, endpoint, request.GET.get("since"))
    since, until, count = (confirmed.cleaned_data[name] for name in ("since", "until", "count"))
    try:
        job = recoveries.start(request.caller, endpoint, since, until, shown=count)
    except recoveries.CountChanged:
        return _show_count(request, endpoint, since, changed=True)
    if not job.total:
        return outcomes.redirect("endpoint", endpoint, done="retrying")
    return outcomes.redirect("recovery", endpoint, job.pk)


@page(Operation.READ_LOG)
def results(request: Request, endpoint: int, job: int) -> HttpResponse:
    found, progress = endpoints.get(request.caller, endpoint), recoveries.progress(request.caller, endpoint, job)
    return show(
        request,
        "recovery",
        tab="endpoints",
        endpoint=found,
        health=Health(request.caller, found),
        progress=progress,
        ended=progress.job.total - progress.waiting,
        failed=sum(progress.failed_again.values()),
    )


def _show_count(request: Request, endpoint: int, since: datetime | str | None, changed: bool = False) -> HttpResponse:
    caller, now = request.caller, timezone.now()
    # The form's field holds only whole minutes.
    default = (recoveries.first_failure(caller, endpoint) or now - timedelta(days=1)).replace(second=0, microsecond=0)
    form = RecoverForm({"since": since or default})
    return show(
        request,
        "recover",
        tab="endpoints",
        endpoint=endpoints.get(caller, endpoint),
        form=form,
        preview=recoveries.preview(caller, endpoint, form.cleaned_data["since"]) if form.is_valid() else None,
        changed=changed,
        shortcuts=[(length, now - length) for length in _SHORTCUTS],
    )
