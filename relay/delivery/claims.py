"""Finding deliveries that are due, and claiming them."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from relay.delivery import clock, sql
from relay.delivery.models import Lane

# SQLite allows 500 parts in one UNION.
_LANES_PER_QUERY = 400


class Claim(NamedTuple):
    """A queued delivery. Its times are as stored: in UTC, with no zone."""

    delivery: int
    token: int
    destination: str
    source: str
    lane: int
    queued_at: datetime
    claims: int
    attempts: int
    held_since: datetime | None
    replay_of: str
    uuid: str
    event_type: str
    write_back: bool
    finished_before: datetime | None
    body: bytes


class Survey(NamedTuple):
    due: dict[str, list[int]]
    """Each destination's lanes that have something due, in the order they are served."""
    stalled: set[str]


def survey(channel: str) -> Survey:
    """A loose index scan, so its cost follows the number of destinations and not the depth of their backlogs."""
    lanes = sql.select(
        "SELECT destination, lane, MIN(due_at) <= %s FROM relay_queue WHERE destination LIKE %s"
        " GROUP BY destination, lane",
        [sql.stamp(clock.now()), f"{channel}:%"],
    )
    due = defaultdict(list)
    for destination, lane, is_due in sorted(lanes, reverse=True):
        if is_due:
            due[destination].append(lane)
    return Survey(dict(due), {destination for destination, lane, _ in lanes if lane == Lane.STALLED})


def candidates(
    wanted: Mapping[str, int], lanes: Mapping[str, Sequence[int]], *, in_order: bool = True
) -> dict[str, list[int]]:
    """Up to the wanted number of due deliveries for each destination. It locks nothing."""
    now = sql.stamp(clock.now())
    parts = [(name, lane, count) for name, count in wanted.items() for lane in lanes[name]]
    found: list[list[int]] = [[] for _ in parts]
    for batch in sql.batches(list(enumerate(parts)), _LANES_PER_QUERY):
        selects, params = [], []
        for index, (name, lane, count) in batch:
            rows = f"FROM relay_queue WHERE destination = %s AND lane = {lane}"
            if in_order and lane >= Lane.ORDERED:
                selects.append(_head(index, rows))
                params += [now, now, name]
            else:
                select = f"SELECT {index}, delivery_id {rows} AND due_at <= %s ORDER BY due_at LIMIT {count}"
                selects.append(f"({select})" if sql.is_mysql() else f"SELECT * FROM ({select})")
                params += [name, now]
        for index, delivery in sql.select(" UNION ALL ".join(selects), params):
            if delivery is not None:
                found[index].append(delivery)
    chosen: dict[str, list[int]] = {name: [] for name in wanted}
    for (name, _, count), ids in zip(parts, found, strict=True):
        chosen[name] += ids[: count - len(chosen[name])]
    return chosen


def claim(ids: Collection[int], duration: timedelta, *, with_bodies: bool = True) -> list[Claim]:
    """Claims those that are still due. If they are not settled within `duration`, they fall due again."""
    now, token = clock.now(), secrets.randbits(63)
    won = ids and sql.execute(
        f"UPDATE {sql.by_key('relay_queue')} SET token = %s, due_at = %s, claims = claims + 1,"
        f" lane = CASE lane WHEN {Lane.FRESH} THEN {Lane.RETRY} ELSE lane END"
        f" WHERE delivery_id IN ({sql.numbers(ids)}) AND due_at <= %s",
        [token, sql.stamp(now + duration), sql.stamp(now)],
    )
    return load(ids, f"token = {token}", with_bodies=with_bodies) if won else []


def load(ids: Collection[int], condition: str = "TRUE", *, with_bodies: bool = False) -> list[Claim]:
    body, join = ("content", "JOIN relay_body b ON b.delivery_id = d.id") if with_bodies else ("NULL", "")
    rows = sql.select(
        "SELECT d.id, token, q.destination, q.source, q.lane, queued_at, claims, q.attempts, held_since, replay_of,"
        f" uuid, event_type, write_back, finished_at, {body}"
        f" FROM relay_queue q JOIN relay_delivery d ON d.id = q.delivery_id {join}"
        f" WHERE q.delivery_id IN ({sql.numbers(ids)}) AND {condition}"
    )
    return list(map(Claim._make, rows))


def _head(index: int, rows: str) -> str:
    """The lane's oldest delivery, if it is due and none of the lane is in flight."""
    return (
        f"SELECT {index}, CASE WHEN MIN(delivery_id) = MIN(CASE WHEN due_at <= %s THEN delivery_id END)"
        f" AND COUNT(CASE WHEN due_at > %s THEN token END) = 0 THEN MIN(delivery_id) END {rows}"
    )
