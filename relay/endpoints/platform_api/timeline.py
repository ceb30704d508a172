"""Pages through lists that grow without end, such as messages and attempts, at a cost that does not grow with them.

A list is one or more index ranges, merged in order of time and id. A filter that no index serves is applied to the rows
as they are read, and only to `SEARCH_LIMIT` of them in one request.
"""

import re
from collections.abc import Callable, Collection, Sequence
from datetime import timedelta

from relay.delivery.history.index_ranges import EPOCH, IndexRange, Position, Scan
from relay.endpoints.errors import Invalid
from relay.endpoints.platform_api.paging import Page, PageQuery
from relay.endpoints.platform_api.schemas import TimeIn

SEARCH_LIMIT = 1000

_POSITION = re.compile(r"([0-9]{1,17})_([0-9]{1,18})")
_MICROSECOND = timedelta(microseconds=1)

Filter = Callable[[list[int]], Collection[int]]
"""Returns those of the ids that belong in the list."""


class TimelineQuery(PageQuery):
    before: TimeIn | None = None
    after: TimeIn | None = None


def page(ranges: Sequence[IndexRange], query: TimelineQuery, keep: Filter | None = None) -> Page[int]:
    """Returns one page of ids, newest first."""
    start = _read_position(query.position)
    # Where most rows pass the filter, a short first read fills the page.
    counts = [query.size + 1] if keep is None else [2 * query.size + 1, SEARCH_LIMIT]
    searched: list[Position] = []
    found: list[Position] = []
    for count in counts:
        read = _merge(ranges, query, searched[-1] if searched else start, count)
        kept = {position.id for position in read} if keep is None else set(keep([position.id for position in read]))
        searched += read
        found += [position for position in read if position.id in kept]
        if len(found) > query.size or len(read) < count:
            shown = found[: query.size]
            return Page(
                [each.id for each in shown], list(map(_write_position, shown)), len(found) <= query.size, query.backward
            )
    span = (_write_position(searched[0]), _write_position(searched[-1]))
    return Page([each.id for each in found], list(map(_write_position, found)), False, query.backward, span)


def ids_if_few(ranges: Sequence[IndexRange]) -> list[int] | None:
    """Returns the ids of all rows in the ranges, or None if there are too many to search in one request."""
    ids: list[int] = []
    for each in ranges:
        ids += each.some_ids(SEARCH_LIMIT + 1 - len(ids))
        if len(ids) > SEARCH_LIMIT:
            return None
    return ids


def _merge(ranges: Sequence[IndexRange], query: TimelineQuery, start: Position | None, count: int) -> list[Position]:
    """Returns the next `count` positions of all the ranges together."""
    scan = Scan(oldest_first=query.backward, before=query.before, after=query.after)
    positions = [position for each in ranges for position in each.read(scan, start, count)]
    return sorted(positions, reverse=not query.backward)[:count]


def _write_position(position: Position) -> str:
    return f"{(position.time - EPOCH) // _MICROSECOND}_{position.id}"


def _read_position(text: str) -> Position | None:
    if not text:
        return None
    if not (match := _POSITION.fullmatch(text)):
        raise Invalid("iterator", "must be the iterator or prevIterator of another page of this list")
    return Position(EPOCH + int(match[1]) * _MICROSECOND, int(match[2]))
