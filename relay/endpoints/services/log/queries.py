"""The filters of the log's lists, and the indexes that serve them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.lookups import In

from relay.delivery import clock, sql
from relay.delivery.index_hints import using_index
from relay.delivery.models import Delivery, State
from relay.delivery.replays import recovery
from relay.endpoints.models import SOURCE, EventLabel, PublishedEvent
from relay.endpoints.publishing.stored import labels
from relay.endpoints.services import paging
from relay.endpoints.services.log import statuses
from relay.endpoints.services.log.statuses import Status
from relay.operations.paging import non_empty


@dataclass(frozen=True)
class Query:
    """An empty field stands for all. `before` and `after` are left out themselves."""

    statuses: Collection[Status] = ()
    types: Collection[str] = ()
    channel: str = ""
    tag: str = ""
    before: datetime | None = None
    after: datetime | None = None
    failed_since: datetime | None = None
    """Only what a recovery from this time would choose. It needs `statuses`."""
    ordering_key: str = ""

    @property
    def narrows_events(self) -> bool:
        return bool(self.types or self.channel or self.tag)

    def in_period(self, column: str) -> Q:
        return non_empty(**{f"{column}__lt": self.before, f"{column}__gt": self.after})

    def has_status(self) -> Q:
        """Returns the condition on a delivery's status."""
        return Q(In(statuses.status(), list(map(str, self.statuses)))) if self.statuses else Q()

    def has_ordering_key(self) -> Q:
        # On MySQL, only `contains` minds letter case.
        return non_empty(ordering_key=self.ordering_key, ordering_key__contains=self.ordering_key)

    def has_failed(self) -> Q:
        if not (since := self.failed_since):
            return Q()
        return Q(state=State.FAILED, finished_at__gte=since) | recovery.had_failed_attempt(since, clock.now())

    def has_type(self, column: str) -> Q:
        return Q(*(_type_is(column, name) for name in self.types), _connector=Q.OR)

    def event_matches(self, account_id: int, event: str) -> Q:
        """Returns the condition that the event whose key is in this column has the type, channel and tag."""
        labelled = EventLabel.objects.filter(event=OuterRef(event))
        conditions = [Exists(labelled.filter(digest=digest)) for digest in self._labels(account_id)]
        if self.types:
            conditions.append(Exists(PublishedEvent.objects.filter(self.has_type("type"), pk=OuterRef(event))))
        return Q(*conditions)

    def event_ranges(self, account_id: int) -> list[QuerySet[Any]]:
        """Returns index ranges with the `key` and `created_at` of matching events. A tag serves before a channel."""
        rows: QuerySet[Any]
        if digests := self._labels(account_id):
            index = "label_events_of_type" if self.types else "label_events"
            rows = using_index(EventLabel, index).filter(digest=digests[-1]).annotate(key=F("event"))
        else:
            index = "event_of_type" if self.types else "event_of_account"
            rows = using_index(PublishedEvent, index).filter(account=account_id).annotate(key=F("pk"))
        return [rows.filter(_type_is("type", name)) for name in {name.lower() for name in self.types}] or [rows]

    def _labels(self, account_id: int) -> list[str]:
        return labels.digests(account_id, filter(None, [self.channel]), filter(None, [self.tag]))


def if_few(ranges: Sequence[QuerySet[Any]], column: str) -> list[int] | None:
    """Returns this column of all rows in the ranges, or None if they are too many to search in one request."""
    found: list[int] = []
    for rows in ranges:
        found += rows.values_list(column, flat=True)[: paging.SEARCH_LIMIT + 1 - len(found)]
    return found if len(found) <= paging.SEARCH_LIMIT else None


def deliveries_of_events(keys: Collection[int]) -> QuerySet[Delivery]:
    # Through one of a destination's indexes, the server would read its whole log.
    return using_index(Delivery, "delivery_reference").filter(source=SOURCE, reference__in=keys)


def deliveries_in_state(destination: str, state: str) -> QuerySet[Delivery]:
    """Returns them to be read in order of finishing."""
    return using_index(Delivery, "delivery_destination_state").filter(destination=destination, state=state)


def _type_is(column: str, name: str) -> Q:
    # MySQL's collation ignores letter case already, and only a plain comparison keeps the order of an index.
    return Q((column if sql.is_mysql() else f"{column}__iexact", name))
