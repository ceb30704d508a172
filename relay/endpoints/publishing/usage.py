"""Counts each account's events and deliveries by day, for billing.

The counts commit with what they count, so they are exact, and retention does not change them.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, timedelta

from django.db.models import QuerySet

from relay.delivery import clock, sql
from relay.delivery.index_hints import locked_by_key
from relay.endpoints.contracts import Event
from relay.endpoints.models import DailyUsage, UsageEntry
from relay.endpoints.publishing.fan_out import Addressed

KEPT_FOR = timedelta(days=800)
_ROWS_AT_ONCE = 2000


def today() -> date:
    return clock.now().astimezone(UTC).date()


def record(published: Iterable[Event], sent: Iterable[Addressed]) -> None:
    """Counts new events, and new deliveries to accounts' own endpoints, in one statement. It locks nothing."""
    events = Counter(event.account_id for event in published)
    deliveries = Counter(each.event.account_id for each in sent for target in each.targets if not target.is_platforms)
    day = today().isoformat()
    rows = [(account, day, events[account], deliveries[account]) for account in events.keys() | deliveries.keys()]
    sql.insert("relay_usage_entry", "account_id, day, events, deliveries", rows)


def days() -> QuerySet[DailyUsage]:
    """Returns the daily counts. On a busy relay, today's can be a minute behind."""
    add_up_entries()
    return DailyUsage.objects.all()


def add_up_entries() -> bool:
    """Moves some entries into the daily counts. Returns whether there may be more."""
    ids = list(UsageEntry.objects.order_by("pk").values_list("pk", flat=True)[:_ROWS_AT_ONCE])
    if ids:
        _add_up(ids)
    return len(ids) == _ROWS_AT_ONCE


def purge() -> Iterator[int]:
    """Removes the days that are past `KEPT_FOR`, and yields the size of each batch."""
    old = DailyUsage.objects.filter(day__lt=today() - KEPT_FOR)
    while ids := list(old.values_list("pk", flat=True)[:_ROWS_AT_ONCE]):
        sql.delete("relay_daily_usage", "id", ids)
        yield len(ids)


@sql.transaction
def _add_up(ids: Sequence[int]) -> None:
    # By key, so that it never waits for an entry that a publisher has yet to commit.
    entries = locked_by_key(UsageEntry, ids).values_list("account_id", "day", "events", "deliveries")
    events, deliveries = Counter[tuple[int, str]](), Counter[tuple[int, str]]()
    for account_id, day, more_events, more_deliveries in entries:
        events[account_id, str(day)] += more_events
        deliveries[account_id, str(day)] += more_deliveries
    rows = [(*key, events[key], deliveries[key]) for key in sorted(events)]
    sql.insert("relay_daily_usage", "account_id, day, events, deliveries", rows, sql.or_add(["events", "deliveries"]))
    sql.delete("relay_usage_entry", "id", ids)
