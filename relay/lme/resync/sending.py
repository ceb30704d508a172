"""The second half of a resync: queues its requests, a page of subjects at a time.

The engine sends a subject's requests in the order in which they were queued. So a request is right if it holds every
row that intake has queued before it, and none that intake will queue after it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto

from django.db.models import Q

from relay.delivery import sql
from relay.delivery.integration.channel import destination_name
from relay.delivery.models import Lane
from relay.delivery.queue import enqueue
from relay.delivery.queue.enqueue import NewDelivery
from relay.lme import links
from relay.lme.events import payload, subjects
from relay.lme.host.bot_settings import LME
from relay.lme.host.tables import History, Row
from relay.lme.intake import batching, packing
from relay.lme.models import Link, Resync, ResyncRequest, ResyncSubject

_MOST_POINT_CHANGES = 5000
"""In one page, unless its first subject alone has more."""
# Ids commit out of order, so the count may have missed rows that are this far below the last id.
_LATE_COMMIT_IDS = 10_000
_ROWS_PER_READ = 5000

Subject = tuple[int, int]
"""A friend, and a tag or field."""


class Result(Enum):
    QUEUED = auto()
    WAITS_FOR_INTAKE = auto()
    TABLE_DONE = auto()


def queue_next_page(resync: Resync, table: History) -> Result:
    """Queues the next subjects of the table. The caller has a transaction open, and saves the resync."""
    if not (starts := _next_subjects(resync)):
        return Result.TABLE_DONE
    starts, point_changes = _with_point_changes(resync, starts)
    packing.lock_bots(table, [resync.bot])
    _add_rows_taken_since(resync, table, starts, point_changes)
    rows_of = {
        subject: [start, *sorted(row for row in point_changes[subject] if row > start)]
        for subject, start in starts.items()
        if start
    }
    if _any_awaits_intake(table, sorted(row for rows in rows_of.values() for row in rows)):
        return Result.WAITS_FOR_INTAKE
    queued = _queue(resync, table, rows_of)
    resync.unbuildable += len(rows_of) - queued
    resync.subjects_done += len(starts)
    resync.last_subject = max(starts)
    return Result.QUEUED


def _next_subjects(resync: Resync) -> dict[Subject, int]:
    """Returns each subject with its newest row that sets it, or with 0."""
    rest = ResyncSubject.objects.filter(resync_id=resync.pk, source=resync.source).order_by("friend", "item")
    if resync.last_subject:
        friend, item = resync.last_subject
        rest = rest.filter(Q(friend__gt=friend) | Q(item__gt=item), friend__gte=friend)
    page = rest.values_list("friend", "item", "row_id")[: payload.MOST_PER_REQUEST]
    return {(friend, item): row for friend, item, row in page}


def _with_point_changes(
    resync: Resync, starts: dict[Subject, int]
) -> tuple[dict[Subject, int], defaultdict[Subject, set[int]]]:
    """Returns the subjects that fit one page, and each one's changes of points since it was set."""
    changes = _read_point_changes(resync, min(starts), max(starts), f"LIMIT {_MOST_POINT_CHANGES}")
    if len(changes) == _MOST_POINT_CHANGES:
        cut = changes[-1][:2]
        starts = {subject: row for subject, row in starts.items() if subject <= cut}
        changes = [*changes, *_read_point_changes(resync, cut, cut)]
    by_subject = defaultdict[Subject, set[int]](set)
    for friend, item, row in changes:
        by_subject[friend, item].add(row)
    return starts, by_subject


def _read_point_changes(
    resync: Resync, first: Subject, last: Subject, limit: str = ""
) -> Sequence[tuple[int, int, int]]:
    return sql.select(
        "SELECT p.friend, p.item, p.row_id FROM relay_resync_points p"
        " JOIN relay_resync_subject s USING (resync_id, source, friend, item)"
        " WHERE p.resync_id = %s AND p.source = %s AND p.friend BETWEEN %s AND %s"
        " AND (p.friend, p.item) >= (%s, %s) AND (p.friend, p.item) <= (%s, %s)"
        f" AND s.row_id > 0 AND p.row_id > s.row_id ORDER BY p.friend, p.item, p.row_id {limit}",
        [resync.pk, resync.source, first[0], last[0], *first, *last],
    )


