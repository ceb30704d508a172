"""Reads an account's deliveries for the portal. No query here grows slower with the account's history."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db.models import Q, QuerySet

from relay.delivery import clock
from relay.delivery.history.index_hints import using_index
from relay.delivery.integration.channel import number_of
from relay.delivery.models import Attempt, Delivery, Queued, State
from relay.endpoints.models import CHANNEL, SOURCE, Account, Endpoint, PublishedEvent
from relay.endpoints.publishing import stored_events
from relay.operations.paging import Position, Search
from relay.text import tidy

STATES = {
    "pending": [State.PENDING],
    "succeeded": [State.DELIVERED],
    "failed": [State.FAILED, State.CANCELLED, State.SKIPPED],
}
# No index finds an event type, so one page looks for it among this many deliveries of each endpoint.
_SEARCHED_FOR_TYPE = 2000


@dataclass(frozen=True)
class Row:
    delivery: Delivery
    endpoint: Endpoint
    queued: Queued | None

    @property
    def status(self) -> str:
        """`succeeded`, `failed` or `pending`, as in the API."""
        return next(status for status, states in STATES.items() if self.delivery.state in states)

    @property
    def last_attempt(self) -> Attempt | None:
        return Attempt.objects.filter(delivery=self.delivery).order_by("pk").last()

    @property
    def next_attempt_at(self) -> datetime | None:
        """None while it is being sent, or is due already."""
        queued = self.queued
        return queued.due_at if queued and not queued.token and queued.due_at and queued.due_at > clock.now() else None


@dataclass(frozen=True)
class Page:
    rows: list[Row]
    next: Position | None = None
    cut_short: bool = False
    """The search stopped before it had a full page. Older deliveries may match."""


def page(
    endpoints: Sequence[Endpoint], size: int, *, status: str = "", event_type: str = "", before: Position | None = None
) -> Page:
    """Lists deliveries, newest first. With a final status, newest means the last to finish."""
    destinations = [endpoint.destination for endpoint in endpoints]
    type_column, key = "event_type__iexact", "pk"
    index_ranges: Sequence[QuerySet[Delivery] | QuerySet[Queued]]
    if status == "pending":
        index_ranges = [Queued.objects.filter(destination=destination) for destination in destinations]
        type_column = f"delivery__{type_column}"
    elif status:
        finished = using_index(Delivery, "delivery_destination_state").filter(finished_at__isnull=False)
        index_ranges = [
            finished.filter(destination=destination, state=state)
            for destination in destinations
            for state in STATES[status]
        ]
        key = "finished_at"
    else:
        index_ranges = [of_destination(destination) for destination in destinations]
    of_type = Q((type_column, event_type)) if event_type else Q()
    found = Search(index_ranges, key, of_type, _SEARCHED_FOR_TYPE).page(before, size)
    by_id = Delivery.objects.in_bulk(found.ids)
    return Page(_rows([by_id[pk] for pk in found.ids if pk in by_id], endpoints), found.next, found.cut_short)


def of_destination(destination: str) -> QuerySet[Delivery]:
    """Returns a destination's deliveries, to be read in order of id."""
    return using_index(Delivery, "delivery_log").filter(destination=destination)


def get(account: Account, delivery_id: str) -> Row:
    """Raises `Delivery.DoesNotExist` for an id that is unknown, and for another account's."""
    if rows := _own_rows(account, Delivery.objects.filter(uuid=_as_uuid(delivery_id))):
        return rows[0]
    raise Delivery.DoesNotExist


def search(account: Account, typed_id: str) -> list[Row]:
    """Finds a delivery by its id, or all deliveries of an event by our id or the app's."""
    uuid = _as_uuid(typed_id)
    if rows := _own_rows(account, Delivery.objects.filter(uuid=uuid)):
        return rows
    try:
        event = stored_events.find(account.pk, uuid or tidy(typed_id))
    except PublishedEvent.DoesNotExist:
        return []
    return _own_rows(account, Delivery.objects.filter(source=SOURCE, reference=event.pk))


def _as_uuid(typed: str) -> str:
    try:
        return str(UUID(tidy(typed)))
    except ValueError:
        return ""


def _own_rows(account: Account, found: QuerySet[Delivery]) -> list[Row]:
    deliveries = [delivery for delivery in found if delivery.destination.startswith(f"{CHANNEL}:")]
    endpoints = account.endpoints.filter(pk__in=[number_of(delivery.destination) for delivery in deliveries])
    return _rows(deliveries, list(endpoints))


def _rows(deliveries: Sequence[Delivery], endpoints: Sequence[Endpoint]) -> list[Row]:
    """Leaves out deliveries to any other endpoint."""
    by_destination = {endpoint.destination: endpoint for endpoint in endpoints}
    queued = Queued.objects.in_bulk([delivery.pk for delivery in deliveries])
    return [
        Row(delivery, by_destination[delivery.destination], queued.get(delivery.pk))
        for delivery in deliveries
        if delivery.destination in by_destination
    ]
