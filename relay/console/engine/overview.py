"""The front page, and the full list of failing destinations."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from relay.console.display import links
from relay.console.display.states import STATE_LABELS
from relay.console.frame.filters import PAGE_SIZE, Filter
from relay.console.frame.responses import show
from relay.delivery.integration.registry import active_integrations
from relay.delivery.models import Pause, State
from relay.operations.monitoring import last_day, status
from relay.operations.monitoring.backlog import Held
from relay.operations.paging import Page, Position

_COUNTED = 10_000
_LISTED = 8


class Bar(NamedTuple):
    hour: datetime
    value: int
    percent: int
    url: str


class Series(NamedTuple):
    state: str
    label: str
    peak: int
    bars: list[Bar]


def overview(request: HttpRequest) -> HttpResponse:
    if not request.user.has_perm("delivery.view_delivery"):
        return show(request, "console/overview.html", _("Overview"))
    now, day = status.read(_COUNTED, seconds=5), last_day.read(_COUNTED)
    held = _by_destination(now.held)
    return show(
        request,
        "console/overview.html",
        _("Overview"),
        now=now,
        day=day,
        panels=[panel for each in active_integrations() for panel in each.overview_panels()],
        waiting=sum(backlog.queued for backlog in now.backlogs),
        more_waiting=any(backlog.more_queued for backlog in now.backlogs),
        sources=[(backlog, day.totals_of(backlog.source)) for backlog in now.backlogs],
        chart=[_series(day, state) for state in (State.DELIVERED, State.FAILED)],
        held=links.with_places(held[:_LISTED]),
        more_held=len(held[_LISTED:]),
        pauses=links.with_places(now.pauses[:_LISTED]),
        more_pauses=len(now.pauses[_LISTED:]),
        all_paused=any(pause.destination == Pause.EVERYTHING for pause in now.pauses),
        **_failing(day, skipped=0),
    )


def failing_destinations(request: HttpRequest) -> HttpResponse:
    position = Filter(request.GET).position()
    start = position.key if position else 0
    day = last_day.read(_COUNTED, slice(start, start + PAGE_SIZE))
    context = _failing(day, skipped=start)
    page = Page([], Position(start + PAGE_SIZE, 0) if context["remaining"] else None)
    return show(request, "console/failing.html", _("Failing destinations"), day=day, page=page, **context)


def _by_destination(groups: list[Held]) -> list[Held]:
    """Adds up a destination's groups under its oldest reason, since the list that a count links to has them all."""
    merged: dict[str, Held] = {}
    for group in groups:
        first = merged.get(group.destination)
        merged[group.destination] = replace(first, count=first.count + group.count) if first else group
    return list(merged.values())


def _failing(day: last_day.DaySummary, skipped: int) -> dict[str, Any]:
    return {"failing": links.with_places(day.worst), "remaining": max(day.failing_count - skipped - len(day.worst), 0)}


def _series(day: last_day.DaySummary, state: str) -> Series:
    """Returns one state's bars. Each series has its own scale, or failures would vanish beside what was delivered."""
    counts = {hour: max(getattr(totals, state), 0) for hour, totals in day.hours.items()}
    peak = max(counts.values())
    bars = []
    for hour, count in counts.items():
        percent = max(round(100 * count / peak), 3) if count else 0
        last_second = hour + last_day.HOUR - timedelta(seconds=1)
        bars.append(Bar(hour, count, percent, links.deliveries(state=state, since=hour, until=last_second)))
    return Series(state, str(STATE_LABELS[state]), peak, bars)
