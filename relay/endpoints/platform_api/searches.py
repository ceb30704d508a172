"""Chooses the index ranges that serve each list's filters."""

from collections.abc import Collection, Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from relay.delivery import sql
from relay.delivery.history import log_queries
from relay.delivery.history.index_ranges import Index, IndexRange
from relay.endpoints.errors import Invalid
from relay.endpoints.models import SOURCE
from relay.endpoints.platform_api import statuses, timeline
from relay.endpoints.platform_api.paging import Page
from relay.endpoints.platform_api.statuses import Status
from relay.endpoints.platform_api.timeline import TimelineQuery
from relay.endpoints.publishing import labels
from relay.endpoints.subscriptions import catalogue
from relay.text import tidy

MAX_TYPES = 25

_EVENTS = Index("relay_event", "event_of_account", "created_at")
_EVENTS_BY_TYPE = Index("relay_event", "event_of_type", "created_at")
_LABELS = Index("relay_event_label", "label_events", "created_at", "event_id")
_LABELS_BY_TYPE = Index("relay_event_label", "label_events_of_type", "created_at", "event_id")


def _read_number(given: Any) -> int | None:
    return int(text) if (text := tidy(str(given))) else None


class MessageQuery(TimelineQuery):
    event_types: list[str] = Field([], description=f"Up to {MAX_TYPES}, separated by commas.")
    channel: str = ""
    tag: str = ""
    with_content: bool = True


class DeliveryQuery(MessageQuery):
    status: Annotated[Status | None, BeforeValidator(_read_number)] = None
    expanded_statuses: bool = Field(False, description="Without it, a cancelled delivery has the status 0.")


