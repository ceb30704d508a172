"""Reading an account's events, which the platform API calls messages."""

from collections.abc import Collection
from typing import Any

from django.db.models import F, Q

from relay.endpoints import contracts
from relay.endpoints.formats import exact_json, raw_payloads
from relay.endpoints.models import Account, ListedMessage, PublishedEvent
from relay.endpoints.publishing.stored import listings, stored_events
from relay.endpoints.services import paging
from relay.endpoints.services.callers import Caller
from relay.endpoints.services.log.queries import Query, deliveries_of_events
from relay.endpoints.services.paging import Cursor, Page
from relay.endpoints.services.permissions import Operation
from relay.operations.paging import Search, non_empty


def get(caller: Caller, name: str, operation: Operation = Operation.READ_LOG) -> PublishedEvent:
    """Finds an event by our id or the app's, to read it or for another operation."""
    return stored_events.find(caller.authorize(operation).own_account.pk, name)


def page(caller: Caller, query: Query, cursor: Cursor, *, with_content: bool) -> Page[PublishedEvent]:
    """Lists events, newest first. Read their content with `payloads`."""
    load = PublishedEvent.objects.defer("data").in_bulk
    return paging.read(search(caller, query), start(query, cursor), load, stored_events.sizes if with_content else None)


def search(caller: Caller, query: Query, condition: Q | None = None, among: Collection[int] | None = None) -> Search:
    """Searches the account's events, or only those with these keys. The condition can use each one's `key`."""
    account = caller.authorize(Operation.READ_LOG).own_account
    ranges, unindexed = query.event_ranges(account.pk), condition or Q()
    if among is not None:
        ranges = [PublishedEvent.objects.filter(pk__in=among).annotate(key=F("pk"))]
    if among is not None or (query.channel and query.tag):
        unindexed &= query.event_matches(account.pk, "key")
    in_period = [rows.filter(query.in_period("created_at")) for rows in ranges]
    return Search(in_period, "created_at", unindexed, paging.window(ranges), "key")


def start(query: Query, cursor: Cursor) -> Cursor:
    """With only `after`, the first page holds the oldest entries after that time, as on Svix's server."""
    return (
        cursor._replace(iterator=paging.BACKWARD) if query.after and not (query.before or cursor.iterator) else cursor
    )


def payloads(caller: Caller, keys: Collection[int]) -> dict[int, Any]:
    """Returns the payloads that are still kept, for `exact_json.dumps`."""
    caller.authorize(Operation.READ_BODIES)
    found = {event.pk: payload(caller, event) for event in stored_events.load(list(keys))}
    return {key: content for key, content in found.items() if content is not None}


def payload(caller: Caller, event: PublishedEvent) -> Any:
    """Returns an event's data, or None if it is no longer kept. A customer gets only what its contract would send."""
    if not stored_events.has_content(event) or event.data is None:
        return None
    content = bytes(event.data)
    if caller.is_customer and contracts.named(caller.own_account.contract) not in (contracts.STANDARD, contracts.SVIX):
        content = _as_sent(caller.own_account, event)
    return raw_payloads.as_json(content) if event.content_type else exact_json.Verbatim(content.decode())


def listed_messages(caller: Caller, cursor: Cursor, tracking_id: str, **filters: Any) -> Page[ListedMessage]:
    """Lists a gateway's messages, newest first. The filters are `delivered` and `at__gte`."""
    rows = listings.find(caller.authorize(Operation.READ_LOG).own_account.pk, tracking_id)
    return paging.read(Search([rows], "pk", non_empty(**filters), 5 * paging.SEARCH_LIMIT), cursor, rows.in_bulk)


def _as_sent(account: Account, event: PublishedEvent) -> bytes:
    """Returns an event's data if the account's contract sends all of it, and otherwise the body that it sends."""
    if event.withheld and not deliveries_of_events([event.pk]).exists():
        return b"{}"
    seen = stored_events.as_event(event, account.reference)
    try:
        body = exact_json.dumps(contracts.named(account.contract).body(seen))
    except (Exception, SystemExit):  # a contract may be the user's own code
        return b"{}"
    data = exact_json.dumps(seen.data)
    return data if data[1:-1] in body else body
