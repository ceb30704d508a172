"""Passes a key on from a delivery that has arrived to the next, with one statement.

Settling the one and claiming the other would take over twenty. So the next deliveries of a key are read ahead, and the
one that has arrived is only marked as such until it is settled with others. If its worker dies before that, the mark
keeps it from being sent again after its successor.
"""

from collections import deque
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import takewhile
from typing import NamedTuple

from django.db import OperationalError

from relay.delivery import clock, sql
from relay.delivery.models import Lane
from relay.delivery.queue import claims
from relay.delivery.queue.claims import Claim

_MOST_READ_AHEAD = 128
_MOST_KEYS = 16
"""With more keys than this in a round, the batches are large enough to share their statements."""
_LARGEST_BODY = 16 * 1024


class Handover(NamedTuple):
    arrived: Claim
    http_status: int
    successor: Claim


def read_ahead(heads: Sequence[Claim], ordered: Collection[str], queued_before: datetime) -> dict[int, deque[Claim]]:
    """Returns, for each claimed delivery, the untried ones that follow it under its key. They are not claimed.

    `ordered` names the destinations whose route is ordered. What was queued after `queued_before` is left out, since
    it may need a newer route.
    """
    if not 0 < len(heads) <= _MOST_KEYS:
        return {}
    is_plain = (
        f"token IS NULL AND claims = 0 AND held_since IS NULL AND lane = {Lane.FRESH:d} AND NOT skip_superseded"
        f" AND key_set IS NULL AND size <= {_LARGEST_BODY} AND queued_at < %s"
    )
    selects, params, limit = [], list[object](), _MOST_READ_AHEAD // len(heads)
    for head in heads:
        by_destination = head.destination in ordered
        index, column = ("queue_order", "destination") if by_destination else ("queue_key", "key_digest")
        selects.append(
            f"SELECT {head.delivery:d}, delivery_id, {is_plain} FROM {sql.by_index('relay_queue', index)} WHERE"
            f" {column} = %s AND delivery_id > {head.delivery:d} ORDER BY delivery_id LIMIT {limit}"
        )
        params += [sql.stamp(queued_before), head.destination if by_destination else head.key_digest]
    rows = sorted(sql.select_each(selects, params))
    if not (plain := [pk for _, pk, is_plain_row in rows if is_plain_row]):
        return {}
    loaded = {claim.delivery: claim for claim in claims.load(plain, with_bodies=True) if claim.body is not None}
    following = {head.delivery: [pk for first, pk, _ in rows if first == head.delivery] for head in heads}
    return {
        head: deque(map(loaded.__getitem__, takewhile(loaded.__contains__, ids))) for head, ids in following.items()
    }


def hand_over(handovers: Sequence[Handover], token: int, duration: timedelta) -> bool:
    """Marks deliveries as arrived, and claims their successors under `token`.

    Returns False unless all of that was done. No successor may then be sent, and the caller must release them.
    """
    now = clock.now()
    statuses: Mapping[int, int] = {each.arrived.delivery: each.http_status for each in handovers}
    successors = sql.numbers(each.successor.delivery for each in handovers)
    is_successor = f"delivery_id IN ({successors})"
    is_paused = "EXISTS (SELECT 1 FROM relay_pause p WHERE p.destination IN ('', relay_queue.destination))"
    statement = (
        f"UPDATE {sql.by_key('relay_queue')} SET arrived_with = {sql.by_id('delivery_id', statuses)}, behind = NULL,"
        f" claims = claims + ({is_successor}), due_at = CASE WHEN {is_successor} THEN %s ELSE due_at END,"
        f" token = CASE WHEN {is_successor} THEN {token:d} ELSE token END"
        f" WHERE delivery_id IN ({sql.numbers(statuses)}, {successors}) AND CASE WHEN {is_successor}"
        f" THEN token IS NULL AND claims = 0 AND NOT {is_paused}"
        f" ELSE token IN ({sql.numbers(each.arrived.token for each in handovers)}) END"
    )
    try:
        return sql.execute(statement, [sql.stamp(now + duration)]) == 2 * len(handovers)
    except OperationalError as error:
        if not sql.is_contention(error):
            raise
        return False  # another worker is parking a successor, and locks the two rows in the other order
