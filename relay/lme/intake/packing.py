"""Turns source rows into deliveries, with as few requests as will hold them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from django.db import IntegrityError

from relay.delivery import clock, sql
from relay.delivery.causes import Cause
from relay.delivery.integration.channel import destination_name
from relay.delivery.models import Delivery, State
from relay.delivery.queue import batches, enqueue
from relay.delivery.queue.enqueue import NewDelivery
from relay.delivery.records import bodies
from relay.lme import links
from relay.lme.events import payload, subjects
from relay.lme.host import delivery_ids
from relay.lme.host.tables import Row, SourceTable
from relay.lme.intake import batching
from relay.lme.intake.batching import Batch


class Packer:
    def __init__(self, channel: str, table: SourceTable) -> None:
        self._channel, self._table = channel, table
        self._packs_rows = table.rows_per_request > 1

    def body(self, rows: Sequence[Row]) -> bytes:
        return payload.body([row.content for row in rows]) if self._packs_rows else rows[0].content

    def store(self, rows: Sequence[Row], more_to_come: Collection[int] = (), *, late: bool = False) -> set[int]:
        """Returns the ids that it stored. A bot with more to come keeps back the rows that would not fill a request.

        A row is late if a newer one of its bot was taken in before it, or if `late` says so. Before each attempt, the
        superseded events are taken out of a request of late rows.
        """
        try:
            return self._store(rows, more_to_come, late, ids_in_use=())
        except IntegrityError:
            # The host can change a row and change it back. Its first delivery then has the id that it would get.
            ids_in_use = set() if self._packs_rows else _ids_in_use(rows)
            if not ids_in_use:
                raise
            return self._store(rows, more_to_come, late, ids_in_use)

    @sql.transaction
    def store_as_lost(self, rows: Sequence[Row]) -> None:
        """Records rows as failed, with the bodies that a replay will send."""
        requests = [[row] for row in rows if row.problem or not self._packs_rows]
        for own in _by_bot(row for row in rows if self._packs_rows and not row.problem).values():
            requests += [batch.rows for batch in batching.share_out(own, ())]
        ids_in_use = () if self._packs_rows else _ids_in_use(rows)
        deliveries = [self._delivery(own, True, ids_in_use) for own in requests]
        ids = enqueue.enqueue([new._replace(cause=new.cause or Cause.LOST) for new in deliveries])
        links.add(self._table, zip(ids, requests, strict=True))

    @sql.transaction
    def store_as_delivered(self, rows: Sequence[Row], detail: str) -> None:
        """Records rows that have arrived, so that they supersede older ones. It stores no bodies."""
        now = clock.now()
        for bot, own in _by_bot(rows).items():
            delivery = Delivery.objects.create(
                uuid=enqueue.new_uuids(1, now)[0],
                destination=destination_name(self._channel, bot),
                source=self._table.name,
                reference=own[0].id,
                event_type=own[0].event_type,
                items=len(own),
                state=State.DELIVERED,
                detail=detail,
                created_at=now,
                finished_at=now,
            )
            links.add(self._table, [(delivery.pk, own)])

    @sql.transaction
    def _store(
        self, rows: Sequence[Row], more_to_come: Collection[int], late: bool, ids_in_use: Collection[str]
    ) -> set[int]:
        alone = [[row] for row in rows if row.problem or not self._packs_rows]
        by_bot = _by_bot(row for row in rows if not row.problem) if self._packs_rows else {}
        late_batches, timely_batches = self._share_out(by_bot, more_to_come, late) if by_bot else ([], [])

        extended = {batch.queued.delivery: batch for batch in timely_batches if batch.queued}
        self._extend(extended)
        new = [(batch.rows, True) for batch in late_batches]
        new += [(own, late) for own in alone] + [(batch.rows, False) for batch in timely_batches if not batch.queued]
        ids = enqueue.enqueue([self._delivery(own, is_late, ids_in_use) for own, is_late in new])
        packed = {pk: batch.rows for pk, batch in extended.items()}
        packed.update(zip(ids, (own for own, _ in new), strict=True))
        links.add(self._table, packed.items())
        return {row.id for own in packed.values() for row in own}

    def _share_out(
        self, by_bot: Mapping[int, Sequence[Row]], more_to_come: Collection[int], all_late: bool
    ) -> tuple[list[Batch], list[Batch]]:
        """Returns the batches of late rows, and those of the other rows."""
        newest_taken = self._lock_newest_taken(by_bot)
        names = {bot: destination_name(self._channel, bot) for bot in by_bot}
        queued = batches.newest(self._table.name, names.values(), self._table.rows_per_request)
        late, timely = [], []
        for bot, rows in by_bot.items():
            late_count = len(rows) if all_late else sum(row.id <= newest_taken[bot] for row in rows)
            late += batching.share_out(rows[:late_count], ())
            # Added to a queued request, a row would go before the late rows, whose requests are new.
            own = batching.share_out(rows[late_count:], () if late_count else queued[names[bot]])
            own = _without_unfilled_end(own) if bot in more_to_come else own
            timely += own
            last_ids = [row.id for row in rows[:late_count]] + [batch.rows[-1].id for batch in own]
            newest_taken[bot] = max([newest_taken[bot], *last_ids])
        self._save_newest_taken(newest_taken)
        return late, timely

    def _lock_newest_taken(self, by_bot: Mapping[int, Sequence[Row]]) -> dict[int, int]:
        """Returns the id of each bot's newest row that was taken in. Other workers cannot pack for these bots now."""
        number, bots = self._table.number, sorted(by_bot)
        lock_bots(self._table, bots)
        statement = f"SELECT bot, row_id FROM relay_newest_taken WHERE source = %s AND bot IN ({sql.numbers(bots)})"
        newest = dict(sql.select(statement, [number]))
        if any(by_bot[bot][0].id <= row for bot, row in newest.items()):
            last_id = self._table.last_id()
            # The host may have started its ids again.
            return {bot: row if row <= last_id else 0 for bot, row in newest.items()}
        return newest

    def _save_newest_taken(self, newest: Mapping[int, int]) -> None:
        rows = [(self._table.number, bot, row) for bot, row in newest.items()]
        sql.insert("relay_newest_taken", "source, bot, row_id", rows, sql.or_update(["row_id"]))

    def _extend(self, extended: Mapping[int, Batch]) -> None:
        stored = bodies.read(extended) if extended else {}
        extensions = []
        for delivery, batch in extended.items():
            assert batch.queued
            body = payload.extended(stored[delivery], [row.content for row in batch.rows])
            key_set = self._key_set(batch.rows).union(batch.queued.key_set)
            extensions.append(batches.Extension(delivery, body, batch.items, key_set))
        batches.extend(extensions)

    def _key_set(self, rows: Sequence[Row]) -> set[int]:
        return subjects.key_set(self._table.number, (row.key for row in rows))

    def _delivery(self, rows: Sequence[Row], is_late: bool, ids_in_use: Collection[str]) -> NewDelivery:
        first = rows[0]
        is_packed = self._packs_rows and not first.problem
        return NewDelivery(
            destination_name(self._channel, first.bot),
            self._table.name,
            first.id,
            first.event_type,
            None if first.problem else self.body(rows),
            len(rows),
            write_back=True,
            cause=Cause.UNBUILDABLE if first.problem else "",
            detail=first.problem,
            key_set=self._key_set(rows) if is_packed else (),
            is_open=is_packed and not is_late,
            skip_superseded=is_late,
            uuid=self._uuid(first, is_late, ids_in_use),
        )

    def _uuid(self, first: Row, is_late: bool, ids_in_use: Collection[str]) -> str:
        """Returns a request's id, or nothing if any new one will do."""
        if self._packs_rows:
            return delivery_ids.of_late_request(first) if is_late else ""
        uuid = delivery_ids.of_row(first)
        return "" if uuid in ids_in_use else uuid


def lock_bots(table: SourceTable, bots: Iterable[int]) -> None:
    """Keeps everyone else from queueing rows of these bots, until the transaction ends."""
    rows = [(table.number, bot) for bot in sorted(bots)]
    sql.insert("relay_newest_taken", "source, bot", rows, sql.or_update(["bot"]))


def _by_bot(rows: Iterable[Row]) -> dict[int, list[Row]]:
    by_bot = defaultdict(list)
    for row in rows:
        by_bot[row.bot].append(row)
    return by_bot


def _ids_in_use(rows: Iterable[Row]) -> set[str]:
    taken = Delivery.objects.filter(uuid__in=list(map(delivery_ids.of_row, rows)))
    return set(taken.values_list("uuid", flat=True))


def _without_unfilled_end(own: list[Batch]) -> list[Batch]:
    """Leaves out the new requests that have room, if their rows are the newest. Rows to come will fill them."""
    unfilled = [batch for batch in own if batch.is_open and not batch.queued]
    others = [batch for batch in own if batch not in unfilled]
    if unfilled and others and max(each.rows[-1].id for each in others) < min(each.rows[0].id for each in unfilled):
        return others
    return own
