"""Reading deliveries: each with its status, its last attempt, and what it waits for."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery

from relay.delivery import clock
from relay.delivery.causes import ERROR_CODES, Cause, error_code
from relay.delivery.index_hints import using_index
from relay.delivery.integration.channel import number_of
from relay.delivery.models import Attempt, Delivery
from relay.delivery.queue import ordering
from relay.delivery.records import bodies, throttles
from relay.endpoints.errors import Invalid
from relay.endpoints.models import SOURCE, Endpoint, PublishedEvent
from relay.endpoints.publishing.stored import stored_events
from relay.endpoints.services import endpoints, paging
from relay.endpoints.services.callers import Caller
from relay.endpoints.services.log import attempts, events, queries, statuses
from relay.endpoints.services.log.queries import Query
from relay.endpoints.services.log.statuses import Status
from relay.endpoints.services.paging import Cursor, Page
from relay.endpoints.services.permissions import Operation
from relay.operations.paging import Position, Search
from relay.text import tidy

_RECENT = timedelta(days=30)
# What one attempt of a delivery's history counts for, towards the size of a page.
_ATTEMPT_BYTES = 4096


class WaitsFor(StrEnum):
    PAUSE = "pause"
    """An operator has paused the endpoint."""
    RETRY_AFTER = "retry_after"
    EARLIER = "earlier"
    """An earlier delivery that has its ordering key, or any earlier one at an ordered endpoint."""
    OUR_FAULT = "our_fault"
    """It cannot be signed at present."""
    RETRY = "retry"
    TURN = "turn"
    """It is due, and goes when a worker and the rate limit allow."""


class Wait(NamedTuple):
    reason: WaitsFor
    until: datetime | None = None
    ahead: str = ""
    """The id of the earlier delivery."""


@dataclass(frozen=True)
class Entry:
    """A delivery as the caller may see it."""

    delivery: Delivery
    endpoint: Endpoint
    status: Status
    event: PublishedEvent | None
    """Its content is not loaded."""
    last_attempt: Attempt | None
    """After a resend, this gives the result. The delivery itself keeps that of its success, if it had one."""
    wait: Wait | None
    next_attempt_at: datetime | None

    @property
    def error(self) -> str:
        """The code of its failure, such as TIMEOUT, or an empty string."""
        return error_code("cancelled" if self.status == Status.CANCELLED else self.delivery.cause)

    @property
    def error_detail(self) -> str:
        """Explains the cause. The details of our own faults are left out."""
        is_for_customer = self.delivery.cause in (*ERROR_CODES, Cause.SWITCHED_OFF)
        return (is_for_customer and self.delivery.detail) or self.delivery.get_cause_display()


def get(caller: Caller, delivery_id: str, operation: Operation = Operation.READ_LOG) -> Entry:
    """Finds a delivery by its UUID, to read it or for another operation. Another account's looks the same as none."""
    for entry in load(caller.authorize(operation), Delivery.objects.filter(uuid=_as_uuid(delivery_id))).values():
        return entry
    raise Delivery.DoesNotExist


def search(caller: Caller, typed_id: str) -> Sequence[Entry]:
    """Finds a delivery by its id, or all deliveries of an event by our id or the app's."""
    account, uuid = caller.authorize(Operation.READ_LOG).own_account, _as_uuid(typed_id)
    if entries := load(caller, Delivery.objects.filter(uuid=uuid)):
        return list(entries.values())
    for spelling in (typed_id, tidy(typed_id), uuid):
        try:
            return of_event(caller, stored_events.find(account.pk, spelling), Cursor(paging.MAX_SIZE)).rows
        except PublishedEvent.DoesNotExist:
            continue
    return []


def of_event(caller: Caller, event: PublishedEvent, cursor: Cursor) -> Page[Entry]:
    """Lists an event's deliveries to the caller's endpoints, newest first."""
    own = [endpoint.destination for endpoint in caller.authorize(Operation.READ_LOG).endpoints().only("account")]
    rows = queries.deliveries_of_events([event.pk]).filter(destination__in=own)
    return paging.read(Search([rows]), cursor, partial(_load_ids, caller))


