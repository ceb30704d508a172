"""Pages of large tables, newest first, at a cost that does not grow with the table. Nothing is counted."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import DateTimeField, Q, QuerySet

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)


class Position(NamedTuple):
    key: int
    """A time is given in microseconds."""
    pk: int

    @property
    def token(self) -> str:
        return f"{self.key}_{self.pk}"


class Page(NamedTuple):
    ids: list[int]
    next: Position | None
    cut_short: bool = False
    """It ends where the window did, and rows further on may match."""


@dataclass(frozen=True)
class Search:
    walks: Sequence[QuerySet[Any]]
    """Each is one range of an index that gives its rows in the order of `key`. They are merged."""
    key: str = "pk"
    rest: Q = field(default_factory=Q)
    """What no index answers."""
    window: int | None = None
    """How many rows of each walk one page may look through for `rest`."""

    def page(self, before: Position | None, size: int) -> Page:
        walks = [walk.order_by(*dict.fromkeys([f"-{self.key}", "-pk"])) for walk in self.walks]
        if before:
            walks = [walk.filter(self._compare(walk, before, "lt", "lt")) for walk in walks]
        floor = None
        if self.rest and self.window:
            floor = max(self._positions(walks, self.window - 1, self.window), default=None)
        if floor:
            walks = [walk.filter(self._compare(walk, floor, "gt", "gte")) for walk in walks]
        found = sorted(self._positions([walk.filter(self.rest) for walk in walks], 0, size + 1), reverse=True)
        ids = [position.pk for position in found[:size]]
        return Page(ids, found[size - 1]) if len(found) > size else Page(ids, floor, floor is not None)

    def _positions(self, walks: Sequence[QuerySet[Any]], start: int, stop: int) -> list[Position]:
        rows = (row for walk in walks for row in walk.values_list(self.key, "pk")[start:stop])
        return [Position((key - EPOCH) // _TICK if isinstance(key, datetime) else key, pk) for key, pk in rows]

    def _compare(self, walk: QuerySet[Any], position: Position, by_key: str, by_pk: str) -> Q:
        tie = Q((f"pk__{by_pk}", position.pk))
        if self.key == "pk":
            return tie
        timed = isinstance(walk.model._meta.get_field(self.key), DateTimeField)
        value = EPOCH + position.key * _TICK if timed else position.key
        return Q((f"{self.key}__{by_key}e", value)) & (Q((f"{self.key}__{by_key}", value)) | tie)


def given(**conditions: object) -> Q:
    """Those of the conditions that have a value."""
    return Q(**{name: value for name, value in conditions.items() if value not in (None, "", ())})
