"""Reads and removes the bodies of deliveries. Several deliveries of one event may share a stored body."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cache

from django.db.models import IntegerField, Q
from django.db.models.functions import Coalesce, Length

from relay.delivery import clock, sql
from relay.delivery.integration.channel import Unbuildable
from relay.delivery.models import Attempt, Body, Delivery, EarlierBody, Queued
from relay.reasons import Reason, gettext_noop

LARGEST_BODY = 6 * 1024 * 1024
"""Escaped, a body can double in size, and must still fit the 16 MiB packet that MariaDB allows by default."""
_COMPRESSED_FROM = 2048
_STATEMENT_OVERHEAD = 1024


@cache
def largest() -> int:
    """Returns the size of the largest body that can be stored. A small `max_allowed_packet` lowers it."""
    if not sql.is_mysql():
        return LARGEST_BODY
    ((packet,),) = sql.select("SELECT @@max_allowed_packet")
    return min(LARGEST_BODY, (int(packet) - _STATEMENT_OVERHEAD) // 2)


def require_size(content: bytes) -> None:
    """Raises `Unbuildable` if the body is too large to store."""
    if len(content) > largest():
        code = gettext_noop("Its body has %(size)s bytes, and the limit is %(limit)s")
        raise Unbuildable(Reason(code, size=f"{len(content):,}", limit=f"{largest():,}"))


def store(contents: Mapping[int, bytes], *, overwrite: bool = False) -> None:
    """Stores bodies under their deliveries' keys."""
    rows = [(delivery, *_packed(content)) for delivery, content in contents.items()]
    suffix = sql.or_update(["content", "full_size"]) if overwrite else ""
    sql.insert("relay_body", "delivery_id, content, full_size", rows, suffix)


def unpacked(content: bytes | memoryview, full_size: int | None) -> bytes:
    """Returns the body that a row of `relay_body` holds."""
    return bytes(content) if full_size is None else zlib.decompress(content, bufsize=full_size)


def _packed(body: bytes) -> tuple[bytes, int | None]:
    """Returns the `content` and `full_size` of a body's row."""
    if len(body) >= _COMPRESSED_FROM and len(compressed := zlib.compress(body, level=1)) < len(body):
        return compressed, len(body)
    return body, None


def read(deliveries: Collection[int]) -> dict[int, bytes]:
    """Returns the body of each delivery that has one."""
    body_ids = _body_ids(deliveries)
    stored = Body.objects.filter(pk__in=set(body_ids.values())).values_list("pk", "content", "full_size")
    contents = {pk: unpacked(content, full_size) for pk, content, full_size in stored}
    return {delivery: contents[pk] for delivery, pk in body_ids.items() if pk in contents}


def sent_by(attempts: Collection[Attempt]) -> dict[int, bytes]:
    """Maps attempts to the bytes that each one sent, as far as those are still stored."""
    deliveries = {attempt.delivery_id for attempt in attempts}
    current = read(deliveries)
    earlier = list(EarlierBody.objects.filter(delivery__in=deliveries).order_by("replaced_at"))
    sent = {}
    for attempt in attempts:
        own = (old for old in earlier if old.delivery_id == attempt.delivery_id)
        if version := next((old for old in own if old.replaced_at > attempt.started_at), None):
            sent[attempt.pk] = bytes(version.content)
        elif attempt.delivery_id in current:
            sent[attempt.pk] = current[attempt.delivery_id]
    return sent


def sizes(deliveries: Collection[int]) -> dict[int, int]:
    """Returns the size in bytes of each delivery's body, if it has one."""
    body_ids = _body_ids(deliveries)
    size = Coalesce("full_size", Length("content"), output_field=IntegerField())
    found = dict(Body.objects.filter(pk__in=set(body_ids.values())).values_list("pk", size))
    return {delivery: found[pk] for delivery, pk in body_ids.items() if pk in found}


def key_of(delivery: int) -> int:
    """Returns the key under which a delivery's body is stored."""
    return _body_ids([delivery])[delivery]


def replace(delivery: int, content: bytes) -> None:
    """Gives a delivery another body, and keeps the old one if an attempt sent it. No other delivery may share it."""
    if Delivery.objects.filter(pk=delivery, attempts__gt=0).exists():
        EarlierBody.objects.create(delivery_id=delivery, replaced_at=clock.now(), content=read([delivery])[delivery])
    store({delivery: content}, overwrite=True)
    Queued.objects.filter(pk=delivery).update(size=len(content))


def remove(deliveries: Collection[int]) -> None:
    """Removes these deliveries' bodies, even for other deliveries that share them."""
    sql.delete("relay_body", "delivery_id", set(_body_ids(deliveries).values()))
    EarlierBody.objects.filter(delivery__in=deliveries).delete()


def remove_unshared(deliveries: Collection[int]) -> None:
    """Removes the bodies that only these deliveries use. Call it just before the deliveries are removed."""
    references: dict[str, set[int]] = defaultdict(set)
    for source, reference in Delivery.objects.filter(pk__in=deliveries).values_list("source", "reference"):
        references[source].add(reference)
    same_event = Q(pk__in=())
    for source, ids in references.items():
        same_event |= Q(source=source, reference__in=ids)
    others = Delivery.objects.filter(same_event).exclude(pk__in=deliveries)
    in_use = {body_of or pk for pk, body_of in others.values_list("pk", "body_of")}
    sql.delete("relay_body", "delivery_id", set(_body_ids(deliveries).values()) - in_use)
    EarlierBody.objects.filter(delivery__in=deliveries).delete()


def _body_ids(deliveries: Collection[int]) -> dict[int, int]:
    """Returns the key of the stored body that each delivery would use."""
    body_id = Coalesce("body_of", "pk", output_field=IntegerField())
    return dict(Delivery.objects.filter(pk__in=deliveries).values_list("pk", body_id))