def page(caller: Caller, listed: Sequence[Endpoint], query: Query, cursor: Cursor) -> Page[Entry]:
    """Lists deliveries by their statuses and types, newest first. With a status, newest means the last to end."""
    destinations = [endpoint.destination for endpoint in listed]
    if not query.statuses:
        return paging.read(_by_id(caller, destinations, query), cursor, partial(_load_ids, caller))
    caller.authorize(Operation.READ_LOG)
    in_states = _in_states(destinations, query)
    ranges = [rows.filter(finished_at__isnull=is_new) for rows in in_states for is_new in (True, False)]
    conditions = query.has_status() & query.has_type("event_type") & query.has_ordering_key() & query.has_failed()
    found = Search(ranges, "finished_at", conditions, paging.window(ranges))
    return paging.read(found, cursor, partial(_load_ids, caller))


def recent(caller: Caller, endpoint: Endpoint, query: Query, size: int, before_id: str) -> Page[Entry]:
    """Lists the last 30 days, to be shown with bodies and attempts. `before_id` and `next` are deliveries' ids."""
    log, oldest = Delivery.objects.filter(destination=endpoint.destination), clock.now() - _RECENT
    start = log.filter(uuid=_as_uuid(before_id)).first() if before_id else None
    if before_id and not start:
        raise Invalid("before", "must be the id of one of this endpoint's deliveries")
    cursor = Cursor(size, Position(start.pk, start.pk).token if start else "")
    by_id = _by_id(caller, [endpoint.destination], query)
    found = paging.read(by_id, cursor, partial(_load_ids, caller), _sizes_with_history)
    last = None if found.done else log.filter(pk=by_id.position(found.next).pk).first()
    following = last and _log(endpoint.destination).filter(pk__lt=last.pk).order_by("pk").last()
    next_id = last.uuid if last and following and following.created_at >= oldest else ""
    entries = [entry for entry in found.rows if entry.delivery.created_at >= oldest]
    return Page(entries, next_id, done=not next_id)


def by_event(caller: Caller, endpoint: Endpoint, query: Query, cursor: Cursor, *, with_content: bool) -> Page[Entry]:
    """Lists an endpoint's deliveries with any filter, newest first, to be shown with their events."""
    destination = endpoint.destination
    if not (query.narrows_events or query.before or query.after or _is_place_of_event(cursor)):
        sizes = _sizes_of_events if with_content else None
        return paging.read(_by_id(caller, [destination], query), cursor, partial(_load_ids, caller), sizes)

    def load_by_event(keys: list[int]) -> dict[int, Entry]:
        entries = load(caller, queries.deliveries_of_events(keys).filter(destination=destination))
        return {entry.delivery.reference: entry for entry in entries.values()}

    # Only the events have an index by time and label.
    here = using_index(Delivery, "delivery_reference").filter(query.has_status(), destination=destination)
    is_here = Q(Exists(here.filter(source=SOURCE, reference=OuterRef("key"))))
    few = queries.if_few(_in_states([destination], query) or [_log(destination)], "reference")
    found = events.search(caller, query, is_here, few)
    return paging.read(found, events.start(query, cursor), load_by_event, stored_events.sizes if with_content else None)


def read_bodies(caller: Caller, entries: Collection[Entry]) -> dict[int, bytes]:
    """Returns the bodies that are still kept, by the deliveries' keys."""
    caller.authorize(Operation.READ_BODIES)
    return bodies.read([entry.delivery.pk for entry in entries])


def load(caller: Caller, found: QuerySet[Delivery]) -> dict[int, Entry]:
    """Returns these deliveries by their keys, without those to endpoints that are beyond the caller's reach."""
    last_attempt = Subquery(Attempt.objects.filter(delivery=OuterRef("pk")).order_by("-pk").values("pk")[:1])
    of_queue = {"due_at": F("queued__due_at"), "held_since": F("queued__held_since")}
    rows: list[Any] = list(
        found.filter(source=SOURCE).annotate(status=statuses.status(), last=last_attempt, **of_queue)
    )
    reached = caller.endpoints().filter(pk__in={number_of(row.destination) for row in rows})
    own = {endpoint.destination: endpoints.shown(caller, endpoint) for endpoint in reached}
    stored = PublishedEvent.objects.defer("data").in_bulk({row.reference for row in rows})
    last = attempts.load(caller, [row.last for row in rows if row.last])
    waits = _waits([row for row in rows if row.status in (Status.WAITING, Status.RETRYING)])
    return {
        row.pk: Entry(
            delivery=row,
            endpoint=own[row.destination],
            status=Status(row.status),
            event=stored.get(row.reference),
            last_attempt=last.get(row.last),
            wait=waits.get(row.pk),
            next_attempt_at=(waits[row.pk].until or row.due_at) if row.pk in waits else None,
        )
        for row in rows
        if row.destination in own
    }


