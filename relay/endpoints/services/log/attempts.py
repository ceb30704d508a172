"""Reading attempts: each request that was made to an endpoint, and how it ended."""

from collections import defaultdict
from collections.abc import Collection
from functools import partial
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet

from relay.delivery.history.index_hints import using_index
from relay.delivery.integration.channel import destination_name, number_of
from relay.delivery.models import Attempt, Delivery
from relay.endpoints.models import CHANNEL, Endpoint, PublishedEvent
from relay.endpoints.services import paging
from relay.endpoints.services.callers import Caller
from relay.endpoints.services.log import events, queries
from relay.endpoints.services.log.queries import Query
from relay.endpoints.services.paging import SEARCH_LIMIT, Cursor, Page
from relay.endpoints.services.permissions import Operation
from relay.operations.paging import Search

HISTORY_LENGTH = 20
_MAX_HTTP_STATUSES = 20


class Entry(NamedTuple):
    """An attempt as the caller may see it. Its endpoint may be deleted, and its event's content is not loaded."""

    attempt: Attempt
    endpoint_id: int
    event: PublishedEvent


def of_endpoint(caller: Caller, endpoint: Endpoint, query: Query, http_status: Q, cursor: Cursor) -> Page[Entry]:
    """Lists an endpoint's attempts, newest first. `http_status` is a condition on that column."""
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


def histories(deliveries: Collection[Delivery]) -> dict[int, list[Any]]:
    """Returns the time, duration, HTTP status and cause of each delivery's latest attempts, oldest first."""
    rows = Attempt.objects.values_list("delivery_id", "started_at", "milliseconds", "http_status", "cause", named=True)
    found = defaultdict(list)
    short = [delivery.pk for delivery in deliveries if delivery.attempts <= HISTORY_LENGTH]
    for attempt in rows.filter(delivery__in=short).order_by("pk"):
        found[attempt.delivery_id].append(attempt)
    for pk in {delivery.pk for delivery in deliveries}.difference(short):
        found[pk] = list(rows.filter(delivery=pk).order_by("-pk")[:HISTORY_LENGTH])[::-1]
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
    account = caller.own_account
    ids = [*account.endpoints.values_list("pk", flat=True), *account.deleted_endpoints.values_list("pk", flat=True)]
    return queries.deliveries_of_events([event.pk]).filter(
        destination__in=[destination_name(CHANNEL, pk) for pk in ids]
    )


def _of_deliveries(
    caller: Caller, deliveries: QuerySet[Delivery], query: Query, http_status: Q, cursor: Cursor
) -> Page[Entry]:
    matching = deliveries.filter(query.event_matches(caller.own_account.pk, "reference"))
    rows = Attempt.objects.filter(http_status, delivery__in=list(matching.values_list("pk", flat=True)))
    return _page(caller, [rows], Q(), query, cursor)


def _page(caller: Caller, ranges: list[QuerySet[Attempt]], unindexed: Q, query: Query, cursor: Cursor) -> Page[Entry]:
    search = Search(
        [rows.filter(query.in_period("started_at")) for rows in ranges], "started_at", unindexed, SEARCH_LIMIT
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
