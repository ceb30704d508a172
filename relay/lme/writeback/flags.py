"""Writes a source table's flag column: by primary key, in small batches, and without waiting for the host's locks."""

import logging
from collections import defaultdict
from collections.abc import Collection, Sequence
from enum import IntEnum
from time import monotonic

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import OperationalError, connections

from relay.delivery import sql
from relay.delivery.integration.channel import Report
from relay.delivery.models import State
from relay.lme import links
from relay.lme.host.tables import SourceTable
from relay.lme.writeback.postponed import PostponedFlags

logger = logging.getLogger(__name__)

_BATCH = 1000
# After a lock wait has timed out, each batch first looks for locked rows, for this long.
_CHECK_LOCKS_SECONDS = 30


class Flag(IntEnum):
    TAKEN = 1
    DELIVERED = 2
    FAILED = 3
    SKIPPED = 4


FLAG_OF: dict[str, Flag] = {
    State.PENDING: Flag.TAKEN,
    State.DELIVERED: Flag.DELIVERED,
    State.FAILED: Flag.FAILED,
    State.SKIPPED: Flag.SKIPPED,
    State.CANCELLED: Flag.SKIPPED,
}


class Flags:
    """Writes the flags of one source table. For a table without a flag column, it writes nothing."""

    def __init__(self, table: SourceTable) -> None:
        self._table = table
        self._column = f"`{table.flag}`"
        self._check_locks_until = 0.0
        self.postponed = PostponedFlags()

    def mark(self, ids: Collection[int], flag: Flag) -> set[int]:
        """Flags those that are still pending. Returns those that were left, because the host has locked them."""
        return self._write(ids, flag, self._table.pending)[1]

    def mark_taken_after_all(self, ids: Collection[int]) -> None:
        """Flags skipped rows as taken. One that the host has locked gets only its final flag."""
        self._write(ids, Flag.TAKEN, f"{self._column} = {Flag.SKIPPED}")

    def write_back(self, reports: Sequence[Report]) -> set[int]:
        """Gives finished deliveries' rows their final flags. Returns the deliveries that were left."""
        if not self._table.flag or not reports:
            return set()
        flag_of = {report.delivery: FLAG_OF[report.state] for report in reports}
        by_flag = defaultdict[Flag, dict[int, int]](dict)
        for row, delivery, in_body in links.rows_of(flag_of):
            # A replay has taken a superseded row out of the body, so the delivery's result is not that row's.
            by_flag[flag_of[delivery] if in_body else Flag.SKIPPED][row] = delivery
        left = set()
        for flag, delivery_of in by_flag.items():
            left |= {delivery_of[row] for row in self._finish(delivery_of.keys(), flag)}
        return left

    def verify(self) -> None:
        """Checks `RELAY_FLAG_PENDING` against the column. With a wrong value the relay would silently see no rows."""
        table = self._table
        if not table.flag or not sql.is_mysql(table.using):
            return
        ((nullable, default),) = sql.select(
            "SELECT is_nullable = 'YES', column_default FROM information_schema.columns"
            " WHERE table_schema = DATABASE() AND table_name = %s AND column_name = %s",
            [table.name, table.flag],
            table.using,
        )
        column, expects_null = f"{table.name}.{table.flag}", settings.RELAY_FLAG_PENDING is None
        if expects_null and not nullable:
            raise ImproperlyConfigured(f"{column} is never NULL, so no row would be seen. Set RELAY_FLAG_PENDING=0.")
        if nullable and expects_null != (default in (None, "NULL")):
            logger.warning("The default of %s is not RELAY_FLAG_PENDING, so new rows may never be seen", column)

    def _finish(self, ids: Collection[int], flag: Flag) -> set[int]:
        """Writes a final flag, and returns the ids that were left. A row that is flagged as delivered stays so."""
        taken, unflagged = f"{self._column} IN ({Flag.TAKEN}, {Flag.FAILED})", self.postponed.take_over(ids)
        matched_at_once, left_at_once = self._write(unflagged, flag, self._table.pending)
        matched, left = self._write(set(ids) - unflagged, flag, taken)
        left |= left_at_once
        if matched_at_once + matched + len(left) == len(ids):
            return left
        # The others were never flagged as taken, or were skipped, or are new rows under reused ids.
        unsettled = f"COALESCE({self._column}, 0) NOT IN ({flag}, {Flag.DELIVERED})"
        for batch in sql.batches(sorted(set(ids) - left), _BATCH):
            if fingerprints := self._table.fingerprints(batch, unsettled):
                known = links.find(self._table, fingerprints)
                same = [pk for pk, link in known.items() if link.fingerprint == fingerprints[pk]]
                left |= self._write(same, flag, unsettled)[1]
        return left

    def _write(self, ids: Collection[int], flag: Flag, condition: str) -> tuple[int, set[int]]:
        """Returns how many rows met the condition, and the ids that were left."""
        matched, left = 0, set[int]()
        for batch in sql.batches(sorted(ids) if self._table.flag else [], _BATCH):
            batch_matched, batch_left = self._write_batch(batch, flag, condition)
            matched += batch_matched
            left |= batch_left
        return matched, left

    def _write_batch(self, ids: Sequence[int], flag: Flag, condition: str) -> tuple[int, set[int]]:
        """Writes flags. If the host holds a lock, it tries once more without the locked rows."""
        table = self._table
        for _ in range(2):
            locked = self._locked(ids) if monotonic() < self._check_locks_until else set()
            free = set(ids) - locked if locked else ids
            statement = (
                f"UPDATE {sql.by_key(table.name, table.using)} SET {self._column} = {flag}"
                f" WHERE id IN ({sql.numbers(free)}) AND {condition}"
            )
            try:
                return sql.execute(statement, using=table.using), locked
            except OperationalError as error:
                if not sql.is_contention(error):
                    raise
                self._check_locks_until = monotonic() + _CHECK_LOCKS_SECONDS
        return 0, set(ids)

    def _locked(self, ids: Sequence[int]) -> set[int]:
        """Returns the rows that the host has locked. MySQL 5.7 cannot tell, so there one holds back its whole batch."""
        table, connection = self._table, connections[self._table.using]
        if not connection.features.has_select_for_update_skip_locked:
            return set()
        lock = "LOCK IN SHARE MODE" if connection.mysql_is_mariadb else "FOR SHARE"  # type: ignore[attr-defined]
        rows = f"FORCE INDEX (PRIMARY) WHERE id IN ({sql.numbers(ids)})"
        existing = {pk for (pk,) in table.select("id", rows)}
        return existing - {pk for (pk,) in table.select("id", f"{rows} {lock} SKIP LOCKED")}
