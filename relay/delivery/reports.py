"""Passing finished deliveries through a channel's write-back."""

from itertools import accumulate

from relay.delivery import sql
from relay.delivery.channel import Channel, Report, number_of

_MOST_DELIVERIES = 1000
_MOST_ITEMS = 10_000


class Reporter:
    """One stage of one channel. A report moves on only after the stage has written it, so a crash repeats it."""

    def __init__(self, channel: Channel, stage: int) -> None:
        self._channel, self._stage = channel, stage
        self._after = 0

    def step(self) -> bool:
        """True if there is more to do at once."""
        rows = sql.select(
            "SELECT u.id, items, d.id, destination, source, reference, event_type, state, cause, http_status,"
            " finished_at FROM (SELECT id, delivery_id FROM relay_unreported WHERE channel = %s AND stage = %s"
            f" AND id > %s ORDER BY id LIMIT {_MOST_DELIVERIES}) u JOIN relay_delivery d ON d.id = u.delivery_id"
            " ORDER BY u.id",
            [self._channel.name, self._stage, self._after],
        )
        batch = rows[: sum(total <= _MOST_ITEMS for total in accumulate(row[1] for row in rows)) or 1]
        reports = {row[0]: Report(row[2], number_of(row[3]), *row[4:10], sql.aware(row[10])) for row in batch}  # type: ignore[call-arg]
        left = set(self._channel.write_backs[self._stage](list(reports.values()))) if reports else set()
        self._advance([pk for pk, report in reports.items() if report.delivery not in left])
        more = len(batch) < len(rows) or len(rows) == _MOST_DELIVERIES
        # Going on from here keeps reports that were left from blocking those behind them.
        self._after = batch[-1][0] if more else 0
        return more

    def _advance(self, ids: list[int]) -> None:
        if not ids:
            return
        if self._stage == len(self._channel.write_backs) - 1:
            sql.delete("relay_unreported", "id", ids)
        else:
            table = sql.by_key("relay_unreported")
            sql.execute(f"UPDATE {table} SET stage = %s WHERE id IN ({sql.numbers(ids)})", [self._stage + 1])
