"""Reads an account's stored events, which the platform API calls messages."""

import json
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from relay.delivery import clock, sql
from relay.endpoints.contracts import Event
from relay.endpoints.formats import raw_payloads
from relay.endpoints.formats.exact_json import loads_stored
from relay.endpoints.formats.raw_payloads import RawPayload
from relay.endpoints.formats.values import digest
from relay.endpoints.models import PublishedEvent
from relay.endpoints.publishing.stored import labels, payloads


class Details(NamedTuple):
    """What is stored with an event, beside what its contract sees."""

    channels: Sequence[str] = ()
    content_expires_at: datetime | None = None
    ordering_key: str = ""
    tags: Sequence[str] = ()
    uid: str | None = None
    key_digest: str | None = None
    content_digest: str | None = None
    parent_id: int | None = None
    withheld: bool = False
    """Whether endpoints that subscribe to it must not get it, even later."""

    def for_derived_event(self, parent_id: int) -> "Details":
        return Details(self.channels, self.content_expires_at, self.ordering_key, parent_id=parent_id)


def find(account_id: int, id_or_uid: str) -> PublishedEvent:
    """Finds an event by its UUID, its uid or its idempotency key. Raises `PublishedEvent.DoesNotExist`."""
    name = id_or_uid.strip()
    if name.isascii() and name.isprintable():
        by_id = PublishedEvent.objects.filter(uuid=name.lower()).first()
        if by_id and by_id.account_id == account_id:
            return by_id
    by_uid = PublishedEvent.objects.filter(uid_digest=labels.uid_digest(account_id, name)).first()
    return by_uid or PublishedEvent.objects.get(key_digest=digest(name), account=account_id)


def just_published(uuid: str, data: Mapping[str, Any] | None) -> PublishedEvent:
    """Reads what the reply to publishing an event shows. The caller gives its data, if the reply shows that."""
    # Every published message passes here, and the ORM would take several times as long.
    rows = sql.select(
        "SELECT id, uid, type, channels, tags, ordering_key, created_at, content_expires_at"
        " FROM relay_event WHERE uuid = %s",
        [uuid],
    )
    for pk, uid, event_type, channels_json, tags_json, ordering_key, created_at, expires_at in rows:
        return PublishedEvent(
            pk=pk,
            uuid=uuid,
            uid=uid,
            type=event_type,
            channels=channels_json,
            tags=tags_json,
            ordering_key=ordering_key,
            created_at=sql.aware(created_at),
            content_expires_at=expires_at and sql.aware(expires_at),
            content_type=raw_payloads.content_type_of(data),
            data=None if data is None else raw_payloads.to_bytes(data),
        )
    raise PublishedEvent.DoesNotExist


def load(keys: Sequence[int]) -> list[PublishedEvent]:
    """Returns those of the events that exist, in the given order and with their data."""
    found = PublishedEvent.objects.in_bulk(keys)
    payloads.fill(found.values())
    return [found[key] for key in keys if key in found]


def sizes(keys: Collection[int]) -> dict[int, int]:
    """Returns the size in bytes of each event's data, if that is still kept."""
    kept = PublishedEvent.objects.filter(pk__in=keys, data__isnull=False).exclude(content_expires_at__lte=clock.now())
    return dict(kept.values_list("pk", payloads.SIZE))


def channels(stored: PublishedEvent) -> list[str]:
    return list(json.loads(stored.channels or "[]"))


def tags(stored: PublishedEvent) -> list[str]:
    return list(json.loads(stored.tags or "[]"))


def has_content(stored: PublishedEvent) -> bool:
    """Returns False once the event's content is deleted, or is due to be. Otherwise its `data` is then loaded."""
    payloads.fill([stored])
    return stored.data is not None and not (stored.content_expires_at and stored.content_expires_at <= clock.now())


def details(stored: PublishedEvent) -> Details:
    """Returns what a stored event passes on to its deliveries, and to the events that derive from it."""
    return Details(channels(stored), stored.content_expires_at, stored.ordering_key or "")


def as_event(stored: PublishedEvent, account_reference: str | None) -> Event:
    """Returns a stored event as a contract sees it. Call `has_content` first."""
    assert stored.data is not None
    data = RawPayload(bytes(stored.data), stored.content_type) if stored.content_type else loads_stored(stored.data)
    return Event(stored.uuid, stored.type, stored.account_id, account_reference, stored.occurred_at, data)
