"""Stores events and creates their deliveries, in a few statements however many there are."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from relay.delivery import clock, sql
from relay.delivery.causes import Cause
from relay.delivery.integration.channel import Unbuildable, destination_name
from relay.delivery.queue.enqueue import NewDelivery, enqueue
from relay.endpoints import contracts
from relay.endpoints.contracts import Event
from relay.endpoints.formats import raw_payloads
from relay.endpoints.models import CHANNEL, SOURCE, Endpoint
from relay.endpoints.publishing import request_bodies
from relay.endpoints.publishing.request_bodies import Body
from relay.endpoints.publishing.stored import labels, payloads
from relay.endpoints.publishing.stored.stored_events import Details
from relay.endpoints.templating.template import Template, load

_EVENT_COLUMNS = (
    "uuid, account_id, type, occurred_at, created_at, data, data_endpoint, data_start, data_size, parent_id,"
    " key_digest, content_digest, uid, uid_digest, channels, tags, content_expires_at, ordering_key,"
    " content_type, withheld"
)


class Target(NamedTuple):
    """An endpoint that gets an event."""

    endpoint: int
    contract: str
    off_reason: str = ""
    template: Template | None = None
    is_platforms: bool = False
    """Whether it is the platform's endpoint, rather than the account's."""

    @classmethod
    def of(cls, endpoint: Endpoint) -> "Target":
        """Describes an endpoint that is switched on."""
        return cls(endpoint.pk, endpoint.contract, "", load(endpoint.template_json), not endpoint.account_id)


class StoredBody(NamedTuple):
    """A delivery's body, and the key under which it is stored."""

    key: int
    content: bytes


class Addressed(NamedTuple):
    """An event and the endpoints that get it."""

    event: Event
    targets: Sequence[Target]
    details: Details = Details()
    payload: bytes | None = None
    """The event's data as it is stored, if the caller has it already."""
    stored_body: StoredBody | None = None
    """A body that earlier deliveries of the event have. New ones with the same bytes share it."""
    bodies: Sequence[Body | Unbuildable] = ()
    """One for each target, once `with_bodies` has built them."""


def store(events: Sequence[Addressed]) -> list[int]:
    """Stores the events with their deliveries, and returns the deliveries' ids. The caller holds a transaction."""
    events = list(map(with_bodies, events))
    return create_deliveries(events, insert_events(events))


def with_bodies(addressed: Addressed) -> Addressed:
    """Builds the bodies. If that is done before the event is inserted, its payload need not be stored beside them."""
    if addressed.bodies:
        return addressed
    built: dict[tuple[str, Template | None], Body | Unbuildable] = {}
    for target in addressed.targets:
        if (target.contract, target.template) not in built:
            built[target.contract, target.template] = _body_or_reason(target, addressed)
    return addressed._replace(bodies=[built[target.contract, target.template] for target in addressed.targets])


def insert_events(events: Sequence[Addressed]) -> dict[str, int]:
    """Returns the primary key for each event's UUID."""
    if not events:
        return {}
    now = sql.stamp(clock.now())
    keys = _insert_event_rows({addressed.event.id: _event_row(addressed, now) for addressed in events})
    label_rows = [
        (keys[event.id], digest, event.type, now)
        for event, _, details, *_ in events
        if event.account_id and details.parent_id is None
        for digest in labels.digests(event.account_id, details.channels, details.tags)
    ]
    sql.insert("relay_event_label", "event_id, digest, type, created_at", label_rows)
    return keys


def create_deliveries(events: Sequence[Addressed], keys: Mapping[str, int]) -> list[int]:
    """Queues the deliveries of stored events, in the order of the events. `keys` is as `insert_events` returns it."""
    return enqueue(new_deliveries(events, keys))


def new_deliveries(events: Sequence[Addressed], keys: Mapping[str, int]) -> list[NewDelivery]:
    """Builds what `create_deliveries` queues."""
    return [new for each in events for new in _deliveries(each, keys[each.event.id])]


def _insert_event_rows(rows: Mapping[str, Sequence[Any]]) -> dict[str, int]:
    if len(rows) == 1:
        return {uuid: sql.insert_one("relay_event", _EVENT_COLUMNS, row) for uuid, row in rows.items()}
    sql.insert("relay_event", _EVENT_COLUMNS, list(rows.values()))
    # MySQL returns no ids from an insert of several rows.
    found = dict(sql.select("SELECT uuid, id FROM relay_event WHERE uuid BETWEEN %s AND %s", [min(rows), max(rows)]))
    return {uuid: found[uuid] for uuid in rows}


def _event_row(addressed: Addressed, now: str) -> tuple[Any, ...]:
    event, details = addressed.event, addressed.details
    return (
        event.id,
        event.account_id,
        event.type,
        sql.stamp(event.occurred_at),
        now,
        *_place_of_payload(addressed),
        details.parent_id,
        details.key_digest,
        details.content_digest,
        details.uid,
        labels.uid_digest(event.account_id, details.uid) if details.uid and event.account_id else None,
        json.dumps(details.channels) if details.channels else None,
        json.dumps(details.tags) if details.tags else None,
        details.content_expires_at and sql.stamp(details.content_expires_at),
        details.ordering_key or None,
        raw_payloads.content_type_of(event.data),
        details.withheld,
    )


def _place_of_payload(addressed: Addressed) -> payloads.Place:
    payload = raw_payloads.to_bytes(addressed.event.data) if addressed.payload is None else addressed.payload
    if addressed.bodies and isinstance(first := addressed.bodies[0], Body):
        return payloads.place_in(first.content, addressed.targets[0].endpoint, payload)
    return payloads.Place(payload)


def _deliveries(addressed: Addressed, key: int) -> Iterator[NewDelivery]:
    event, stored = addressed.event, addressed.stored_body
    for target, built in zip(addressed.targets, with_bodies(addressed).bodies, strict=True):
        cause, detail = Cause.SWITCHED_OFF.value if target.off_reason else "", target.off_reason
        content, content_type = (None, "") if isinstance(built, Unbuildable) else built
        if isinstance(built, Unbuildable):
            cause, detail = Cause.UNBUILDABLE.value, str(built)
        yield NewDelivery(
            destination_name(CHANNEL, target.endpoint),
            SOURCE,
            key,
            event.type,
            body=content,
            cause=cause,
            detail=detail,
            event_id=event.id if _may_send_event_id(target.contract) else "",
            content_type=content_type,
            ordering_key=addressed.details.ordering_key,
            body_of=stored.key if stored and stored.content == content else None,
        )


def _may_send_event_id(contract_name: str) -> bool:
    """Only then does a delivery keep a copy of the id. A contract that is missing now may be back for a replay."""
    contract = contracts.installed().get(contract_name)
    return not contract or contract.sends_event_id


def _body_or_reason(target: Target, addressed: Addressed) -> Body | Unbuildable:
    try:
        return request_bodies.build(target.contract, addressed.event, target.template, addressed.payload)
    except Unbuildable as reason:
        return reason
