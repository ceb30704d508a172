"""Finds the rows that intake has yet to deal with, in a table that has a flag. It needs no index but the flag's."""

from collections.abc import Collection, Sequence
from time import monotonic

from relay.delivery import sql
from relay.lme.host.tables import SourceTable
from relay.lme.intake.waiting_rows import BatchSizes, FoundRow, WaitingRows
from relay.lme.writeback.flags import Flag

_SLOW_SWEEP_SECONDS = 0.02
_TAIL_OVERLAP = 1000
_START = -1
_ROWS_PER_SWEEP_PART = 5000
_TIME_FOR_SWEEPS, _TIME_FOR_ORDERED_SWEEPS = 1 / 10, 1 / 3
_MOST_IDS_READ_BY_KEY = 1_000_000


class FlagFinder:
    """Finds pending rows. A bot with a burst of them is left out of the search, and gets a query of its own.

    Ids commit out of order, and the host finishes rows out of order, so a *sweep* starts from the first pending row.
    A burst, or rows that the host never finishes, can make sweeps slow. They then get a tenth of the time, pass over
    a burst in parts, and the searches between them read only the *tail* of the table. With `in_order` they get a
    third, and there are no such short cuts, since those could find a bot's later rows before its earlier ones.
    """

    def __init__(self, table: SourceTable, sizes: BatchSizes, *, in_order: bool) -> None:
        self._table, self._sizes, self._in_order = table, sizes, in_order
        self.restart()

    def restart(self) -> None:
        self._bursts: dict[int, int] = {}
        """The bots that have a burst, each with the id up to which its rows have been found."""
        self._searched_up_to = _START
        self._is_unfinished = False
        """Whether the last search stopped because too many rows were waiting."""
        self._sweep_at, self._swept_up_to = 0.0, _START
        self._last_sweep_was_slow = False
        self._had_backlog = False

    def find(self, waiting: WaitingRows) -> bool:
        self._continue_bursts(waiting)
        if self._had_backlog and not waiting:  # what made sweeps slow is gone
            self._had_backlog, self._sweep_at = False, 0.0
        if self._is_unfinished:
            self._search(waiting, self._searched_up_to)
        elif monotonic() >= self._sweep_at or (self._in_order and not waiting):
            self._sweep(waiting)
        elif not self._in_order:
            self._search(waiting, self._searched_up_to - _TAIL_OVERLAP)
        self._had_backlog |= len(waiting) >= self._sizes.burst
        return bool(self._bursts) or self._is_unfinished

    def has_more(self, bot: int) -> bool:
        return bot in self._bursts

    def position(self) -> int:
        return _START

    def may_revisit(self, ids: Collection[int]) -> Collection[int]:
        unfinished = f"({self._table.pending} OR `{self._table.flag}` = {Flag.TAKEN})"
        return [pk for (pk,) in self._table.select_by_id("id", ids, unfinished)]

    def _sweep(self, waiting: WaitingRows) -> None:
        started = monotonic()
        if self._bursts and not self._in_order:
            self._sweep_next_part(waiting)
            self._search(waiting, self._searched_up_to - _TAIL_OVERLAP)
        else:
            self._search(waiting, _START)
        took = monotonic() - started
        self._last_sweep_was_slow = took > _SLOW_SWEEP_SECONDS
        if waiting or self._last_sweep_was_slow:
            self._sweep_at = started + took / (_TIME_FOR_ORDERED_SWEEPS if self._in_order else _TIME_FOR_SWEEPS)
        else:
            self._sweep_at = 0

    def _sweep_next_part(self, waiting: WaitingRows) -> None:
        after, table = self._swept_up_to, self._table
        part = f"WHERE {table.pending} AND id > {after:d} ORDER BY id LIMIT 1 OFFSET {_ROWS_PER_SWEEP_PART - 1}"
        found = table.select("id", part)
        last = found[0][0] if found else self._searched_up_to
        if len(waiting) < self._sizes.remembered:
            waiting.add(self._read(f"{self._without_bursts()} AND id <= {last:d}", after))
        self._swept_up_to = last if found else _START

    def _without_bursts(self) -> str:
        return f"bot_id NOT IN ({sql.numbers(self._bursts)})" if self._bursts else "TRUE"

    def _search(self, waiting: WaitingRows, after: int) -> None:
        """Finds the rows after this id, of every bot that has no burst."""
        # A search may return no row to show how far it got. The end is read first, so that nothing before it is missed.
        end = self._table.last_id() if self._bursts or self._last_sweep_was_slow else _START
        self._is_unfinished = True
        self._searched_up_to, is_dense = after, False
        while self._is_unfinished and len(waiting) < self._sizes.remembered:
            rows = self._read(self._without_bursts(), self._searched_up_to, by_key=is_dense)
            waiting.add(rows)
            self._searched_up_to = rows[-1][0] if rows else self._searched_up_to
            self._is_unfinished = len(rows) == self._sizes.page
            if self._is_unfinished:
                self._bursts = dict.fromkeys(waiting.bursts(self._sizes), self._searched_up_to) | self._bursts
                end = self._table.last_id()
                # Where most rows are pending, reading the table in order is quicker than looking each one up.
                is_dense = rows[-1][0] - rows[0][0] < 2 * len(rows) and end - rows[-1][0] <= _MOST_IDS_READ_BY_KEY
        if not self._is_unfinished:
            self._searched_up_to = max(self._searched_up_to, end)

    def _continue_bursts(self, waiting: WaitingRows) -> None:
        """Finds the next rows of the bursts that are running low."""
        low = [bot for bot in self._bursts if len(waiting.ids_of(bot)) < self._sizes.burst]
        if not low or waiting.is_half_full(self._sizes):
            return
        after = _START if self._in_order else min(self._bursts[bot] for bot in low)
        rows = self._read(f"bot_id IN ({sql.numbers(low)})", after)
        waiting.add(rows, had_turns=True)
        for bot in low:
            if len(rows) == self._sizes.page:
                self._bursts[bot] = max(self._bursts[bot], rows[-1][0])
            else:
                del self._bursts[bot]

    def _read(self, bots: str, after: int, *, by_key: bool = False) -> Sequence[FoundRow]:
        table = self._table
        condition = f"{table.pending} AND id > {after:d} AND {table.ready} AND {bots}"
        rows = f"FROM {sql.by_key(table.name, table.using) if by_key else table.name} WHERE {condition}"
        statement = f"SELECT id, bot_id, {table.unwanted} {rows} ORDER BY id LIMIT {self._sizes.page}"
        return sql.select(statement, using=table.using)
