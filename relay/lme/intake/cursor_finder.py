"""Finds the rows that intake has yet to deal with, in a table that has no flag and is only read.

A stored cursor passes over the ids, a page at a time. What it cannot deal with yet stays behind in open ranges.
"""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from time import monotonic
from typing import Any

from django.utils import timezone

from relay.delivery import clock, sql
from relay.lme.host import wall_clock
from relay.lme.host.tables import SourceTable
from relay.lme.intake.first_start import OLDER, BaselineGuard
from relay.lme.intake.open_ranges import RANGES_PER_PAGE, RangeChanges, ScannedRow
from relay.lme.intake.waiting_rows import BatchSizes, WaitingRows
from relay.lme.models import OpenRange, Scan

logger = logging.getLogger(__name__)

_REWIND_MARGIN = 10_000
_LOOK_AHEAD_OVERLAP = 1000
_IDLE_PAGE_SECONDS = 0.5


@dataclass(frozen=True)
class Page:
    """What was read from one state of the cursor. The cursor moves only once all of it has been dealt with."""

    scan: Scan
    read_at: datetime
    ranges: Sequence[OpenRange]
    in_ranges: Sequence[ScannedRow]
    after_cursor: Sequence[ScannedRow]
    new_cursor: dict[str, Any]

    @property
    def last_id(self) -> int:
        return self.after_cursor[-1].id if self.after_cursor else self.scan.cursor


