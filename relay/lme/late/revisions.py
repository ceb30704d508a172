"""Takes the superseded events out of stored channel 2 requests."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from relay.delivery import sql
from relay.delivery.catch_up import ledger
from relay.delivery.integration.channel import Revision, number_of
from relay.delivery.models import Delivery
from relay.delivery.queue import bodies
from relay.lme.events import payload
from relay.lme.host.tables import History
from relay.lme.late import superseded
from relay.lme.late.superseded import Change, Subject
from relay.lme.models import Link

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
    keys = [delivery.pk for delivery in deliveries]
    stored = bodies.read(keys)
    rows_of = defaultdict(list)
    for pk, row in Link.objects.filter(delivery__in=keys, in_body=True).values_list("delivery", "row_id"):
        rows_of[pk].append(row)
    contents = {
        delivery: _with_rows(delivery, payload.parse(stored[delivery.pk]), sorted(rows_of[delivery.pk]))
        for delivery in deliveries
        if delivery.pk in stored
    }
    changes = [change for pairs in contents.values() for change, _ in pairs]
    newer = superseded.find(table, changes, also_sent=also_sent)
    for delivery, pairs in contents.items():
        kept = [event for change, event in pairs if change not in newer]
        linked = set(rows_of[delivery.pk])
        superseded_by = {change.row: newer[change] for change, _ in pairs if change in newer and change.row in linked}
        yield _Judgement(delivery, kept, len(pairs) - len(kept), superseded_by)


def _with_rows(
    delivery: Delivery, events: Sequence[payload.Event], rows: Sequence[int]
) -> list[tuple[Change, payload.Event]]:
    """Pairs a body's events with their rows. Both are in id order."""
    if len(rows) != len(events):
        # The host has reused some of the ids, and their links are gone. Whatever is linked now is newer.
        rows = [superseded.UNKNOWN_ROW] * len(events)
    bot = number_of(delivery.destination)
    return [
        (Change(row, Subject(bot, event.friend, event.item), delivery.pk), event)
        for row, event in zip(rows, events, strict=True)
    ]


def _mark(table: History, superseded_by: Mapping[int, int], *, in_body: bool) -> None:
    """Notes in each row's link which row supersedes it."""
    if superseded_by:
        cases = " ".join(f"WHEN {row:d} THEN {newer:d}" for row, newer in superseded_by.items())
        sql.execute(
            f"UPDATE relay_link SET superseded_by = CASE row_id {cases} END, in_body = %s"
            f" WHERE source = {table.number} AND row_id IN ({sql.numbers(superseded_by)})",
            [in_body],
        )
