"""Judges which channel 2 events are superseded.

An event is superseded when a later row of its table, for the same bot, friend and tag or field, has been delivered
or is on its way, unless that row only adds or subtracts points. The links answer this from an index of ours.
On the host, only rows that wait for intake are read.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from relay.delivery import sql
from relay.delivery.catch_up import ledger
from relay.delivery.integration.channel import number_of
from relay.delivery.models import Delivery, State
from relay.lme import policies
from relay.lme.host.tables import History

# A row beyond this is not seen. That is safe, since it is sent after the event that it would supersede.
_UNSEEN_ROWS_READ = 20_000
_SUBJECTS_PER_QUERY = 100
_KEYS_PER_QUERY = 5000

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
    later.sort(key=lambda change: (change.row, change.delivery or 0))
    newest = {change.subject: change for change in later}
    last_id = table.last_id()
    return {
        change: newer.row
        for change in changes
        if (newer := newest.get(change.subject)) and _supersedes(newer, change, last_id)
    }


def _supersedes(newer: Change, change: Change, last_id: int) -> bool:
    if change.row == UNKNOWN_ROW and newer.delivery == change.delivery:
        return False  # it may be the event's own row
    # Where the host has started its ids again, a high id can belong to an older row.
    is_in_older_delivery = newer.delivery and change.delivery and newer.delivery < change.delivery
    if newer.row > last_id and is_in_older_delivery:
        return False
    return newer.row > change.row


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
    found: list[tuple[int, int, int, int]] = []
    for batch in sql.batches(sorted(subjects), _SUBJECTS_PER_QUERY):
        friends, items = {subject.friend for subject in batch}, {subject.item for subject in batch}
        found += sql.select(
            f"SELECT row_id, friend, overwrites, delivery_id FROM {sql.by_index('relay_link', 'link_overwrites')}"
            f" WHERE friend IN ({sql.numbers(friends)}) AND overwrites IN ({sql.numbers(items)})"
            f" AND source = {table.number} AND row_id > {after:d} AND in_body"
        )
    bot_of: dict[int, int] = {}
    for keys in sql.batches(list({delivery for *_, delivery in found}), _KEYS_PER_QUERY):
        bot_of |= _delivered_or_on_their_way(keys, also_sent)
    return [
        Change(row, Subject(bot_of[delivery], friend, item), delivery)
        for row, friend, item, delivery in found
        if delivery in bot_of
    ]


def _delivered_or_on_their_way(deliveries: Collection[int], also_sent: Collection[int]) -> dict[int, int]:
    """Returns those of the deliveries that have arrived or are on their way, each with its bot.

    A failed one that waits to be caught up is on its way. Its receiver may have applied it and lost the answer. It
    would then drop the replay as a repeat, and an older event that was sent first would stay in force.
    """
    by_state, bot_of = defaultdict(set), {}
    for pk, destination, state in Delivery.objects.filter(pk__in=deliveries).values_list("pk", "destination", "state"):
        by_state[State.PENDING if pk in also_sent else state].add(pk)
        bot_of[pk] = number_of(destination)
    failed = by_state[State.FAILED]
    # The second read finds those that were queued again between the other two.
    moved_on = Delivery.objects.filter(pk__in=failed, state__in=[State.PENDING, State.DELIVERED])
    on_their_way = (
        by_state[State.PENDING]
        | ledger.will_be_tried(policies.catch_up(), failed)
        | set(moved_on.values_list("pk", flat=True))
    )
    return {pk: bot_of[pk] for pk in by_state[State.DELIVERED] | on_their_way}