class CursorFinder:
    """While the cursor works through a burst, it looks ahead for the rows of other bots.

    Those are taken in at once. When the cursor reaches them, their links keep them from being taken in again.
    """

    def __init__(self, table: SourceTable, sizes: BatchSizes, guard: BaselineGuard) -> None:
        self._table, self._sizes, self._guard = table, sizes, guard
        self._has_read_a_page = False
        self.restart()

    def restart(self) -> None:
        self._page: Page | None = None
        self._idle_until, self._idle_at_id = 0.0, 0
        self._bursts: set[int] = set()
        self._looked_up_to = 0
        self._found_ahead: set[int] = set()

    def find(self, waiting: WaitingRows) -> bool:
        if self._page and waiting.has_rows_up_to(self._page.last_id):
            self._look_ahead(waiting, self._page)
            return True
        if self._page:
            self.finish(self._page)
            self._page = None
        if monotonic() < self._idle_until and self._table.last_id() == self._idle_at_id:
            return False
        scan = self._guard.scan()
        if scan is None or not scan.started:
            return False
        if scan.cursor and self._fingerprint(scan.cursor) != scan.cursor_fingerprint:
            self._rewind(scan)
            return True
        return self._add_page(waiting, self.read_page(scan))

    def has_more(self, bot: int) -> bool:
        return False

    def position(self) -> int:
        scan = self._guard.scan()
        return scan.cursor if scan else 0

    def may_revisit(self, ids: Collection[int]) -> Collection[int]:
        floor = self.position() - _REWIND_MARGIN
        around = OpenRange.objects.filter(first__lte=max(ids, default=0), last__gte=min(ids, default=0))
        spans = list(around.values_list("first", "last"))
        return [pk for pk in ids if pk > floor or any(first <= pk <= last for first, last in spans)]

    def mark_at(self, cursor: int) -> dict[str, Any]:
        """Returns the fields of a `Scan` whose cursor is at this row."""
        found = self._table.select_by_id("CAST(created_at AS CHAR)", [cursor])
        created_at = wall_clock.read(found[0][0]) if found else None
        # The text may come twice, and `earliest` needs the first time.
        time = wall_clock.earliest(timezone.localtime(created_at).replace(fold=0) if created_at else clock.now())
        return {"cursor": cursor, "cursor_fingerprint": self._fingerprint(cursor), "cursor_time": time}

    def read_page(self, scan: Scan) -> Page:
        now, ranges = clock.now(), OpenRange.objects.filter(scan=scan)
        if not self._has_read_a_page:  # a drain must look at every open id before it ends
            ranges.filter(due_at__gt=now).update(due_at=now)
            self._has_read_a_page = True
        due = list(ranges.filter(due_at__lte=now).order_by("due_at")[:RANGES_PER_PAGE])
        in_ranges = self._read(scan, " OR ".join(f"id BETWEEN {r.first} AND {r.last}" for r in due)) if due else []
        after_cursor = self._read(scan, f"id > {scan.cursor}")
        new_cursor = self.mark_at(after_cursor[-1].id) if after_cursor else {}
        return Page(scan, now, due, in_ranges, after_cursor, new_cursor)

    def finish(self, page: Page) -> bool:
        """Moves the cursor past a page. Returns True if that brought more rows within reach."""
        changes = RangeChanges(page.scan, page.read_at)
        was_cut = len(page.in_ranges) == self._sizes.page
        changes.look_again(page.ranges, page.in_ranges, page.in_ranges[-1].id if was_cut else page.scan.cursor)
        changes.pass_over(page.after_cursor)
        if page.after_cursor or changes.changes_old_ranges:
            _save_page(page, changes)
        more_ranges = len(page.ranges) == RANGES_PER_PAGE and changes.changes_old_ranges
        return more_ranges or len(page.after_cursor) == self._sizes.page

    def _add_page(self, waiting: WaitingRows, page: Page) -> bool:
        ready = [row[:3] for row in (*page.in_ranges, *page.after_cursor) if row.is_ready]
        if ready:
            self._page = page
            waiting.add(ready, had_turns=True)
            return True
        if not page.ranges:  # until the table grows, one query a poll is enough
            self._idle_until, self._idle_at_id = monotonic() + _IDLE_PAGE_SECONDS, page.last_id
        return self.finish(page)

    def _look_ahead(self, waiting: WaitingRows, page: Page) -> None:
        """Finds other bots' rows past the page. It passes each row only once.

        What it misses, and the rest of every burst, is left to the cursor.
        """
        if len(page.after_cursor) < self._sizes.page:
            self._bursts.clear()
        for _ in range(self._sizes.remembered // self._sizes.page):
            if len(waiting) >= self._sizes.remembered or not self._read_ahead(waiting, page):
                break

    def _read_ahead(self, waiting: WaitingRows, page: Page) -> bool:
        """Adds the next rows of bots that have no burst. Returns True if it did not reach the table's end."""
        self._bursts.update(waiting.bursts(self._sizes))
        end, after = self._table.last_id(), max(page.last_id, self._looked_up_to)
        rows = self._read(page.scan, f"id > {after} AND bot_id NOT IN ({sql.numbers(self._bursts or [0])})")
        ready = [row for row in rows if row.is_ready]
        waiting.add(row[:3] for row in ready if row.id not in self._found_ahead)
        self._found_ahead = {row.id for row in ready}
        self._looked_up_to = rows[-1].id if len(rows) == self._sizes.page else end - _LOOK_AHEAD_OVERLAP
        return len(rows) == self._sizes.page

    def _fingerprint(self, row: int) -> int | None:
        return self._table.fingerprints([row]).get(row)

    def _read(self, scan: Scan, condition: str) -> list[ScannedRow]:
        table = self._table
        before_baseline = f"(id <= {scan.skip_up_to} AND {OLDER})" if scan.skip_before else "FALSE"
        rows = table.select(
            f"id, bot_id, {table.unwanted} OR {before_baseline}, {table.ready} OR {before_baseline}",
            f"WHERE {condition} ORDER BY id LIMIT {self._sizes.page}",
            [scan.skip_before] * 2 if scan.skip_before else [],
        )
        return list(map(ScannedRow._make, rows))

    def _rewind(self, scan: Scan) -> None:
        """The row at the cursor has gone or changed, so ids may be in use again. Links catch what is read twice."""
        older = self._table.select(
            "id", "WHERE id <= %s AND created_at < %s ORDER BY id DESC LIMIT 1", [scan.cursor, scan.cursor_time]
        )
        cursor = older[0][0] if older else 0
        logger.warning("Row %d of %s has gone or changed; reading on from id %d", scan.cursor, self._table.name, cursor)
        _move_back(scan, self.mark_at(cursor))
        self.restart()


@sql.transaction
def _save_page(page: Page, changes: RangeChanges) -> None:
    if _update_if_unchanged(page.scan, page.new_cursor):
        changes.save()


@sql.transaction
def _move_back(scan: Scan, new_cursor: dict[str, Any]) -> None:
    if _update_if_unchanged(scan, new_cursor):
        cursor = new_cursor["cursor"]
        OpenRange.objects.filter(scan=scan, first__gt=cursor).delete()
        OpenRange.objects.filter(scan=scan, last__gt=cursor).update(last=cursor)


def _update_if_unchanged(scan: Scan, fields: dict[str, Any]) -> bool:
    """Returns False if another worker has saved since this one read. Its progress then stands."""
    return bool(Scan.objects.filter(pk=scan.pk, version=scan.version).update(version=scan.version + 1, **fields))