def _load_ids(caller: Caller, ids: list[int]) -> dict[int, Entry]:
    return load(caller, Delivery.objects.filter(pk__in=ids))


def _waits(waiting: Sequence[Any]) -> dict[int, Wait]:
    if not waiting:
        return {}
    blocked = throttles.blocked(sorted({row.destination for row in waiting}))
    ahead = ordering.ahead_of([row.pk for row in waiting])
    uuids = dict(Delivery.objects.filter(pk__in=ahead.values()).values_list("pk", "uuid"))
    return {row.pk: _wait(row, blocked, uuids.get(ahead.get(row.pk, 0), "")) for row in waiting}


def _wait(row: Any, blocked: Mapping[str, datetime | None], ahead: str) -> Wait:
    held_until = blocked.get(row.destination)
    if row.destination in blocked and not held_until:
        return Wait(WaitsFor.PAUSE)
    if ahead:
        return Wait(WaitsFor.EARLIER, ahead=ahead)
    if row.held_since:
        return Wait(WaitsFor.OUR_FAULT)
    if row.status == Status.RETRYING and row.due_at and row.due_at > (held_until or clock.now()):
        return Wait(WaitsFor.RETRY, row.due_at)
    return Wait(WaitsFor.RETRY_AFTER, held_until) if held_until else Wait(WaitsFor.TURN)


def _by_id(caller: Caller, destinations: Sequence[str], query: Query) -> Search:
    """Searches in order of id. Where few deliveries have the type or the status, it reads only those."""
    account = caller.authorize(Operation.READ_LOG).own_account
    conditions = query.has_status() & query.has_type("event_type") & query.has_ordering_key()
    if query.types and (keys := queries.if_few(query.event_ranges(account.pk), "key")) is not None:
        return Search([queries.deliveries_of_events(keys).filter(conditions, destination__in=destinations)])
    ranges = _in_states(destinations, query)
    if not ranges or any(rows[5 * paging.SEARCH_LIMIT :].exists() for rows in ranges):
        ranges = list(map(_log, destinations))
    return Search(ranges, "pk", conditions, paging.window(ranges))


def _log(destination: str) -> QuerySet[Delivery]:
    return using_index(Delivery, "delivery_log").filter(destination=destination)


def _in_states(destinations: Sequence[str], query: Query) -> list[QuerySet[Delivery]]:
    states = statuses.states(query.statuses)
    return [queries.deliveries_in_state(destination, state) for destination in destinations for state in states]


def _is_place_of_event(cursor: Cursor) -> bool:
    """Whether the iterator is from a filtered page. Svix's clients may go on from one without its filter of time."""
    key, _, pk = cursor.iterator.removeprefix(paging.BACKWARD).partition("_")
    return key != pk


def _sizes_with_history(ids: list[int]) -> dict[int, int]:
    body_sizes, counts = bodies.sizes(ids), Delivery.objects.filter(pk__in=ids).values_list("pk", "attempts")
    return {pk: body_sizes.get(pk, 0) + min(count, attempts.HISTORY_LENGTH) * _ATTEMPT_BYTES for pk, count in counts}


def _sizes_of_events(ids: list[int]) -> dict[int, int | None]:
    keys = dict(Delivery.objects.filter(pk__in=ids).values_list("pk", "reference"))
    sizes = stored_events.sizes(list(keys.values()))
    return {pk: sizes.get(key) for pk, key in keys.items()}


def _as_uuid(typed: str) -> str:
    try:
        return str(UUID(tidy(typed)))
    except ValueError:
        return ""
