"""Creates deliveries."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from relay import reasons
from relay.delivery import clock, sql
from relay.delivery.causes import Cause
from relay.delivery.integration.channel import Unbuildable, channel_of
from relay.delivery.models import Lane, State
from relay.delivery.models.history import DETAIL_LENGTH
from relay.delivery.queue import announcements, keys
from relay.delivery.queue.announcements import DueLane, News
from relay.delivery.records import bodies
from relay.delivery.records.stats import StatsBuffer

_DELIVERY_COLUMNS = (
    "uuid, destination, source, reference, event_type, event_id, content_type, items, ordering_key, write_back,"
    " state, cause, detail, attempts, replays, created_at, finished_at, body_of"
)
_QUEUE_COLUMNS = (
    "delivery_id, destination, source, lane, size, queued_at, due_at, is_open, skip_superseded, job_id,"
    " key_digest, key_set"
)
_SHARED_PER_STATEMENT = 200
# A new delivery's `detail` keeps room for its result. Rows that grow would split their pages in halves.
_ROOM_FOR_RESULT = " " * 14


class NewDelivery(NamedTuple):
    """What a source gives to `enqueue`."""

    destination: str
    source: str
    reference: int
    event_type: str
    body: bytes | None
    """None if it could not be built. Equal bodies with the same source and reference are stored once."""
    items: int = 1
    lane: int = Lane.FRESH.value
    write_back: bool = False
    cause: str = ""
    """With a cause, the delivery is recorded as failed and is not queued."""
    detail: str = ""
    event_id: str = ""
    """Passed on to the signer."""
    content_type: str = ""
    """Empty for JSON."""
    body_of: int | None = None
    """The key of a stored body that equals `body`: `bodies.key_of` an earlier delivery with the same reference."""
    ordering_key: str = ""
    """Of a destination's deliveries with the same key, one goes at a time, in the order in which they were queued."""
    key_set: Collection[int] = ()
    """In place of `ordering_key`, for a delivery of many events: their keys, as numbers from 0 to 2**64 - 1."""
    is_open: bool = False
    """Whether `batches.extend` may add events to it, until it is first claimed."""
    skip_superseded: bool = False
    """Whether `Channel.revise` runs before each attempt."""
    job: int | None = None
    """The replay job that counts how it ends."""
    uuid: str = ""
    """Its id, from `time_ordered_uuid`, if it is not to get a random one."""


@sql.transaction
def enqueue(deliveries: Sequence[NewDelivery]) -> list[int]:
    """Stores and queues the deliveries, and returns their keys in order. It joins the caller's transaction."""
    if not deliveries:
        return []
    now = clock.now()
    deliveries = [_fail_if_too_large(new) for new in deliveries]
    ids = _insert_deliveries(deliveries, now)
    stored = list(zip(ids, deliveries, strict=True))
    _insert_bodies([(pk, new) for pk, new in stored if new.body is not None and new.body_of is None])
    _insert_queue_rows([(pk, new) for pk, new in stored if not new.cause], now)
    _record_failed([(pk, new) for pk, new in stored if new.cause], now)
    return ids


def _fail_if_too_large(new: NewDelivery) -> NewDelivery:
    try:
        bodies.require_size(new.body or b"")
    except Unbuildable as reason:
        return new._replace(body=None, body_of=None, cause=Cause.UNBUILDABLE, detail=str(reason))
    return new


def _insert_deliveries(deliveries: Sequence[NewDelivery], now: datetime) -> list[int]:
    given = [new.uuid for new in deliveries]
    random = iter(new_uuids(given.count(""), now))
    uuids, created_at = [uuid or next(random) for uuid in given], sql.stamp(now)
    rows = [_delivery_row(uuid, new, created_at) for uuid, new in zip(uuids, deliveries, strict=True)]
    if len(rows) == 1:
        return [sql.insert_one("relay_delivery", _DELIVERY_COLUMNS, rows[0])]
    # MySQL returns no ids from an insert of several rows.
    if any(given):  # their times can lie far apart
        which, params = "id > %s", sql.select("SELECT COALESCE(MAX(id), 0) FROM relay_delivery")[0]
    else:
        which, params = "uuid BETWEEN %s AND %s", [min(uuids), max(uuids)]
    sql.insert("relay_delivery", _DELIVERY_COLUMNS, rows)
    id_of = dict(sql.select(f"SELECT uuid, id FROM relay_delivery WHERE {which}", params))
    return [id_of[uuid] for uuid in uuids]


