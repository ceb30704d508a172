"""Lets a source pack many events into one delivery, and add to a delivery that no request has carried yet."""

import threading
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from django.db import connection
from django.db.models import Max

from relay.delivery import sql
from relay.delivery.models import Delivery
from relay.delivery.queue import keys
from relay.delivery.records import bodies

_KEY_BYTES_READ = 256 * 1024
"""For each destination. In a deeper backlog, events may be packed with others that wait. Their order still holds."""

_thread = threading.local()


class QueuedBatch(NamedTuple):
    """A queued delivery that has a set of keys."""

    delivery: int
    key_set: Sequence[int]
    size: int
    items: int | None
    """None if nothing may be added to it."""


class Extension(NamedTuple):
    """What a batch holds once events were added."""

    delivery: int
    body: bytes
    items: int
    key_set: Collection[int]


def newest(source: str, destinations: Collection[str], most_items: int) -> dict[str, list[QueuedBatch]]:
    """Returns each destination's newest batches from this source, oldest first.

    Those that have room are locked, and cannot be claimed until the caller's transaction ends.
    """
    last_before_connecting = _last_before_connecting()
    rows = sql.select(
        f"SELECT delivery_id, destination, LENGTH(key_set), is_open FROM {sql.by_index('relay_queue', 'queue_key')}"
        f" WHERE key_digest IN ({sql.numbers(map(keys.digest, destinations))}) AND source = %s",
        [source],
    )
    key_bytes: dict[str, int] = defaultdict(int)
    chosen, maybe_open = [], []
    for delivery, destination, size, is_open in sorted(rows, reverse=True):
        if key_bytes[destination] < _KEY_BYTES_READ:
            key_bytes[destination] += size
            chosen.append(delivery)
            maybe_open += [delivery] if is_open and delivery > last_before_connecting else []
    found: dict[str, list[QueuedBatch]] = defaultdict(list)
    if chosen:
        items = _lock_open(maybe_open, most_items)
        for delivery, destination, key_set, size in sql.select(
            f"SELECT delivery_id, destination, key_set, size FROM {sql.by_key('relay_queue')}"
            f" WHERE delivery_id IN ({sql.numbers(chosen)}) ORDER BY delivery_id"
        ):
            found[destination].append(QueuedBatch(delivery, keys.unpack(key_set), size, items.get(delivery)))
    return found


def extend(extensions: Sequence[Extension]) -> None:
    """Stores what was added to batches that `newest` has locked."""
    bodies.store({each.delivery: each.body for each in extensions}, overwrite=True)
    for delivery, body, items, key_set in extensions:
        sql.execute("UPDATE relay_delivery SET items = %s WHERE id = %s", [items, delivery])
        sql.execute(
            "UPDATE relay_queue SET size = %s, key_set = %s WHERE delivery_id = %s",
            [len(body), keys.pack(key_set), delivery],
        )


def _last_before_connecting() -> int:
    """Returns the newest delivery that may be older than this thread's connection. Nothing is added to those.

    A failover or a restore can lose a claim. The batch then looks open, but its receiver would drop it as a repeat.
    """
    connection.ensure_connection()
    if getattr(_thread, "connection", None) is not connection.connection:
        _thread.last_delivery = Delivery.objects.aggregate(last=Max("pk"))["last"] or 0
        _thread.connection = connection.connection
    return int(_thread.last_delivery)


def _lock_open(ids: Collection[int], most_items: int) -> dict[int, int]:
    """Locks those that have room and are still open, and returns how many events each holds."""
    with_room = Delivery.objects.filter(items__lt=most_items)
    if not ids or not (ids := list(with_room.filter(pk__in=ids).values_list("pk", flat=True))):
        return {}
    locked = sql.select(
        f"SELECT delivery_id FROM {sql.by_key('relay_queue')}"
        f" WHERE delivery_id IN ({sql.numbers(ids)}) AND is_open{sql.for_update()}"
    )
    return dict(with_room.filter(pk__in=[pk for (pk,) in locked]).values_list("pk", "items"))
