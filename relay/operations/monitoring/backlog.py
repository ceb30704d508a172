"""Counts what has yet to be sent. The cost follows the size of the backlog, up to a limit, and never the history."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Min

from relay.delivery.models import Queued
from relay.operations.monitoring.source_readings import UNSEEN_LIMIT, Reading


@dataclass(frozen=True)
class Backlog:
    """What waits from one source, in the queue and in the source itself."""

    source: str
    queued: int
    more_queued: bool
    """The count stopped at its limit."""
    unseen: int
    stuck: int
    oldest: datetime | None
    awaits_baseline: bool
    problem: str
    """Why its unseen rows could not be counted."""

    @property
    def more_unseen(self) -> bool:
        return self.unseen >= UNSEEN_LIMIT


@dataclass(frozen=True)
class Held:
    """The deliveries of one destination that are held for one reason."""

    destination: str
    reason: str
    count: int
    since: datetime


def by_source(readings: dict[str, Reading], limit: int | None) -> list[Backlog]:
    """Returns a backlog for each source that was read, and for any other that still has deliveries in the queue."""
    oldest_queued = dict(Queued.objects.values_list("source").annotate(Min("queued_at")))
    sources = dict.fromkeys([*readings, *oldest_queued])
    return [_backlog(name, readings.get(name, Reading()), oldest_queued.get(name), limit) for name in sources]


def _backlog(source: str, reading: Reading, oldest_queued: datetime | None, limit: int | None) -> Backlog:
    queued = Queued.objects.filter(source=source)[:limit].count() if oldest_queued else 0
    # Rows that await a baseline are history, and would look like a delay of years.
    oldest_unseen = None if reading.awaits_baseline else reading.unseen.oldest
    return Backlog(
        source=source,
        queued=queued,
        more_queued=queued == limit,
        unseen=reading.unseen.count,
        stuck=reading.stuck.rows if reading.stuck else 0,
        oldest=min(filter(None, [oldest_queued, oldest_unseen]), default=None),
        awaits_baseline=reading.awaits_baseline,
        problem=reading.problem,
    )


def held_count() -> int:
    """Returns the number of held deliveries. It reads only an index, which `held` cannot."""
    return Queued.objects.filter(held_since__isnull=False).count()


def held(limit: int | None) -> tuple[list[Held], bool]:
    """Returns the held deliveries in groups, the longest held first, and whether the limit left some out."""
    rows = Queued.objects.filter(held_since__isnull=False)
    first_left_out = limit and rows.order_by("held_since").values_list("held_since", flat=True)[limit:].first()
    if first_left_out:
        rows = rows.filter(held_since__lte=first_left_out)
    groups = rows.values_list("destination", "hold_reason").annotate(count=Count("pk"), since=Min("held_since"))
    return [Held(*group) for group in groups.order_by("since")], bool(first_left_out)


def retrying(limit: int | None) -> dict[str, int]:
    """Returns, by destination, how many of the oldest `limit` waiting deliveries have failed an attempt."""
    first_left_out = limit and Queued.objects.order_by("pk").values_list("pk", flat=True)[limit:].first()
    rows = Queued.objects.filter(pk__lt=first_left_out) if first_left_out else Queued.objects.all()
    return dict(rows.filter(attempts__gt=0).values_list("destination").annotate(Count("pk")))
