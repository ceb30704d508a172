"""Passes finished deliveries through a channel's write-back."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from relay.delivery import sql
from relay.delivery.integration.channel import Channel, Report, number_of
from relay.delivery.models import State

_MOST_DELIVERIES = 1000
_MOST_ITEMS = 10_000


def reported_states(deliveries: Collection[int]) -> dict[int, str]:
    """Returns each delivery's state as far as its source may know it.

    That is pending until the delivery has been written back, and during a replay the state from before it.
    """
    if not deliveries:
        return {}
    is_unreported = "EXISTS (SELECT 1 FROM relay_unreported WHERE delivery_id = d.id)"
    rows = sql.select(
        f"SELECT d.id, CASE WHEN {is_unreported} THEN '{State.PENDING}' ELSE COALESCE(NULLIF(replay_of, ''), state) END"
        " FROM relay_delivery d LEFT JOIN relay_queue q ON q.delivery_id = d.id"
        f" WHERE d.id IN ({sql.numbers(deliveries)})"
    )
    return dict(rows)


class _Waiting(NamedTuple):
    """A row of `relay_unreported`, with its delivery's report and number of events."""

    pk: int
    items: int
    report: Report


def repeat(channel: str, deliveries: Iterable[int], from_stage: int) -> None:
    """Has finished deliveries written back once more, from a given stage on."""
    rows = [(delivery, channel, from_stage) for delivery in deliveries]
    sql.insert("relay_unreported", "delivery_id, channel, stage", rows)


class Reporter:
    """Runs one stage of one channel. A report moves on only after the stage has written it, so a crash repeats it."""

    def __init__(self, channel: Channel, stage: int) -> None:
        self._channel, self._stage = channel, stage
        self._after = 0
        self.passed_on = False
        """Whether the last step moved any report on."""

    def step(self) -> bool:
        """Writes one batch of reports. Returns True if there is more to do at once."""
        waiting = self._read()
        self.passed_on = False
        if not waiting:
            self._after = 0
            return False
        batch = next(sql.batches_by_size(waiting, lambda row: row.items, _MOST_ITEMS))
        write_back = self._channel.write_backs[self._stage]
        left_for_later = set(write_back([row.report for row in batch]))
        self._pass_on([row.pk for row in batch if row.report.delivery not in left_for_later])
        more = len(batch) < len(waiting) or len(waiting) == _MOST_DELIVERIES
        # Going on from here keeps reports that were left from blocking those behind them.
        self._after = batch[-1].pk if more else 0
        return more

    def _read(self) -> list[_Waiting]:
        rows = sql.select(
            "SELECT u.id, items, d.id, destination, source, reference, event_type, state, cause, http_status,"
            " finished_at FROM (SELECT id, delivery_id FROM relay_unreported WHERE channel = %s AND stage = %s"
            f" AND id > %s ORDER BY id LIMIT {_MOST_DELIVERIES}) u JOIN relay_delivery d ON d.id = u.delivery_id"
            " ORDER BY u.id",
            [self._channel.name, self._stage, self._after],
        )
        waiting = []
        for pk, items, delivery, destination, source, reference, event_type, state, cause, status, finished in rows:
            number, finished_at = number_of(destination), sql.aware(finished)
            report = Report(delivery, number, source, reference, event_type, state, cause, status, finished_at)
            waiting.append(_Waiting(pk, items, report))
        return waiting

    def _pass_on(self, ids: list[int]) -> None:
        """Hands the reports to the next stage, or removes them after the last."""
        if not ids:
            return
        self.passed_on = True
        if self._stage == len(self._channel.write_backs) - 1:
            sql.delete("relay_unreported", "id", ids)
        else:
            table = sql.by_key("relay_unreported")
            sql.execute(f"UPDATE {table} SET stage = %s WHERE id IN ({sql.numbers(ids)})", [self._stage + 1])
