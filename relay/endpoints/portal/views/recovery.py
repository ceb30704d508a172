"""Recovering failed deliveries, and sending past events: the count, the confirmation, and the results."""

from datetime import datetime, timedelta
from typing import Any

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


@page(Operation.RECOVER, READ_AND_WRITE)
def past_events(request: Request, endpoint: int) -> HttpResponse:
    """Counts first, as `recover` does."""
    confirmed = RecoverConfirmation(request.POST)
    if not confirmed.is_valid():
        return _show_past_events(request, endpoint, request.GET.get("since"))
    since, until, count = (confirmed.cleaned_data[name] for name in ("since", "until", "count"))
    try:
        job = recoveries.start_missing(request.caller, endpoint, since, until, shown=count)
    except recoveries.CountChanged:
        return _show_past_events(request, endpoint, since, changed=True)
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
    form = _since_form(since, recoveries.first_failure(request.caller, endpoint))
    preview = recoveries.preview(request.caller, endpoint, form.cleaned_data["since"]) if form.is_valid() else None
    return _show_question(request, "recover", endpoint, form=form, preview=preview, changed=changed)


def _show_past_events(
    request: Request, endpoint: int, since: datetime | str | None, changed: bool = False
) -> HttpResponse:
    caller, form = request.caller, _since_form(since, None)
    form["since"].label = _("Published since")
    preview = recoveries.preview_missing(caller, endpoint, form.cleaned_data["since"]) if form.is_valid() else None
    return _show_question(request, "past_events", endpoint, form=form, preview=preview, changed=changed)


def _since_form(since: datetime | str | None, default: datetime | None) -> RecoverForm:
    # The form's field holds only whole minutes.
    start = (default or timezone.now() - timedelta(days=1)).replace(second=0, microsecond=0)
    return RecoverForm({"since": since or start})


def _show_question(request: Request, template: str, endpoint: int, **context: Any) -> HttpResponse:
    shortcuts = [(length, timezone.now() - length) for length in _SHORTCUTS]
    found = endpoints.get(request.caller, endpoint)
    return show(request, template, tab="endpoints", endpoint=found, shortcuts=shortcuts, **context)
