"""Judges which channel 2 events are superseded.

An event is superseded when a later row of its table, for the same bot, friend and tag or field, has been delivered
or is on its way, unless that row only adds or subtracts points. The links answer this from an index of ours, and
the subjects of resyncs do so for what those have sent.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from relay.delivery import sql
from relay.delivery.catch_up import ledger
from relay.delivery.integration.channel import number_of
from relay.delivery.models import Delivery, State
from relay.delivery.replays import replay_jobs
from relay.lme import policies
from relay.lme.host import history_scan
from relay.lme.host.tables import History
from relay.lme.models import Resync, ResyncSubject
from relay.lme.writeback.flags import Flag

# A row beyond this is not seen. That is safe, since it is sent after the event that it would supersede.
_UNSEEN_ROWS_READ = 20_000
_SUBJECTS_PER_QUERY = 100
_KEYS_PER_QUERY = 5000
_GOOD_STATES = (State.PENDING, State.DELIVERED)

UNKNOWN_ROW = 0
"""Stands for the row of an event whose link is gone."""


class Subject(NamedTuple):
    """What an event is about. Only an event with the same subject can supersede it."""

    bot: int
    friend: int
    item: int
    """The id of the tag or field."""


class Change(NamedTuple):
    """A source row, as far as the judgement needs it."""

    row: int
    subject: Subject
    delivery: int | None = None
    is_relative: bool = False
    """Whether it adds or subtracts points, so that it must not arrive twice."""


def find(table: History, changes: Sequence[Change], *, also_sent: Collection[int] = ()) -> dict[Change, int]:
    """Returns each superseded change with the id of the newest row that supersedes it.

    The deliveries in `also_sent` count as on their way.
    """
    if not changes:
        return {}
    after = min(change.row for change in changes)
    subjects = {change.subject for change in changes}
    # The host is read first: a row that intake takes between the two reads then shows in the links.
    later = [*_unseen(table, subjects, after), *_linked(table, subjects, after, also_sent)]
    later += _resynced(table, subjects, also_sent)
    later.sort(key=lambda change: (change.row, change.delivery or 0))
    newest = {change.subject: change for change in later}
    last_id = table.last_id()
    return {
        change: newer.row
        for change in changes
        if (newer := newest.get(change.subject)) and _supersedes(newer, change, last_id)
    }


def later_skipped(table: History, changes: Collection[Change]) -> dict[Change, int]:
    """Returns those of one bot's changes that a later skipped row supersedes, each with the newest such row.

    Skipped rows have no links, so this reads the host's table from the oldest change to its end.
    """
    if not changes:
        return {}
    newest = dict.fromkeys((change.subject for change in changes), 0)
    bot, after, last_id = next(iter(newest)).bot, min(change.row for change in changes), table.last_id()
    while part := history_scan.next_part(table, bot, after, last_id):
        for friend, item, row in part.newest_of_each_subject(f"`{table.flag}` = {Flag.SKIPPED}"):
            if Subject(bot, friend, item) in newest:
                newest[Subject(bot, friend, item)] = row
        after = part.last
    return {change: newest[change.subject] for change in changes if newest[change.subject] > change.row}


def with_flag(table: History, rows: Collection[int], flag: Flag) -> set[int]:
    batches = sql.batches(sorted(rows), _KEYS_PER_QUERY)
    return {pk for batch in batches for (pk,) in table.select_by_id("id", batch, f"`{table.flag}` = {flag}")}


def resync_rows(table: History, subjects: Collection[Subject]) -> Iterator[Change]:
    """Yields the last row that each resync has queued for each of these subjects."""
    bots = dict(Resync.objects.filter(bot__in={each.bot for each in subjects}, confirmed=True).values_list("pk", "bot"))
    queued = ResyncSubject.objects.filter(resync_id__in=bots, source=table.number, delivery_id__isnull=False)
    for batch in sql.batches(sorted(subjects) if bots else [], _SUBJECTS_PER_QUERY):
        found = queued.filter(friend__in={each.friend for each in batch}, item__in={each.item for each in batch})
        for each in found:
            yield Change(each.row_id, Subject(bots[each.resync_id], each.friend, each.item), each.delivery_id)


def _supersedes(newer: Change, change: Change, last_id: int) -> bool:
    if change.row == UNKNOWN_ROW and newer.delivery == change.delivery:
        return False  # it may be the event's own row
    # Where the host has started its ids again, a high id can belong to an older row.
    is_in_older_delivery = newer.delivery and change.delivery and newer.delivery < change.delivery
    if newer.row > last_id and is_in_older_delivery:
        return False
    # Only a resync brings the same row under another delivery.
    return newer.row > change.row or (newer.row == change.row and change.is_relative)


def _unseen(table: History, subjects: Collection[Subject], after: int) -> Iterator[Change]:
    """Yields the rows about these friends that intake will take next."""
    pending = f"SELECT id, bot_id, line_user_id FROM {table.name} WHERE {table.pending} AND id > {after:d}"
    bots, friends = {subject.bot for subject in subjects}, {subject.friend for subject in subjects}
    found = sql.select(
        f"SELECT id FROM ({pending} ORDER BY id LIMIT {_UNSEEN_ROWS_READ}) r"
        f" WHERE bot_id IN ({sql.numbers(bots)}) AND line_user_id IN ({sql.numbers(friends)})",
        using=table.using,
    )
    for rows in table.read_in_parts([pk for (pk,) in found]):
        for row in rows:
            if row.friend is not None and row.overwrites is not None:
                yield Change(row.id, Subject(row.bot, row.friend, row.overwrites))


def _linked(table: History, subjects: Collection[Subject], after: int, also_sent: Collection[int]) -> list[Change]:
    """Returns the rows about these subjects that have been delivered or are on their way."""
    found: list[tuple[int, int, int, int, bool]] = []
    for batch in sql.batches(sorted(subjects), _SUBJECTS_PER_QUERY):
        friends, items = {subject.friend for subject in batch}, {subject.item for subject in batch}
        found += sql.select(
            "SELECT row_id, friend, overwrites, delivery_id, in_body"
            f" FROM {sql.by_index('relay_link', 'link_overwrites')}"
            f" WHERE friend IN ({sql.numbers(friends)}) AND overwrites IN ({sql.numbers(items)})"
            f" AND source = {table.number} AND row_id > {after:d}"
        )
    # A row that had arrived keeps its flag when a replay takes it out of the body.
    had_arrived = with_flag(table, [row for row, *_, in_body in found if not in_body], Flag.DELIVERED)
    bot_of = _delivered_or_on_their_way({delivery for *_, delivery, _ in found}, also_sent)
    return [
        Change(row, Subject(bot_of[delivery], friend, item), delivery)
        for row, friend, item, delivery, in_body in found
        if delivery in bot_of and (in_body or row in had_arrived)
    ]


def _resynced(table: History, subjects: Collection[Subject], also_sent: Collection[int]) -> list[Change]:
    """Returns the rows about these subjects that a resync has delivered or has on their way."""
    found = list(resync_rows(table, subjects))
    counting = _delivered_or_on_their_way({change.delivery for change in found if change.delivery}, also_sent)
    return [change for change in found if change.delivery in counting]


def _delivered_or_on_their_way(deliveries: Collection[int], also_sent: Collection[int]) -> dict[int, int]:
    """Returns those of the deliveries that have arrived or are on their way, each with its bot.

    A failed one that waits to be replayed is on its way. Its receiver may have applied it and lost the answer. It
    would then drop the replay as a repeat, and an older event that was sent first would stay in force.
    """
    bot_of, counting = {}, set(also_sent)
    for batch in sql.batches(list(deliveries), _KEYS_PER_QUERY):
        ended = set[int]()
        for pk, name, state in Delivery.objects.filter(pk__in=batch).values_list("pk", "destination", "state"):
            bot_of[pk] = number_of(name)
            (counting if state in _GOOD_STATES else ended).add(pk)
        if ended:
            counting |= ledger.will_be_tried(policies.catch_up(), ended) | replay_jobs.yet_to_queue(ended)
            # The second read finds those that were queued again between the others.
            counting.update(Delivery.objects.filter(pk__in=ended, state__in=_GOOD_STATES).values_list("pk", flat=True))
    return {pk: bot for pk, bot in bot_of.items() if pk in counting}
