"""Shares one bot's channel 2 rows out among requests.

Rows go together only if they wait for the same request, or for none. So no event waits for another friend's.
A row counts as waiting if any event of its friend is queued. By subject, a busy bot would get four times the requests.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from django.conf import settings

from relay.delivery.queue.batches import QueuedBatch
from relay.lme.events import payload, subjects
from relay.lme.host.tables import Row


@dataclass(eq=False, slots=True)
class Batch:
    """A request that is queued already, or is about to be."""

    queued: QueuedBatch | None = None
    rows: list[Row] = field(default_factory=list)
    """The rows that it gains."""
    items: int = 0
    size: int = payload.EMPTY_SIZE - 1
    """Each event adds its length and a comma, and the first needs no comma."""
    is_open: bool = True
    """False once it is full, or if a request may have carried it."""


def share_out(rows: Sequence[Row], queued: Sequence[QueuedBatch]) -> list[Batch]:
    """Returns the batches that gain rows, in the order in which to queue them. Both arguments are oldest first."""
    last_with_friend: dict[int, Batch] = {}
    open_behind: dict[Batch | None, Batch] = {}  # the batch for rows that wait for this one, or for none
    batches: list[Batch] = []
    one_line = settings.RELAY_LME_ORDERED
    position: dict[Batch | None, int] = {None: -1}
    for each in queued:
        batch = Batch(each, items=each.items or 0, size=each.size, is_open=each.items is not None)
        friends = {0} if one_line else set(map(subjects.friend_of, each.key_set))
        if batch.is_open:
            ahead = max(set(map(last_with_friend.get, friends)), key=position.__getitem__)
            open_behind[ahead] = batch
        last_with_friend.update(dict.fromkeys(friends, batch))
        position[batch] = len(batches)
        batches.append(batch)

    largest = payload.largest_body()
    for row in rows:
        friend, size = 0 if one_line else subjects.friend_of(row.key), len(row.content) + 1
        ahead = last_with_friend.get(friend)
        if ahead and _has_room(ahead, size, largest):
            batch = ahead
        elif (behind := open_behind.get(ahead)) and _has_room(behind, size, largest):
            batch = behind
        else:
            batch = open_behind[ahead] = Batch()
            batches.append(batch)
        batch.rows.append(row)
        batch.items += 1
        batch.size += size
        batch.is_open = batch.items < payload.MOST_PER_REQUEST
        last_with_friend[friend] = batch
    return [batch for batch in batches if batch.rows]


def _has_room(batch: Batch, size: int, largest: int) -> bool:
    """Returns whether an event of this size fits. A batch that it does not fit is full from now on."""
    if batch.size + size > largest:
        batch.is_open = False
    return batch.is_open
