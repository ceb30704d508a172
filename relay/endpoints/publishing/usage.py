"""Counts each account's events and deliveries by day, for billing.

The counts commit with what they count, so they are exact, and retention does not change them.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, timedelta
from typing import NamedTuple

from django.db.models import Q, Sum

from relay.delivery import clock, sql
from relay.endpoints.contracts import Event
from relay.endpoints.models import DailyUsage, UsageEntry
from relay.endpoints.publishing.fan_out import Addressed

KEPT_FOR = timedelta(days=800)
_ROWS_AT_ONCE = 2000


class Usage(NamedTuple):
    """An account's counts for one day."""

    account_id: int
    day: date
    events: int
    deliveries: int


def today() -> date:
    return clock.now().astimezone(UTC).date()


def record(published: Iterable[Event], sent: Iterable[Addressed]) -> None:
    """Counts new events, and new deliveries to accounts' own endpoints, in one statement. It locks nothing."""
    events = Counter(event.account_id for event in published)
    deliveries = Counter(each.event.account_id for each in sent for target in each.targets if not target.is_platforms)
    day = today().isoformat()
    rows = [(account, day, events[account], deliveries[account]) for account in events.keys() | deliveries.keys()]
    sql.insert("relay_usage_entry", "account_id, day, events, deliveries", rows)


def read(condition: Q) -> list[Usage]:
    """Returns the counts that meet a condition on `account_id` and `day`, in that order, up to this moment."""
    columns = ("account_id", "day", "events", "deliveries")
    entries = UsageEntry.objects.filter(condition).values_list(*columns[:2]).annotate(Sum("events"), Sum("deliveries"))
    # It is one statement, so that an entry which is being added up is counted once.
    rows = DailyUsage.objects.filter(condition).values_list(*columns).union(entries, all=True)
    return _sums([Usage(*row) for row in rows])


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
    entries = sql.select(
        f"SELECT account_id, day, events, deliveries FROM {sql.by_key('relay_usage_entry')}"
        f" WHERE id IN ({sql.numbers(ids)}){sql.for_update()}"
    )
    totals = _sums([Usage(*entry) for entry in entries])
    rows = [(total.account_id, str(total.day), total.events, total.deliveries) for total in totals]
    sql.insert("relay_daily_usage", "account_id, day, events, deliveries", rows, sql.or_add(["events", "deliveries"]))
    sql.delete("relay_usage_entry", "id", ids)


def _sums(rows: Sequence[Usage]) -> list[Usage]:
    """Adds up the rows that have the same account and day."""
    events, deliveries = Counter[tuple[int, date]](), Counter[tuple[int, date]]()
    for row in rows:
        events[row.account_id, row.day] += int(row.events)
        deliveries[row.account_id, row.day] += int(row.deliveries)
    return [Usage(*key, events[key], deliveries[key]) for key in sorted(events)]
