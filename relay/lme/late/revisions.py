"""Takes the superseded events out of stored channel 2 requests."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from relay.delivery import sql
from relay.delivery.catch_up import ledger
from relay.delivery.integration.channel import Revision, number_of
from relay.delivery.models import Delivery
from relay.delivery.records import bodies
from relay.lme.events import payload
from relay.lme.host.tables import History
from relay.lme.late import superseded
from relay.lme.late.superseded import Change, Subject
from relay.lme.models import Link
from relay.lme.writeback.flags import Flag

_BODY_BYTES_PER_STEP = 2 * 1024 * 1024


class _Judgement(NamedTuple):
    """Which events of one delivery are still to be sent."""

    delivery: Delivery
    kept: list[payload.Event]
    left_out: int
    superseded_by: dict[int, int]
    """For each row that is left out, the row that supersedes it."""


def revise(tables: Mapping[str, History], deliveries: Sequence[Delivery]) -> dict[int, Revision | None]:
    """Returns what is left of each delivery that changes, and notes in its links which rows are left out."""
    revisions, left_out = {}, {}
    for judgement in _judge(tables, deliveries, also_sent=()):
        if judgement.left_out:
            pk, kept = judgement.delivery.pk, judgement.kept
            revisions[pk] = Revision(payload.body([event.content for event in kept]), len(kept)) if kept else None
            left_out[pk] = judgement.left_out
            # With nothing left, the stored body stays as it is.
            _mark(tables[judgement.delivery.source], judgement.superseded_by, in_body=not kept)
    ledger.count_left_out(left_out)
    return revisions


def count(tables: Mapping[str, History], deliveries: Collection[int]) -> int:
    """Returns how many events would be left out if all these deliveries were replayed now."""
    together, total = set(deliveries), 0
    for batch in sql.batches(sorted(together), 1000):
        found = list(Delivery.objects.filter(pk__in=batch, source__in=tables))
        total += sum(judgement.left_out for judgement in _judge(tables, found, together))
    return total


def changes_in(table: History, delivery: Delivery) -> list[Change]:
    """Returns the rows that a request carries, leaving out any whose link is gone."""
    pairs = _contents(table, [delivery]).get(delivery, [])
    return [change for change, _ in pairs if change.row != superseded.UNKNOWN_ROW]


def note_later_skipped_rows(table: History, superseded_by: Mapping[int, int]) -> None:
    """Has replays leave out these rows, each given with the later skipped row that supersedes it."""
    for rows in sql.batches(list(superseded_by), payload.MOST_PER_REQUEST):
        _mark(table, {row: superseded_by[row] for row in rows}, in_body=True)


def _judge(
    tables: Mapping[str, History], deliveries: Sequence[Delivery], also_sent: Collection[int]
) -> Iterator[_Judgement]:
    by_source = defaultdict(list)
    for delivery in deliveries:
        by_source[delivery.source].append(delivery)
    sizes = bodies.sizes([delivery.pk for delivery in deliveries])
    for source, group in by_source.items():
        for batch in sql.batches_by_size(group, lambda delivery: sizes.get(delivery.pk, 0), _BODY_BYTES_PER_STEP):
            yield from _judge_batch(tables[source], batch, also_sent)


def _judge_batch(table: History, deliveries: Sequence[Delivery], also_sent: Collection[int]) -> Iterator[_Judgement]:
    contents = _contents(table, deliveries)
    changes = [change for pairs in contents.values() for change, _ in pairs]
    newer = _noted_as_skipped_later(table, deliveries, changes) | superseded.find(table, changes, also_sent=also_sent)
    for delivery, pairs in contents.items():
        kept = [event for change, event in pairs if change not in newer]
        linked = [change for change, _ in pairs if delivery.write_back and change.row != superseded.UNKNOWN_ROW]
        superseded_by = {change.row: newer[change] for change in linked if change in newer}
        yield _Judgement(delivery, kept, len(pairs) - len(kept), superseded_by)


def _noted_as_skipped_later(
    table: History, deliveries: Sequence[Delivery], changes: Sequence[Change]
) -> dict[Change, int]:
    """Returns the changes that `note_later_skipped_rows` has marked, for as long as the later row stays skipped."""
    marked = Link.objects.filter(delivery__in=deliveries, in_body=True, superseded_by__isnull=False)
    later = {(pk, row): by for pk, row, by in marked.values_list("delivery", "row_id", "superseded_by") if by}
    skipped = superseded.with_flag(table, later.values(), Flag.SKIPPED)
    found = {change: later.get((change.delivery or 0, change.row), 0) for change in changes}
    return {change: row for change, row in found.items() if row in skipped}


def _contents(table: History, deliveries: Sequence[Delivery]) -> dict[Delivery, list[tuple[Change, payload.Event]]]:
    """Returns the events of each delivery that has a body, each with its row."""
    keys = [delivery.pk for delivery in deliveries]
    stored, rows_of = bodies.read(keys), defaultdict(list)
    for pk, row in Link.objects.filter(delivery__in=keys, in_body=True).values_list("delivery", "row_id"):
        rows_of[pk].append(row)
    contents = {}
    for delivery in (each for each in deliveries if each.pk in stored):
        events = payload.parse(stored[delivery.pk])
        if delivery.write_back:
            changes = _linked_changes(delivery, events, sorted(rows_of[delivery.pk]))
        else:
            changes = _resync_changes(table, delivery, events)
        contents[delivery] = list(zip(changes, events, strict=True))
    return contents


def _linked_changes(delivery: Delivery, events: Sequence[payload.Event], rows: Sequence[int]) -> list[Change]:
    """Pairs a body's events with their rows. Both are in id order."""
    if len(rows) != len(events):
        # The host has reused some of the ids, and their links are gone. Whatever is linked now is newer.
        rows = [superseded.UNKNOWN_ROW] * len(events)
    return [
        Change(row, _subject(delivery, event), delivery.pk, event.is_relative)
        for row, event in zip(rows, events, strict=True)
    ]


def _resync_changes(table: History, delivery: Delivery, events: Sequence[payload.Event]) -> list[Change]:
    """A resync's events about one subject stand or fall together, so each counts as the last of their rows."""
    subjects = [_subject(delivery, event) for event in events]
    own_or_later = [
        each for each in superseded.resync_rows(table, set(subjects)) if (each.delivery or 0) >= delivery.pk
    ]
    last_rows = {each.subject: each.row for each in sorted(own_or_later, key=attrgetter("delivery"), reverse=True)}
    return [Change(last_rows.get(subject, superseded.UNKNOWN_ROW), subject, delivery.pk) for subject in subjects]


def _subject(delivery: Delivery, event: payload.Event) -> Subject:
    return Subject(number_of(delivery.destination), event.friend, event.item)


def _mark(table: History, superseded_by: Mapping[int, int], *, in_body: bool) -> None:
    """Notes in each row's link which row supersedes it."""
    if superseded_by:
        sql.execute(
            f"UPDATE relay_link SET superseded_by = {sql.by_id('row_id', superseded_by)}, in_body = %s"
            f" WHERE source = {table.number} AND row_id IN ({sql.numbers(superseded_by)})",
            [in_body],
        )
