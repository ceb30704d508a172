"""Reads what finished in the last 24 hours, from the running totals."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Max, Q, QuerySet, Sum

from relay.delivery import clock
from relay.delivery.causes import Cause
from relay.delivery.models import Attempt, Delivery, State, Tally
from relay.operations.monitoring import backlog

HOUR = timedelta(hours=1)
_WORST = slice(8)


class Totals(NamedTuple):
    delivered: int
    failed: int


class Failure(NamedTuple):
    at: datetime
    cause: str
    detail: str


@dataclass(frozen=True)
class FailingDestination:
    """A destination that has failed deliveries, or deliveries that wait for a retry."""

    destination: str
    failed: int
    retrying: int
    cause: str
    """This and the next two fields describe its latest failure."""
    detail: str
    at: datetime | None


@dataclass(frozen=True)
class DaySummary:
    """The totals of the last 24 hours, by hour and by source, and the destinations that failed most."""

    since: datetime
    hours: dict[datetime, Totals]
    sources: dict[str, Totals]
    total: Totals
    worst: list[FailingDestination]
    failing_count: int
    """How many destinations have failures, whether or not they are in `worst`."""

    def totals_of(self, source: str) -> Totals:
        return self.sources.get(source, Totals(0, 0))


def read(limit: int | None = None, ranks: slice = _WORST) -> DaySummary:
    """Reads the current hour and the 23 before it.

    `limit` bounds how many waiting deliveries are read. `ranks` says which of the failing destinations to describe.
    """
    since = clock.now().replace(minute=0, second=0, microsecond=0) - 23 * HOUR
    tallies = Tally.objects.filter(hour__gte=since, destination=Tally.ALL)
    counts: Counter[tuple[object, str]] = Counter()
    sources = set()
    for hour, source, state, value in tallies.values_list("hour", "source", "state").annotate(Sum("value")):
        sources.add(source)
        counts.update({(key, state): int(value) for key in (hour, source, None)})

    def totals(key: object) -> Totals:
        return Totals(counts[key, State.DELIVERED], counts[key, State.FAILED])

    hours = {hour: totals(hour) for hour in (since + n * HOUR for n in range(24))}
    by_source = {name: totals(name) for name in sorted(sources)}
    return DaySummary(since, hours, by_source, totals(None), *_failing(since, ranks, limit))


def _failing(since: datetime, ranks: slice, limit: int | None) -> tuple[list[FailingDestination], int]:
    """Returns some of the destinations with failures, the worst first, and how many there are in all.

    Retries count too, since a delivery can take days to fail for good.
    """
    tallies = Tally.objects.filter(hour__gte=since).exclude(destination=Tally.ALL).values_list("destination")
    failed = Counter({name: int(total) for name, total in tallies.annotate(total=Sum("value"))})
    retrying = Counter(backlog.retrying(limit))
    both = failed + retrying
    names = sorted(both, key=lambda name: (-both[name], name))[ranks]
    latest = dict(sorted(_latest_failures(names)))  # the newest of each destination comes last, and so it stays
    worst = []
    for name in names:
        at, cause, detail = latest.get(name, (None, "", ""))
        worst.append(FailingDestination(name, failed[name], retrying[name], cause, detail, at))
    return worst, len(both)


def _latest_failures(destinations: Collection[str]) -> Iterator[tuple[str, Failure]]:
    """Yields both attempts and deliveries. A replay adds only attempts, and what cannot be built has none."""
    attempts = Attempt.objects.filter(destination__in=destinations).defer("url", "reply")
    for attempt in _newest(attempts, "http_status", "started_at").exclude(cause=""):
        yield attempt.destination, _failure(attempt, attempt.started_at)
    deliveries = Delivery.objects.filter(destination__in=destinations, state=State.FAILED)
    for delivery in _newest(deliveries, "state", "finished_at"):
        yield delivery.destination, _failure(delivery, delivery.finished_at)


def _newest(rows: QuerySet[Any], kind: str, time: str) -> QuerySet[Any]:
    """Returns each destination's newest row of each kind. With the kind among the groups, that is one index step."""
    newest = Q(pk__in=())
    for name, _kind, at in rows.values_list("destination", kind).annotate(Max(time)):
        newest |= Q(destination=name, **{time: at})
    return rows.filter(newest)


def _failure(row: Attempt | Delivery, at: datetime) -> Failure:
    """Adds the HTTP status to the detail, since the label of the cause `REJECTED` does not give it."""
    is_unnamed_status = row.cause == Cause.REJECTED and not row.detail
    return Failure(at, row.cause, f"HTTP {row.http_status}" if is_unnamed_status else row.detail)
