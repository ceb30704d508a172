"""Claims deliveries. A claim only moves `due_at` on, so one that is never settled simply falls due again."""

import secrets
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from relay.delivery import clock, sql
from relay.delivery.records import bodies

IN_FLIGHT = "(token IS NOT NULL AND due_at > %s)"
"""`Queued.is_in_flight` in SQL. Its parameter is the present time."""


class Claim(NamedTuple):
    """A queue row with its delivery. `token` identifies the claim. Its times are as stored: in UTC, with no zone."""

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
    """For a replay, the state that the delivery had before it. Otherwise it is empty."""
    job: int | None
    skip_superseded: bool
    single_attempt: bool
    key_digest: int | None
    arrived_with: int | None
    uuid: str
    ordering_key: str
    event_type: str
    event_id: str
    content_type: str | None
    write_back: bool
    finished_before: datetime | None
    body: bytes | None
    """None if it was not asked for, or has been erased."""


def claim(ids: Collection[int], duration: timedelta) -> list[Claim]:
    """Claims those that are still due, without their bodies. Unless settled within `duration`, they fall due again."""
    token = mark(ids, duration)
    return load(ids, f"token = {token}") if token else []


def new_token() -> int:
    return secrets.randbits(62) + 1


def mark(ids: Collection[int], duration: timedelta) -> int | None:
    """Does the writing part of `claim`. Returns the token, or None if other workers had taken them all."""
    now, token = clock.now(), new_token()
    won = ids and sql.execute(
        f"UPDATE {sql.by_key('relay_queue')} SET token = %s, due_at = %s, claims = claims + 1, is_open = 0"
        f" WHERE delivery_id IN ({sql.numbers(ids)}) AND due_at <= %s",
        [token, sql.stamp(now + duration), sql.stamp(now)],
    )
    return token if won else None


def load(ids: Collection[int], condition: str = "TRUE", *, with_bodies: bool = False) -> list[Claim]:
    """Reads queued deliveries, oldest first."""
    body, join = "NULL, NULL", ""
    if with_bodies:
        body, join = "content, full_size", "LEFT JOIN relay_body b ON b.delivery_id = COALESCE(d.body_of, d.id)"
    rows = sql.select(
        "SELECT d.id, token, q.destination, q.source, q.lane, queued_at, claims, q.attempts, held_since, replay_of,"
        f" job_id, skip_superseded, single_attempt, key_digest, arrived_with,"
        " uuid, ordering_key, event_type, event_id,"
        f" content_type, write_back, finished_at, {body}"
        f" FROM relay_queue q JOIN relay_delivery d ON d.id = q.delivery_id {join}"
        f" WHERE q.delivery_id IN ({sql.numbers(ids)}) AND {condition}"
    )
    return sorted(Claim._make((*row[:-2], row[-2] and bodies.unpacked(*row[-2:]))) for row in rows)


def lock_if_still_claimed(claimed: Sequence[Claim]) -> set[int]:
    """Locks these deliveries' queue rows, and returns those that no other worker has claimed since."""
    ids = sql.numbers(claim.delivery for claim in claimed)
    rows = sql.select(
        f"SELECT delivery_id, token FROM {sql.by_key('relay_queue')} WHERE delivery_id IN ({ids}){sql.for_update()}"
    )
    tokens = dict(rows)
    return {claim.delivery for claim in claimed if tokens.get(claim.delivery) == claim.token}


def lock_if_idle(ids: Collection[int]) -> list[int]:
    """Locks and returns those of the deliveries that are queued and not in flight."""
    rows = sql.select(
        f"SELECT delivery_id FROM {sql.by_key('relay_queue')} WHERE delivery_id IN ({sql.numbers(ids)})"
        f" AND NOT {IN_FLIGHT}{sql.for_update()}",
        [sql.stamp(clock.now())],
    )
    return [pk for (pk,) in rows]
