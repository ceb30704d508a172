"""Stores an event's payload once.

Most bodies hold the payload word for word. The event then keeps only its place in the body for one endpoint, which is
stored whole, so that sending reads nothing of the event.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from django.db.models import IntegerField
from django.db.models.functions import Coalesce, Length

from relay.delivery.index_hints import using_index
from relay.delivery.integration.channel import destination_name
from relay.delivery.models import Delivery
from relay.delivery.records import bodies
from relay.endpoints.models import CHANNEL, SOURCE, PublishedEvent

SIZE = Coalesce("data_size", Length("data"), output_field=IntegerField())
"""The size in bytes of an event's payload, for a query."""

# A shorter payload takes little more room than its place would, and is quicker to read.
_SHORTEST = 64


class Place(NamedTuple):
    """The values of an event's columns `data`, `data_endpoint`, `data_start` and `data_size`."""

    data: bytes
    endpoint: int | None = None
    start: int | None = None
    size: int | None = None


def place_in(body: bytes, endpoint: int, payload: bytes) -> Place:
    """Returns where to keep the payload of a new event that is sent to this endpoint with this body."""
    start = body.find(payload[:_SHORTEST])  # a search for all of it takes far longer
    if len(payload) < _SHORTEST or start < 0 or not body.startswith(payload, start) or len(body) > bodies.largest():
        return Place(payload)
    return Place(b"", endpoint, start, len(payload))


def fill(events: Iterable[PublishedEvent]) -> None:
    """Gives these instances their `data`, where a body holds it. It becomes None if that body has been deleted."""
    unfilled = [event for event in events if event.data_endpoint and event.data is not None and not event.data]
    if not unfilled:
        return
    holders = holding_deliveries(unfilled)
    found = bodies.read(holders.values())
    for event in unfilled:
        body, start = found.get(holders.get(event.pk, 0)), event.data_start or 0
        event.data = body and body[start : start + (event.data_size or 0)]


def holding_deliveries(events: Collection[PublishedEvent]) -> dict[int, int]:
    """Maps the events' keys to the deliveries whose bodies hold their payloads."""
    wanted = {event.pk: destination_name(CHANNEL, event.data_endpoint) for event in events if event.data_endpoint}
    deliveries = using_index(Delivery, "delivery_reference").filter(source=SOURCE, reference__in=wanted)
    rows = deliveries.filter(destination__in=set(wanted.values())).values_list("reference", "destination", "pk")
    return {event: delivery for event, destination, delivery in rows if wanted[event] == destination}


def copy_into_row(event: PublishedEvent) -> None:
    """Gives the event its own copy, because the delivery that holds its payload is about to be removed."""
    fill([event])
    # Content that has been deleted meanwhile must stay so.
    still_kept = PublishedEvent.objects.filter(pk=event.pk, data__isnull=False)
    still_kept.update(data=event.data, data_endpoint=None, data_start=None, data_size=None)
