"""Reads an account's stored events, which the platform API calls messages."""

import json

from relay.delivery import sql
from relay.endpoints.contracts import Event
from relay.endpoints.formats.exact_json import loads_stored
from relay.endpoints.models import PublishedEvent
from relay.endpoints.publishing import labels
from relay.endpoints.publishing.fan_out import Details


def find(account_id: int, id_or_uid: str) -> PublishedEvent:
    """Finds an event by its UUID or else by its uid. Raises `PublishedEvent.DoesNotExist`."""
    name = id_or_uid.strip()
    if name.isascii() and name.isprintable():
        by_id = PublishedEvent.objects.filter(uuid=name.lower()).first()
        if by_id and by_id.account_id == account_id:
            return by_id
    return PublishedEvent.objects.get(uid_digest=labels.uid_digest(account_id, name))


def by_uuid(uuid: str, *, with_content: bool) -> PublishedEvent:
    """Reads what the reply to publishing an event shows. Raises `PublishedEvent.DoesNotExist`."""
    # Every published message passes here, and the ORM would take several times as long.
    rows = sql.select(
        "SELECT id, uid, type, channels, tags, ordering_key, created_at, content_expires_at,"
        f" {'data' if with_content else 'NULL'} FROM relay_event WHERE uuid = %s",
        [uuid],
    )
    for pk, uid, event_type, channels_json, tags_json, ordering_key, created_at, expires_at, data in rows:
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
            data=data,
        )
    raise PublishedEvent.DoesNotExist


def channels(stored: PublishedEvent) -> list[str]:
    return list(json.loads(stored.channels or "[]"))


def tags(stored: PublishedEvent) -> list[str]:
    return list(json.loads(stored.tags or "[]"))


def details(stored: PublishedEvent) -> Details:
    """Returns what a stored event passes on to its deliveries, and to the events that derive from it."""
    return Details(channels(stored), stored.content_expires_at, stored.ordering_key or "")


def as_event(stored: PublishedEvent, account_reference: str | None) -> Event:
    """Returns a stored event as a contract sees it. Its content must not be deleted."""
    assert stored.data is not None
    data = loads_stored(stored.data)
    return Event(stored.uuid, stored.type, stored.account_id, account_reference, stored.occurred_at, data)
