"""Finds deliveries that are due. Nothing here locks a row, and nothing reads one that only waits for later."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from relay.delivery import clock, sql
from relay.delivery.models import Lane
from relay.delivery.queue import claims
from relay.delivery.queue.announcements import DueLane
from relay.delivery.scheduling.limits import Candidate, InFlight

_MOST_ROWS_READ = 2000
_LANES_PER_QUERY = 400  # SQLite allows 500 parts in one UNION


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


def candidates(wanted: Mapping[DueLane, int], *, in_order: bool = True) -> dict[DueLane, list[Candidate]]:
    """Returns up to the wanted number of due deliveries from each lane. Of a serial lane it returns the oldest."""
    now = sql.stamp(clock.now())
    lanes = list(wanted)
    found: dict[DueLane, list[Candidate]] = {lane: [] for lane in lanes}
    by_time, by_id = sql.by_index("relay_queue", "queue_due"), sql.by_index("relay_queue", "queue_order")
    for batch in sql.batches(list(enumerate(lanes)), _LANES_PER_QUERY):
        selects, params = [], []
        for index, (destination, lane) in batch:
            in_lane = f"WHERE destination = %s AND lane = {lane}"
            if in_order and Lane.is_serial(lane):
                rest = f"due_at, replay_of FROM {by_id} {in_lane} ORDER BY delivery_id LIMIT 1"
                params += [destination]
            else:
                rest = f"NULL, '' FROM {by_time} {in_lane} AND due_at <= %s"
                rest += f" ORDER BY due_at LIMIT {wanted[destination, lane]}"
                params += [destination, now]
            selects.append(f"SELECT {index}, delivery_id, size, {rest}")
        for index, delivery, size, due_at, replay_of in sql.select(sql.union(selects), params):
            lane_key = lanes[index]
            found[lane_key].append(
                Candidate(delivery, lane_key[1], size, due_at and sql.aware(due_at), bool(replay_of))
            )
    return found


def in_flight(destinations: Sequence[str], longest_claim: timedelta) -> dict[str, list[InFlight]]:
    """Returns the live claims of all workers for these destinations."""
    now = clock.now()
    # Naming every lane lets the index skip both the backlog and the retries that are far off.
    rows = sql.select(
        f"SELECT destination, lane, replay_of FROM {sql.by_index('relay_queue', 'queue_due')}"
        f" WHERE destination IN ({sql.marks(destinations)}) AND lane IN ({sql.numbers(Lane.all_numbers())})"
        f" AND {claims.IN_FLIGHT} AND due_at <= %s",
        [*destinations, sql.stamp(now), sql.stamp(now + longest_claim)],
    )
    found = defaultdict(list)
    for destination, lane, replay_of in rows:
        found[destination].append(InFlight(lane, bool(replay_of)))
    return found
