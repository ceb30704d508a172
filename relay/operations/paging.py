"""Pages of large tables, at a cost that does not grow with the table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import BooleanField, CharField, DateTimeField, ExpressionWrapper, Q, QuerySet

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_FIRST_SCAN_PAGES = 4
_NO_TIME_YET = 10**17 - 1
_TOKEN = re.compile(r"([!-~]{1,100})_([0-9]{1,18})")


class Position(NamedTuple):
    """A row's place in a list: the value that the list is sorted by, and the row's id."""

    key: Any
    """A time is given in microseconds."""
    pk: int

    @property
    def token(self) -> str:
        return f"{self.key}_{self.pk}"


class Page(NamedTuple):
    """The ids on one page, and the position after which the next page starts."""

    ids: list[int]
    next: Position | None
    cut_short: bool = False
    """The page is not full because the search reached its window. Older rows may still match."""
    positions: Sequence[Position] = ()
    """One for each id."""


class _Scan(NamedTuple):
    matches: list[Position]
    stopped_at: Position | None = None
    """The last position that was checked, if later rows were left unchecked."""


@dataclass(frozen=True)
class Search:
    """Finds pages by merging ranges of indexes, so that the database never has to sort."""

    index_ranges: Sequence[QuerySet[Any]]
    """Each is one range of an index that gives its rows in the order of `key`."""
    key: str = "pk"
    unindexed: Q = field(default_factory=Q)
    """The conditions that no index serves."""
    window: int | None = None
    """How many rows of each range one page may check against `unindexed`."""
    pk: str = "pk"
    """The column that gives a page's ids, and orders the rows that have the same key."""

    def page(self, start: Position | None, size: int, *, ascending: bool = False) -> Page:
        """Returns up to `size` rows that come after `start`. By default the newest come first."""
        ranges = self._ranges(start, ascending)
        matches, stopped_at = self._find(ranges, size, ascending)
        if len(ranges) > 1:
            matches.sort(reverse=not ascending)
        shown, is_full = matches[:size], len(matches) > size
        ids = [position.pk for position in shown]
        return Page(ids, shown[-1] if is_full else stopped_at, bool(stopped_at) and not is_full, shown)

    def count_after(self, page: Page, limit: int) -> tuple[int, bool]:
        """Counts the older matches among the next `limit` rows of each range, and says whether there may be more."""
        scan = self._scan(self._ranges(page.next, False), limit, False) if page.next else _Scan([])
        return len(scan.matches), scan.stopped_at is not None

    def position(self, token: str) -> Position:
        """Reads a position's token. Raises `ValueError` if it cannot be one of this list."""
        match = _TOKEN.fullmatch(token)
        if match and self._key_is(CharField):
            return Position(match[1], int(match[2]))
        if not match or not match[1].isdecimal() or len(match[1]) > 17:
            raise ValueError(token)
        return Position(int(match[1]), int(match[2]))

    def _ranges(self, start: Position | None, ascending: bool) -> list[QuerySet[Any]]:
        order = dict.fromkeys(column if ascending else f"-{column}" for column in (self.key, self.pk))
        ranges = [rows.order_by(*order) for rows in self.index_ranges]
        if start and ranges:
            ranges = [rows.filter(self._after(start, "gt" if ascending else "lt")) for rows in ranges]
        return ranges

    def _find(self, ranges: Sequence[QuerySet[Any]], size: int, ascending: bool) -> _Scan:
        """Finds more than `size` matches if there are that many within the window."""
        if not (self.unindexed and self.window):
            firsts = (rows.filter(self.unindexed).values_list(self.key, self.pk)[: size + 1] for rows in ranges)
            return _Scan([_position(key, pk) for first in firsts for key, pk in first])
        # Matches are often dense, so a short scan comes before one of the whole window.
        scan = self._scan(ranges, min(_FIRST_SCAN_PAGES * size, self.window), ascending)
        if scan.stopped_at and len(scan.matches) <= size:
            return self._scan(ranges, self.window, ascending)
        return scan

    def _scan(self, ranges: Sequence[QuerySet[Any]], depth: int, ascending: bool) -> _Scan:
        """Checks the first `depth` rows of each range."""
        # It is a column and not a condition, so that the LIMIT bounds the rows read, whatever plan is chosen.
        is_match = ExpressionWrapper(self.unindexed or Q(pk__isnull=False), BooleanField())
        matches, last_checked = list[Position](), list[Position]()
        for rows in ranges:
            checked = list(rows.values_list(self.key, self.pk, is_match)[:depth])
            matches += [_position(key, pk) for key, pk, matched in checked if matched]
            if len(checked) == depth:
                last_key, last_pk, _ = checked[-1]
                last_checked.append(_position(last_key, last_pk))
        if not last_checked:
            return _Scan(matches)
        # Only the positions that every range has reached are complete.
        end = min(last_checked) if ascending else max(last_checked)
        return _Scan([each for each in matches if (each <= end if ascending else each >= end)], end)

    def _after(self, position: Position, past: str) -> Q:
        """Returns the condition that a row comes after the position. `past` is the lookup `lt` or `gt`."""
        later_id = Q((f"{self.pk}__{past}", position.pk))
        if self.key == self.pk:
            return later_id
        if position.key == _NO_TIME_YET:
            return later_id | Q((f"{self.key}__isnull", False))
        value = EPOCH + position.key * _MICROSECOND if self._key_is(DateTimeField) else position.key
        return Q((f"{self.key}__{past}e", value)) & (Q((f"{self.key}__{past}", value)) | later_id)

    def _key_is(self, kind: type) -> bool:
        keys = (rows.query.chain().resolve_ref(self.key) for rows in self.index_ranges[:1])
        return any(isinstance(key.output_field, kind) for key in keys)


def _position(key: datetime | int | None, pk: int) -> Position:
    if key is None:  # such rows need a range of their own, and come before the newest
        return Position(_NO_TIME_YET, pk)
    return Position((key - EPOCH) // _MICROSECOND if isinstance(key, datetime) else key, pk)


def non_empty(**conditions: object) -> Q:
    """Returns those of the conditions that have a value."""
    return Q(**{name: value for name, value in conditions.items() if value not in (None, "", ())})