def _add_rows_taken_since(
    resync: Resync, table: History, starts: dict[Subject, int], point_changes: Mapping[Subject, set[int]]
) -> None:
    """Adds the rows about these subjects that intake has taken since the count began."""
    taken = Link.objects.filter(
        source=table.number,
        friend__in={friend for friend, _ in starts},
        row_id__gt=resync.last_ids[table.name] - _LATE_COMMIT_IDS,
    )
    # Links have no bot, and those of changes of points have no field.
    columns = f"id, line_user_id, {table.item_column}, action"
    for ids in sql.batches(list(taken.values_list("row_id", flat=True)), _ROWS_PER_READ):
        for row, friend, item, action in table.select_by_id(columns, ids, f"bot_id = {resync.bot:d}"):
            if (friend, item) not in starts:
                continue
            if action in table.relative_codes:
                point_changes[friend, item].add(row)
            else:
                starts[friend, item] = max(row, starts[friend, item])


def _any_awaits_intake(table: History, ids: Sequence[int]) -> bool:
    for batch in sql.batches(ids, _ROWS_PER_READ):
        if links.unlinked(table, [pk for (pk,) in table.select_by_id("id", batch, table.pending)]):
            return True
    return False


def _queue(resync: Resync, table: History, rows_of: Mapping[Subject, Sequence[int]]) -> int:
    """Queues the requests, and notes in each subject its last row and request. Returns for how many it did."""
    subject_of = {row: subject for subject, rows in rows_of.items() for row in rows}
    last: dict[Subject, tuple[int, int]] = {}
    for rows in _valid_rows(resync, table, rows_of, subject_of):
        requests = [batch.rows for batch in batching.share_out(rows, ())]
        deliveries = enqueue.enqueue([_delivery(resync, table, request) for request in requests])
        ResyncRequest.objects.bulk_create(ResyncRequest(delivery_id=pk, resync=resync) for pk in deliveries)
        for delivery, request in zip(deliveries, requests, strict=True):
            last.update({subject_of[row.id]: (row.id, delivery) for row in request})
    sql.insert(
        "relay_resync_subject",
        "resync_id, source, friend, item, row_id, delivery_id",
        [(resync.pk, resync.source, *subject, *queued) for subject, queued in sorted(last.items())],
        sql.or_update(["row_id", "delivery_id"]),
    )
    return len(last)


def _valid_rows(
    resync: Resync, table: History, rows_of: Mapping[Subject, Sequence[int]], subject_of: Mapping[int, Subject]
) -> Iterator[list[Row]]:
    """Yields the rows in id order. It leaves out a subject's changes of points if the row that sets it is not valid."""
    is_set: set[Subject] = set()
    for part in table.read_in_parts(subject_of):
        valid = []
        for row in part:
            subject = subject_of[row.id]
            is_same_row = row.bot == resync.bot and row.key == subjects.key(table.number, *subject)
            if is_same_row and not row.problem and (subject in is_set or row.id == rows_of[subject][0]):
                is_set.add(subject)
                valid.append(row)
        yield valid


def _delivery(resync: Resync, table: History, rows: Sequence[Row]) -> NewDelivery:
    """It has no links and no write-back, so it changes no flag or counter and gets no error row."""
    return NewDelivery(
        destination_name(LME.name, resync.bot),
        table.name,
        rows[0].id,
        table.event_type,
        payload.body([row.content for row in rows]),
        len(rows),
        lane=Lane.BACKGROUND.value,
        key_set=subjects.key_set(table.number, (row.key for row in rows)),
    )
