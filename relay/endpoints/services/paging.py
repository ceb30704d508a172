"""Pages of any list, in both directions. An iterator is a place in an index, so every page costs the same."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from math import ceil
from typing import Generic, NamedTuple, TypeVar

from django.db.models import Model, QuerySet

from relay.endpoints.errors import Invalid
from relay.operations.paging import Search

Row = TypeVar("Row")
ModelRow = TypeVar("ModelRow", bound=Model)

DEFAULT_SIZE, MAX_SIZE = 50, 250
MAX_BYTES = 4 * 1024 * 1024
BACKWARD = "-"
"""An iterator that starts so asks for the page before its place. Alone, it asks for the last page."""
SEARCH_LIMIT = 1000
"""For a filter that no index serves, one page checks about this many rows."""
_MAX_SHARES = 25


class Cursor(NamedTuple):
    """Which page is wanted. `iterator` is the `next` or `previous` of another page."""

    size: int = DEFAULT_SIZE
    iterator: str = ""


class Page(NamedTuple, Generic[Row]):
    rows: Sequence[Row] = ()
    next: str = ""
    previous: str = ""
    done: bool = True
    """There is no more in the direction that was asked for."""
    cut_short: bool = False
    """The search stopped before the page was full. Later pages may have more."""


def read(
    search: Search,
    cursor: Cursor,
    load: Callable[[list[int]], Mapping[int, Row]],
    sizes: Callable[[list[int]], Mapping[int, int | None]] | None = None,
    *,
    ascending: bool = False,
) -> Page[Row]:
    """Reads one page. `load` gives the rows by their ids. With `sizes`, in bytes, large rows end the page early."""
    backward, place = cursor.iterator.startswith(BACKWARD), cursor.iterator.removeprefix(BACKWARD)
    try:
        start = search.position(place) if place else None
    except ValueError:
        raise Invalid("iterator", "must be the iterator or prevIterator of another page of this list") from None
    found = search.page(start, min(cursor.size, MAX_SIZE), ascending=ascending != backward)
    positions, end = list(found.positions), found.next
    if sizes and (fitting := _count_fitting(found.ids, sizes(found.ids))) < len(positions):
        positions, end = positions[:fitting], positions[fitting - 1]
    loaded = load([position.pk for position in positions])
    rows = [loaded[position.pk] for position in positions if position.pk in loaded]

    passed = [position.token for position in [*positions, end] if position] or [place]
    if backward:
        rows.reverse()
        passed.reverse()
    return Page(rows, passed[-1], passed[0] and BACKWARD + passed[0], end is None, found.cut_short)


def of_table(rows: QuerySet[ModelRow], cursor: Cursor, *, ascending: bool = True) -> Page[ModelRow]:
    """Reads one page of a small table, in order of id."""
    return read(Search([rows]), cursor, rows.in_bulk, ascending=ascending)


def window(ranges: Sequence[object]) -> int:
    """Shares the rows that one page may check among the ranges of a search."""
    return ceil(SEARCH_LIMIT / min(len(ranges) or 1, _MAX_SHARES))


def _count_fitting(ids: Sequence[int], sizes: Mapping[int, int | None]) -> int:
    """Counts the first rows, up to and including the one that fills the page."""
    return bisect_left(list(accumulate(sizes.get(pk) or 0 for pk in ids)), MAX_BYTES) + 1