def _delivery_row(uuid: str, new: NewDelivery, created_at: str) -> tuple[Any, ...]:
    state, finished_at = (State.FAILED, created_at) if new.cause else (State.PENDING, None)
    return (
        uuid,
        new.destination,
        new.source,
        new.reference,
        new.event_type,
        new.event_id,
        new.content_type or None,
        new.items,
        new.ordering_key,
        new.write_back,
        str(state),
        str(new.cause),
        reasons.dumps(new.detail, DETAIL_LENGTH) if new.cause else _ROOM_FOR_RESULT,
        0,
        0,
        created_at,
        finished_at,
        new.body_of,
    )


def _insert_bodies(stored: Sequence[tuple[int, NewDelivery]]) -> None:
    """Stores each different body of an event under its first delivery, and points the others to that one."""
    sharing: dict[tuple[str, int, bytes | None], list[int]] = {}
    for pk, new in stored:
        sharing.setdefault((new.source, new.reference, new.body), []).append(pk)
    bodies.store({ids[0]: body or b"" for (_, _, body), ids in sharing.items()})
    first_of = {pk: ids[0] for ids in sharing.values() for pk in ids[1:]}
    for batch in sql.batches(list(first_of), _SHARED_PER_STATEMENT):
        body_of = sql.by_id("id", {pk: first_of[pk] for pk in batch})
        table = sql.by_key("relay_delivery")
        sql.execute(f"UPDATE {table} SET body_of = {body_of} WHERE id IN ({sql.numbers(batch)})")


def _insert_queue_rows(stored: Sequence[tuple[int, NewDelivery]], now: datetime) -> None:
    stamp = sql.stamp(now)
    rows = [
        (
            *(pk, new.destination, new.source, new.lane, len(new.body or b""), stamp, stamp),
            *(new.is_open, new.skip_superseded, new.job, *keys.columns(new.destination, new.ordering_key, new.key_set)),
        )
        for pk, new in stored
    ]
    sql.insert("relay_queue", _QUEUE_COLUMNS, rows)
    events = Counter[DueLane]()
    for _, new in stored:
        events[new.destination, new.lane] += new.items
    announcements.announce([lane for lane in events if events[lane] == 1], News.ONE_QUEUED)
    announcements.announce([lane for lane in events if events[lane] > 1], News.SEVERAL_QUEUED)


def _record_failed(failed: Sequence[tuple[int, NewDelivery]], now: datetime) -> None:
    reports = [(pk, channel_of(new.destination)) for pk, new in failed if new.write_back]
    sql.insert("relay_unreported", "delivery_id, channel", reports)
    stats = StatsBuffer()
    for _, new in failed:
        stats.finished(new.source, new.destination, State.FAILED, now)
    stats.save()


def new_uuids(count: int, now: datetime) -> list[str]:
    milliseconds, digits = int(now.timestamp() * 1000), os.urandom(10 * count).hex()
    # Rows that are inserted in this order fill the pages of their index.
    return sorted(time_ordered_uuid(milliseconds, digits[start : start + 20]) for start in range(0, len(digits), 20))


def time_ordered_uuid(milliseconds: int, digits: str) -> str:
    """Returns a UUID of version 7, given 20 hex digits. It starts with the time, so its index grows at its end."""
    time, variant = f"{milliseconds:012x}", "89ab"[int(digits[3], 16) % 4]
    return f"{time[:8]}-{time[8:]}-7{digits[:3]}-{variant}{digits[4:7]}-{digits[7:19]}"
