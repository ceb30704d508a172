"""What finished in the last 24 hours, from the running totals."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Max, Q, Sum

from relay.delivery import clock
from relay.delivery.models import Delivery, State, Tally
from relay.operations import backlog

HOUR = timedelta(hours=1)
_WORST = 8


class Totals(NamedTuple):
    delivered: int
    failed: int


@dataclass(frozen=True)
class Failing:
    destination: str
    failed: int
    retrying: int
    cause: str
    """Of its latest failure, as are the next two. If none has failed for good, of a delivery that is retrying."""
    detail: str
    at: datetime | None


@dataclass(frozen=True)
class Day:
    since: datetime
    hours: dict[datetime, Totals]
    sources: dict[str, Totals]
    total: Totals
    worst: list[Failing]

    def of(self, source: str) -> Totals:
        return self.sources.get(source, Totals(0, 0))


def read(limit: int | None = None) -> Day:
    """The current hour and the 23 before it. `limit` bounds the look at the queue."""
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
    return Day(since, hours, {name: totals(name) for name in sorted(sources)}, totals(None), _worst(since, limit))


def _worst(since: datetime, limit: int | None) -> list[Failing]:
    """Retries count too, since an endpoint's delivery can take days to fail for good."""
    tallies = Tally.objects.filter(hour__gte=since).exclude(destination=Tally.ALL).values_list("destination")
    failed = Counter({name: int(total) for name, total in tallies.annotate(total=Sum("value"))})
    retries = backlog.retrying(limit)
    retrying = Counter({name: count for name, (count, _) in retries.items()})
    names = [name for name, _ in (failed + retrying).most_common(_WORST)]
    failures = Delivery.objects.filter(state=State.FAILED, destination__in=[name for name in names if failed[name]])
    # The state is among the groups so that the newest of each is one step in the index.
    times = failures.values_list("destination", "state").annotate(at=Max("finished_at"))
    examples = Q(pk__in=[retries[name][1] for name in names if not failed[name]])
    for name, state, at in times:
        examples |= Q(destination=name, state=state, finished_at=at)
    found = Delivery.objects.filter(examples).values_list("destination", "cause", "detail", "finished_at")
    latest = {row[0]: row[1:] for row in found}
    return [Failing(name, failed[name], retrying[name], *latest.get(name, ("", "", None))) for name in names]
