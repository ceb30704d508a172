"""Finds deliveries. Each kind of search uses the index that serves it."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q, QuerySet

from relay.delivery.index_hints import using_index
from relay.delivery.integration.channel import Description, Source
from relay.delivery.integration.registry import all_channels
from relay.delivery.models import Delivery, Queued, State
from relay.operations import parsing
from relay.operations.paging import EPOCH, Search, non_empty

WINDOW = 5000
HELD, RETRYING = "held", "retrying"
"""These are not states, but the parts of `State.PENDING` that operators ask for most."""

_MAX_RANGES = 10
"""Up to this many destinations, each is read from its own range of an index, with a query of its own."""
_FINISHED = [state for state in State.values if state != State.PENDING]


def deliveries_of_row(row: int) -> list[int]:
    """Returns the deliveries that carry a source row or an event with this id, wherever in their batch it is."""
    return [delivery for source in _all_sources() for delivery in source.deliveries_of_row(row)]


def origin(delivery: Delivery) -> Description:
    """Names the rows or the event that a delivery carries."""
    for source in _all_sources():
        if source.name == delivery.source:
            return source.describe(delivery)
    return Description(f"{delivery.source} {delivery.reference}")


def with_id(text: str) -> list[int]:
    """Returns the delivery that has this id, or else the deliveries of the events that have it."""
    with suppress(ValueError):
        if found := list(Delivery.objects.filter(uuid=parsing.delivery_id(text)).values_list("pk", flat=True)):
            return found
    return [pk for source in _all_sources() for row in source.rows_named(text) for pk in source.deliveries_of_row(row)]


def _all_sources() -> list[Source]:
    return [source for channel in all_channels().values() for source in channel.sources]


@dataclass(frozen=True)
class DeliveryQuery:
    """The conditions of a search for deliveries. An empty field matches everything.

    Times refer to when a delivery finished or, if it waits, was queued.
    """

    ids: Collection[int] | None = None
    destinations: Sequence[str] = ()
    row: int | None = None
    state: str = ""
    source: str = ""
    cause: str = ""
    since: datetime | None = None
    until: datetime | None = None
    event_type: str = ""
    ordering_key: str = ""
    replay: int | None = None
    """The job that queued them. It applies only to those that wait."""

    @property
    def is_waiting(self) -> bool:
        return self.state in (State.PENDING, HELD, RETRYING)

    def waiting(self) -> QuerySet[Queued]:
        """Returns the matching deliveries that are still in the queue."""
        times = non_empty(queued_at__gte=self.since, queued_at__lte=self.until)
        chosen = non_empty(destination__in=self.destinations, source=self.source, delivery__cause=self.cause)
        chosen &= non_empty(delivery__event_type=self.event_type, delivery__ordering_key=self.ordering_key)
        chosen &= non_empty(job_id=self.replay)
        part = {HELD: Q(held_since__isnull=False), RETRYING: Q(attempts__gt=0)}.get(self.state, Q())
        return Queued.objects.filter(times, chosen, part, self._id_conditions())

    def search(self, window: int | None = WINDOW) -> Search:
        """Chooses the index for these conditions. `window` bounds the rows that are checked against the others."""
        if self.is_waiting:
            return Search([self.waiting()])
        if by_id := self._id_conditions():
            columns = non_empty(source=self.source, cause=self.cause, state=self.state) & self._of_event()
            destinations = non_empty(destination__in=self.destinations)
            return Search([Delivery.objects.filter(by_id, self._finish_times(), columns, destinations)])
        if self.state or self.cause or self._finish_times():
            return self._search_finished(window)
        return self._search_any_state(window)

    def _search_any_state(self, window: int | None) -> Search:
        if self.destinations:
            ranges = [using_index(Delivery, "delivery_log").filter(each) for each in self._destination_ranges()]
            return Search(ranges, "pk", non_empty(source=self.source) & self._of_event(), window)
        of_source = Delivery.objects.filter(non_empty(source=self.source))
        return Search([of_source], "reference" if self.source else "pk", self._of_event(), window)

    def _search_finished(self, window: int | None) -> Search:
        rows = using_index(Delivery, "delivery_destination_state") if self.destinations else Delivery.objects.all()
        finished = rows.filter(self._finish_times(), finished_at__gt=EPOCH)
        ranges = [
            finished.filter(each, state) for each in self._destination_ranges() or [Q()] for state in self._states()
        ]
        return Search(ranges, "finished_at", non_empty(source=self.source, cause=self.cause) & self._of_event(), window)

    def _of_event(self) -> Q:
        return non_empty(event_type=self.event_type, ordering_key=self.ordering_key)

    def _states(self) -> list[Q]:
        """Returns a condition for each range. While it is replayed, a delivery stays among those of its old state."""
        if not self.state:
            return [Q(state=state) for state in _FINISHED if not (self.cause and state == State.DELIVERED)]
        return [Q(state=self.state), Q(state=State.PENDING, queued__replay_of=self.state)]

    def _finish_times(self) -> Q:
        return non_empty(finished_at__gte=self.since, finished_at__lte=self.until)

    def _destination_ranges(self) -> list[Q]:
        if len(self.destinations) > _MAX_RANGES:
            return [Q(destination__in=self.destinations)]
        return [Q(destination=name) for name in self.destinations]

    def _id_conditions(self) -> Q:
        conditions = Q() if self.row is None else Q(pk__in=deliveries_of_row(self.row))
        if self.ids is not None:
            conditions &= Q(pk__in=self.ids)
        return conditions
