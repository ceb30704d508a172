"""Finds deliveries that are due. Nothing here locks a row, and nothing reads one that only waits for later."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from relay.delivery import clock, sql
from relay.delivery.models import Lane
from relay.delivery.queue import claims
from relay.delivery.queue.announcements import DueLane
from relay.delivery.scheduling.limits import Candidate

_MOST_ROWS_READ = 2000
LANES = tuple(map(int, Lane))


def all_lanes(now: datetime) -> set[DueLane]:
    """Returns every lane that has something due."""
    table, stamp = sql.by_index("relay_queue", "queue_time"), sql.stamp(now)
    rows = sql.select(f"SELECT destination, lane FROM {table} WHERE due_at <= %s LIMIT {_MOST_ROWS_READ}", [stamp])
    if len(rows) < _MOST_ROWS_READ:
        return set(rows)
    # A loose index scan: its cost follows the number of destinations, and not the depth of their backlogs.
    lanes = sql.select(
        "SELECT destination, lane, MIN(due_at) <= %s FROM relay_queue GROUP BY destination, lane", [stamp]
    )
    return {(destination, lane) for destination, lane, is_due in lanes if is_due}


def new_lanes(since: datetime, now: datetime) -> set[DueLane]:
    """Returns the lanes in which something has fallen due between these times, and is still unclaimed."""
    table = sql.by_index("relay_queue", "queue_time")
    statement = f"SELECT DISTINCT destination, lane FROM {table} WHERE due_at > %s AND due_at <= %s"
    return set(sql.select(statement, [sql.stamp(since), sql.stamp(now)]))


def candidates(wanted: Mapping[DueLane, int]) -> dict[DueLane, list[Candidate]]:
    """Returns up to the wanted number of due deliveries from each lane."""
    now, lanes = sql.stamp(clock.now()), list(wanted)
    table = sql.by_index("relay_queue", "queue_due")
    selects = [
        f"SELECT {index}, delivery_id, size, key_digest IS NOT NULL FROM {table}"
        f" WHERE destination = %s AND lane = {lane:d} AND due_at <= %s ORDER BY due_at LIMIT {wanted[name, lane]:d}"
        for index, (name, lane) in enumerate(lanes)
    ]
    found: dict[DueLane, list[Candidate]] = {lane: [] for lane in lanes}
    for index, delivery, size, has_key in sql.select_each(selects, [each for name, _ in lanes for each in (name, now)]):
        found[lanes[index]].append(Candidate(delivery, lanes[index][1], size, has_key))
    return found


def in_flight(destinations: Sequence[str], longest_claim: timedelta) -> dict[str, list[int]]:
    """Returns the deliveries of these destinations that any worker has claimed."""
    now = clock.now()
    # Naming every lane lets the index skip both the backlog and the retries that are far off.
    rows = sql.select(
        f"SELECT destination, delivery_id FROM {sql.by_index('relay_queue', 'queue_due')}"
        f" WHERE destination IN ({sql.marks(destinations)}) AND lane IN ({sql.numbers(LANES)})"
        f" AND {claims.IN_FLIGHT} AND due_at <= %s",
        [*destinations, sql.stamp(now), sql.stamp(now + longest_claim)],
    )
    found = defaultdict(list)
    for destination, delivery in rows:
        found[destination].append(delivery)
    return found