class AttemptQuery(DeliveryQuery):
    status_code_class: Annotated[int | None, BeforeValidator(_read_number)] = Field(
        None, ge=0, le=500, multiple_of=100, description="Such as 500 for any 5xx, or 0 for no reply."
    )

    def allows(self, http_status: int | None) -> bool:
        in_class = self.status_code_class in (None, (http_status or 0) // 100 * 100)
        return in_class and self.status in (None, statuses.of_attempt(http_status))


class MessageFilter:
    """A query's conditions on a message's type, channel and tag."""

    def __init__(self, account_id: int, query: MessageQuery) -> None:
        self._account_id = account_id
        given = [name for listed in query.event_types for name in tidy(listed).split(",") if name.strip()]
        if len(given) > MAX_TYPES:
            raise Invalid("event_types", f"can name at most {MAX_TYPES} types")
        self._types = {catalogue.well_formed(name, "event_types").lower() for name in given}
        tag, channel = query.tag.strip(), tidy(query.channel)
        # A tag comes first, since it usually marks fewer messages than a channel does.
        self._labels = labels.digests(account_id, [channel] if channel else [], [tag] if tag else [])[::-1]

    @property
    def is_empty(self) -> bool:
        return not self._types and not self._labels

    @property
    def is_served_by_ranges(self) -> bool:
        return len(self._labels) < 2

    def ranges(self) -> list[IndexRange]:
        """Returns ranges that hold the matching messages. With both a tag and a channel, they hold others too."""
        value: int | str
        if self._labels:
            index, index_by_type, condition, value = _LABELS, _LABELS_BY_TYPE, "digest = %s", self._labels[0]
        else:
            index, index_by_type, condition, value = _EVENTS, _EVENTS_BY_TYPE, "account_id = %s", self._account_id
        if not self._types:
            return [IndexRange(index, condition, [value])]
        # MySQL's collation ignores letter case already.
        of_type = "type = %s" if sql.is_mysql() else "type = %s COLLATE NOCASE"
        return [IndexRange(index_by_type, f"{condition} AND {of_type}", [value, name]) for name in self._types]

    def keep(self, event_ids: Iterable[int]) -> set[int]:
        """Returns those of the account's messages that match."""
        kept = set(event_ids)
        # Both queries go by the events' ids alone, so that the server cannot choose an index that reads more.
        if self._types and kept:
            rows = sql.select(f"SELECT id, type FROM relay_event WHERE id IN ({sql.numbers(kept)})")
            kept = {pk for pk, name in rows if name.lower() in self._types}
        if self._labels and kept:
            found = set(
                sql.select(f"SELECT event_id, digest FROM relay_event_label WHERE event_id IN ({sql.numbers(kept)})")
            )
            kept = {pk for pk in kept if all((pk, label) in found for label in self._labels)}
        return kept


def messages(account_id: int, query: MessageQuery) -> Page[int]:
    """Returns a page of the ids of an account's events."""
    matching = MessageFilter(account_id, query)
    return timeline.page(matching.ranges(), query, None if matching.is_served_by_ranges else matching.keep)


def endpoint_messages(account_id: int, destination: str, query: DeliveryQuery) -> Page[int]:
    """Returns a page of the ids of an endpoint's deliveries."""
    matching = MessageFilter(account_id, query)
    if matching.is_empty and not query.before and not query.after:
        return _deliveries_by_id(destination, query)
    # Only the events have an index by time, type and label.
    ranges = matching.ranges()
    few = _deliveries_if_few(destination, query.status)
    if few is not None:
        event_ids = matching.keep(log_queries.references_of_deliveries(few).values())
        ranges = [_EVENTS.only(event_ids)]
    delivery_of: dict[int, int] = {}

    def keep(event_ids: list[int]) -> Collection[int]:
        events = event_ids if few is not None or matching.is_served_by_ranges else matching.keep(event_ids)
        found = log_queries.deliveries_of_references(SOURCE, events, destination, statuses.states(query.status))
        with_status = _with_status(list(found.values()), query.status)
        delivery_of.update({event: delivery for event, delivery in found.items() if delivery in with_status})
        return delivery_of.keys() & found.keys()

    page = timeline.page(ranges, query, keep)
    return page.with_rows([delivery_of[event] for event in page.rows])


def endpoint_attempts(account_id: int, destination: str, query: AttemptQuery) -> Page[int]:
    """Returns a page of the ids of an endpoint's attempts."""
    matching = MessageFilter(account_id, query)
    ranges = [log_queries.attempts(destination)]
    if query.status is not None or query.status_code_class is not None:
        ranges = [each for status, each in log_queries.attempts_by_http_status(destination) if query.allows(status)]
    if matching.is_empty:
        return timeline.page(ranges, query)
    few = timeline.ids_if_few(matching.ranges())
    if few is not None:
        deliveries = log_queries.deliveries_of_references(SOURCE, matching.keep(few), destination)
        return _attempts_of(deliveries.values(), query)

    def keep(attempt_ids: list[int]) -> Collection[int]:
        event_of = log_queries.references_of_attempts(attempt_ids)
        events = matching.keep(event_of.values())
        return [attempt for attempt, event in event_of.items() if event in events]

    return timeline.page(ranges, query, keep)


def message_attempts(account_id: int, event_id: int, delivery_ids: Collection[int], query: AttemptQuery) -> Page[int]:
    """Returns a page of the ids of the attempts of these deliveries, which are all of one message."""
    matches = MessageFilter(account_id, query).keep([event_id])
    return _attempts_of(delivery_ids if matches else [], query)


def _deliveries_by_id(destination: str, query: DeliveryQuery) -> Page[int]:
    """Returns a page of the destination's deliveries, filtered only by status."""
    ranges = [log_queries.deliveries(destination)]
    if query.status is None:
        return timeline.page(ranges, query)
    few = _deliveries_if_few(destination, query.status)
    if few is not None:
        ranges = [log_queries.DELIVERIES.only(few)]
    return timeline.page(ranges, query, lambda ids: _with_status(ids, query.status))


def _deliveries_if_few(destination: str, status: Status | None) -> list[int] | None:
    """Returns the ids of the destination's deliveries that may have this status, unless they are many."""
    if status is None:
        return timeline.ids_if_few([log_queries.deliveries(destination)])
    if status == Status.SENDING:
        return log_queries.deliveries_in_flight(destination)
    return timeline.ids_if_few(
        [log_queries.deliveries_in_state(destination, state) for state in statuses.states(status)]
    )


def _attempts_of(delivery_ids: Iterable[int], query: AttemptQuery) -> Page[int]:
    ids = [pk for pk, http_status in log_queries.http_statuses(delivery_ids).items() if query.allows(http_status)]
    return timeline.page([log_queries.ATTEMPTS.only(ids)], query)


def _with_status(delivery_ids: list[int], status: Status | None) -> set[int]:
    if status is None:
        return set(delivery_ids)
    found = log_queries.progress(delivery_ids)
    return {pk for pk, each in found.items() if statuses.of_delivery(each.state, in_flight=each.in_flight) == status}
