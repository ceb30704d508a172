"""Turns source rows into deliveries, with as few requests as will hold them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from relay.delivery import sql
from relay.delivery.causes import Cause
from relay.delivery.integration.channel import destination_name
from relay.delivery.queue import bodies, enqueue
from relay.delivery.queue.enqueue import NewDelivery
from relay.lme import links
from relay.lme.events import payload
from relay.lme.host.tables import Row, SourceTable


class Packed(NamedTuple):
    """Rows that a delivery carries."""

    delivery: int
    rows: Sequence[Row]


class Packer:
    def __init__(self, channel: str, table: SourceTable, lane: int) -> None:
        self._channel, self._table, self._lane = channel, table, int(lane)
        self._packs_rows = table.rows_per_request > 1

    def body(self, rows: Sequence[Row]) -> bytes:
        return payload.body([row.content for row in rows]) if self._packs_rows else rows[0].content

    @sql.transaction
    def store(self, rows: Sequence[Row], more_to_come: Collection[int] = ()) -> set[int]:
        """Returns the ids that it stored. A bot with more to come keeps back the rows that would not fill a request."""
        batches: list[Sequence[Row]] = []
        by_bot = defaultdict[int, list[Row]](list)
        for row in rows:
            if row.problem or not self._packs_rows:
                batches.append([row])
            else:
                by_bot[row.bot].append(row)
        topped_up = self._top_up(by_bot) if by_bot else {}
        for bot, own in by_bot.items():
            rest = own[len(topped_up[bot].rows) :] if bot in topped_up else own
            batches += self._split(rest, only_full=bot in more_to_come)
        ids = enqueue.enqueue([self._delivery(batch) for batch in batches])
        packed = [*topped_up.values(), *map(Packed, ids, batches)]
        links.add(self._table, packed)
        return {row.id for each in packed for row in each.rows}

    def _split(self, rows: Sequence[Row], *, only_full: bool) -> list[Sequence[Row]]:
        batches = []
        while rows:
            batch = self._fitting(rows, items=0, size=payload.EMPTY_SIZE)
            rows = rows[len(batch) :]
            is_full = bool(rows) or len(batch) == self._table.rows_per_request
            if is_full or not only_full:
                batches.append(batch)
        return batches

    def _fitting(self, rows: Sequence[Row], items: int, size: int) -> Sequence[Row]:
        """Returns the first rows that fit a request which holds `items` events in `size` bytes."""
        rows, limit = rows[: self._table.rows_per_request - items], payload.largest_body()
        for count, row in enumerate(rows):
            size += len(row.content) + (1 if items + count else 0)  # a comma stands between events
            if size > limit:
                return rows[:count]
        return rows

    def _top_up(self, by_bot: Mapping[int, Sequence[Row]]) -> dict[int, Packed]:
        """Adds each bot's first rows to its newest delivery, if that has never been claimed."""
        bots = {destination_name(self._channel, bot): bot for bot in by_bot}
        batches = enqueue.lock_open_batches(self._table.name, bots.keys(), self._lane, self._table.rows_per_request)
        last_rows = links.last_rows([batch.delivery for batch in batches.values()])
        topped_up = {}
        for destination, (delivery, items, size) in batches.items():
            rows = self._fitting(by_bot[bots[destination]], items, size)
            # The size is 0 if version 1.0 queued the delivery after the upgrade.
            if rows and size and last_rows.get(delivery, rows[0].id) < rows[0].id:
                body = payload.extended(bodies.read([delivery])[delivery], [row.content for row in rows])
                enqueue.extend(delivery, body, len(rows))
                topped_up[bots[destination]] = Packed(delivery, rows)
        return topped_up

    def _delivery(self, rows: Sequence[Row]) -> NewDelivery:
        first = rows[0]
        return NewDelivery(
            destination_name(self._channel, first.bot),
            self._table.name,
            first.id,
            first.event_type,
            None if first.problem else self.body(rows),
            len(rows),
            self._lane,
            write_back=True,
            cause=Cause.UNBUILDABLE if first.problem else "",
            detail=first.problem,
        )
