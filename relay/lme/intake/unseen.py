"""What operators are shown of the rows that intake has yet to deal with. Every query has a limit, to spare the host."""

from collections.abc import Collection, Sequence

from relay.delivery import sql
from relay.delivery.integration.channel import Unseen
from relay.lme.host import wall_clock
from relay.lme.host.tables import SourceTable
from relay.lme.intake.waiting_rows import RowFinder


class UnseenRows:
    def __init__(self, table: SourceTable, finder: RowFinder) -> None:
        self._table, self._finder = table, finder

    def summary(self, limit: int) -> Unseen:
        ((count, oldest),) = self._table.total("COUNT(*), CAST(MIN(created_at) AS CHAR)", self._oldest(limit))
        return Unseen(count, wall_clock.read(oldest))

    def listing(self, limit: int) -> Sequence[tuple[int, int, str]]:
        """Returns the oldest, each as its id, its bot and its time on the host's wall clock."""
        return self._table.select("id, bot_id, CAST(created_at AS CHAR)", self._oldest(limit))

    def count_for(self, bots: Collection[int], limit: int) -> int | None:
        """Counts these bots' rows, finished or not. Returns None if all bots together have `limit` or more."""
        totals = f"COUNT(*), COUNT(CASE WHEN bot_id IN ({sql.numbers(bots)}) THEN 1 END)"
        ((rows, theirs),) = self._table.total(totals, f"{self._all()} LIMIT {limit:d}")
        return theirs if rows < limit else None

    def _oldest(self, limit: int) -> str:
        return f"{self._all()} AND {self._table.ready} ORDER BY id LIMIT {limit:d}"

    def _all(self) -> str:
        return f"WHERE {self._table.pending} AND id > {self._finder.position()}"
