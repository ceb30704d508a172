"""Finds the host's error rows. Their table has one index, which starts with the bot, and we cannot add another."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Q

from relay import languages
from relay.delivery.causes import Cause
from relay.delivery.integration.channel import channel_of, destination_name, number_of
from relay.delivery.models import Delivery
from relay.lme.error_log import explanations
from relay.lme.host import wall_clock
from relay.lme.host.bot_settings import LINE, LME
from relay.lme.host.tables import Tags
from relay.lme.models import CallbackEvent, ErrorRow, FriendInfoHistory, TagHistory
from relay.operations.delivery_search import deliveries_of_row
from relay.operations.paging import EPOCH, Position, Search, non_empty

WINDOW = 10_000
"""The most rows that one search looks at, where the index cannot narrow it."""
CHANNELS = {columns.number: columns.name for columns in (LINE, LME)}

_NUMBERS = {name: number for number, name in CHANNELS.items()}
_EXPORT_BATCH = 1000


class Explained(NamedTuple):
    """An error row, with what the pages and the CSV file add to it."""

    error: ErrorRow
    channel: str
    source: str
    meaning: str
    delivery: Delivery | None


@dataclass(frozen=True)
class ErrorQuery:
    bot: int | None = None
    row: int | None = None
    channel: int | None = None
    code: str = ""
    since: datetime | None = None
    until: datetime | None = None

    def search(self) -> Search:
        first, last = wall_clock.between(self.since, self.until)
        times = non_empty(occurred_at__gte=first, occurred_at__lte=last)
        unindexed = non_empty(error_code=self.code) & self._about_row()
        if self.bot is None:
            return Search([ErrorRow.objects.all()], "pk", unindexed & times & non_empty(channel=self.channel), WINDOW)
        rows = ErrorRow.objects.filter(times, bot_id=self.bot, occurred_at__gt=EPOCH)
        channels = [self.channel] if self.channel else CHANNELS
        return Search([rows.filter(channel=number) for number in channels], "occurred_at", unindexed, WINDOW)

    def export(self) -> Iterator[list[Explained]]:
        """Yields all matching rows in English, in batches. Each is one bounded query, so the host is never held up."""
        search = self.search()
        before: Position | None = None
        while True:
            page = search.page(before, _EXPORT_BATCH)
            with languages.english():
                batch = load(page.ids)
            yield batch
            if not (before := page.next):
                return

    def _about_row(self) -> Q:
        """Matches the errors about a source row. An error row names only the first row of its request."""
        if self.row is None:
            return Q()
        about = Q(queue_id=self.row)
        batches = Delivery.objects.filter(pk__in=deliveries_of_row(self.row))
        for name, first, kind in batches.values_list("destination", "reference", "event_type"):
            if channel := _NUMBERS.get(channel_of(name)):
                about |= Q(bot_id=number_of(name), channel=channel, queue_id=first, event_type=kind)
        return about


def load(ids: Sequence[int]) -> list[Explained]:
    """Returns the rows in the order of `ids`."""
    found = ErrorRow.objects.in_bulk(ids)
    deliveries = _deliveries_of(found.values())
    return [_explain(found[pk], deliveries.get(pk)) for pk in ids if pk in found]


def _explain(error: ErrorRow, delivery: Delivery | None) -> Explained:
    meaning = explanations.of_error(error.error_code, error.http_status)
    return Explained(error, CHANNELS.get(error.channel, str(error.channel)), _source_of(error), meaning, delivery)


def _source_of(error: ErrorRow) -> str:
    """Returns the name of the table that the error's `queue_id` refers to."""
    history = TagHistory if error.event_type == Tags.event_type else FriendInfoHistory
    return (CallbackEvent if error.channel == LINE.number else history)._meta.db_table


def _deliveries_of(errors: Collection[ErrorRow]) -> dict[int, Delivery]:
    """Returns each error row's delivery, by the row's id. One that retention has removed is missing."""
    candidates = Delivery.objects.filter(
        source__in={_source_of(error) for error in errors},
        reference__in={error.queue_id for error in errors},
        write_back=True,
    )
    by_first_row: dict[tuple[str, int | None, str], list[Delivery]] = {}
    for delivery in sorted(candidates, key=lambda delivery: delivery.pk):
        by_first_row.setdefault((delivery.source, delivery.reference, delivery.destination), []).append(delivery)
    found: dict[int, Delivery] = {}
    for error in errors:
        destination = destination_name(CHANNELS.get(error.channel, ""), error.bot_id)
        for delivery in by_first_row.get((_source_of(error), error.queue_id, destination), ()):
            # A source row's id can be used again, by a delivery that came after the error.
            if delivery.cause == Cause.LOST:  # it was recorded again after the error
                found.setdefault(error.pk, delivery)
            # If the error's time came twice, this takes the second.
            if error.occurred_at and delivery.created_at - error.occurred_at.replace(fold=1) < timedelta(seconds=1):
                found[error.pk] = delivery
    return found
