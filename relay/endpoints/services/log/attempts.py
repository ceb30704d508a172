"""Reading attempts: each request that was made to an endpoint, and how it ended."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from functools import partial
from itertools import chain
from typing import NamedTuple

from django.db.models import Q, QuerySet

from relay.delivery.causes import error_code
from relay.delivery.index_hints import using_index
from relay.delivery.integration.channel import destination_name, number_of
from relay.delivery.models import Attempt, Delivery
from relay.endpoints.models import CHANNEL, Endpoint, PublishedEvent
from relay.endpoints.services import paging
from relay.endpoints.services.callers import Caller
from relay.endpoints.services.log import events, queries
from relay.endpoints.services.log.queries import Query
from relay.endpoints.services.paging import Cursor, Page
from relay.endpoints.services.permissions import Operation
from relay.operations.paging import Search

HISTORY_LENGTH = 20
_MAX_HTTP_STATUSES = 20


class Entry(NamedTuple):
    """An attempt as the caller may see it. Its endpoint may be deleted, and its event's content is not loaded."""

    attempt: Attempt
    endpoint_id: int
    event: PublishedEvent


class Summary(NamedTuple):
    at: datetime
    duration_ms: int
    status: int | None
    error: str | None


def in_http_classes(classes: Collection[int] | None) -> Q:
    """Returns the condition for classes of HTTP status such as 500. The class 0 is no reply, and None is all."""
    if classes is None:
        return Q()
    conditions = [Q(http_status__range=(each, each + 99)) if each else Q(http_status=None) for each in classes]
    return Q(*conditions, _connector=Q.OR) or Q(pk=0)


def of_endpoint(caller: Caller, endpoint: Endpoint, query: Query, http_status: Q, cursor: Cursor) -> Page[Entry]:
    """Lists an endpoint's attempts, newest first. `http_status` comes from `in_http_classes`."""
    account, destination = caller.authorize(Operation.READ_LOG).own_account, endpoint.destination
    keys = queries.if_few(query.event_ranges(account.pk), "key") if query.narrows_events else None
    if keys is not None:
        deliveries = queries.deliveries_of_events(keys).filter(destination=destination)
        return _of_deliveries(caller, deliveries, query, http_status, cursor)
    ranges, unindexed = (
        _by_http_status(destination, http_status),
        query.event_matches(account.pk, "delivery__reference"),
    )
    if ranges is None:
        ranges, unindexed = (
            [using_index(Attempt, "attempt_log").filter(destination=destination)],
            unindexed & http_status,
        )
    return _page(caller, ranges, unindexed, query, cursor)


def of_event(
    caller: Caller, event: PublishedEvent, endpoint: Endpoint | None, query: Query, http_status: Q, cursor: Cursor
) -> Page[Entry]:
    """Lists an event's attempts, newest first, at one or all of the account's endpoints."""
    deliveries = _own_deliveries(caller.authorize(Operation.READ_LOG), event)
    if endpoint:
        deliveries = deliveries.filter(destination=endpoint.destination)
    return _of_deliveries(caller, deliveries, query, http_status, cursor)


def of_delivery(caller: Caller, delivery: Delivery, cursor: Cursor) -> Page[Attempt]:
    """Lists the attempts of a delivery that the caller has read, newest first."""
    return paging.read(Search([Attempt.objects.filter(delivery=delivery)]), cursor, partial(load, caller))


def histories(deliveries: Collection[Delivery]) -> dict[int, list[Summary]]:
    """Returns the latest attempts of deliveries that the caller has read, oldest first."""
    newest_first = Attempt.objects.order_by("-pk")
    rows = newest_first.values_list("delivery_id", "started_at", "milliseconds", "http_status", "cause")
    batches = [rows.filter(delivery__in=[each for each in deliveries if each.attempts <= HISTORY_LENGTH])]
    batches += [rows.filter(delivery=each)[:HISTORY_LENGTH] for each in deliveries if each.attempts > HISTORY_LENGTH]
    found: dict[int, list[Summary]] = defaultdict(list)
    for delivery, at, milliseconds, status, cause in chain(*batches):
        found[delivery].insert(0, Summary(at, milliseconds, status, error_code(cause) or None))
    return found


def get(caller: Caller, event: PublishedEvent, attempt_id: int, operation: Operation = Operation.READ_LOG) -> Entry:
    own = list(_own_deliveries(caller.authorize(operation), event).values_list("pk", flat=True))
    return _entries(caller, [Attempt.objects.get(pk=attempt_id, delivery__in=own).pk])[attempt_id]


def load(caller: Caller, ids: list[int]) -> dict[int, Attempt]:
    """Returns attempts by their ids, with the URL and the reply as the caller may see them."""
    found = Attempt.objects.in_bulk(ids)
    for attempt in found.values():
        attempt.url = caller.shown_url(attempt.url or "")
        attempt.reply = attempt.reply if caller.may(Operation.READ_BODIES) else None
    return found


def _own_deliveries(caller: Caller, event: PublishedEvent) -> QuerySet[Delivery]:
    """Returns those to the account's endpoints, deleted ones included. Those to the platform's stay hidden."""
    account, deliveries = caller.own_account, queries.deliveries_of_events([event.pk])
    reached = list(map(number_of, deliveries.values_list("destination", flat=True)))
    deleted = account.deleted_endpoints.filter(pk__in=reached)
    ids = [*account.endpoints.values_list("pk", flat=True), *deleted.values_list("pk", flat=True)]
    return deliveries.filter(destination__in=[destination_name(CHANNEL, pk) for pk in ids])


def _of_deliveries(
    caller: Caller, deliveries: QuerySet[Delivery], query: Query, http_status: Q, cursor: Cursor
) -> Page[Entry]:
    matching = deliveries.filter(query.event_matches(caller.own_account.pk, "reference"))
    rows = Attempt.objects.filter(http_status, delivery__in=list(matching.values_list("pk", flat=True)))
    return _page(caller, [rows], Q(), query, cursor)


def _page(caller: Caller, ranges: list[QuerySet[Attempt]], unindexed: Q, query: Query, cursor: Cursor) -> Page[Entry]:
    search = Search(
        [rows.filter(query.in_period("started_at")) for rows in ranges], "started_at", unindexed, paging.SEARCH_LIMIT
    )
    return paging.read(search, events.start(query, cursor), partial(_entries, caller))


def _by_http_status(destination: str, condition: Q) -> list[QuerySet[Attempt]] | None:
    """Returns a range for each HTTP status that meets the condition, unless there is no condition or they are many."""
    if not condition:
        return None
    attempts = using_index(Attempt, "attempt_status").filter(condition, destination=destination)
    ranges, status = [attempts.filter(http_status=None)], 0
    # This steps from one status to the next, because SELECT DISTINCT would read all of the destination's attempts.
    statuses = attempts.order_by("http_status").values_list("http_status", flat=True)
    while status := statuses.filter(http_status__gt=status).first() or 0:
        ranges.append(attempts.filter(http_status=status))
        if len(ranges) > _MAX_HTTP_STATUSES:
            return None
    return ranges


def _entries(caller: Caller, ids: list[int]) -> dict[int, Entry]:
    found = load(caller, ids)
    carried = Delivery.objects.filter(pk__in={attempt.delivery_id for attempt in found.values()})
    keys = dict(carried.values_list("pk", "reference"))
    stored = PublishedEvent.objects.defer("data").in_bulk(keys.values())
    return {
        pk: Entry(attempt, number_of(attempt.destination), stored[keys[attempt.delivery_id]])
        for pk, attempt in found.items()
        if keys.get(attempt.delivery_id) in stored
    }
