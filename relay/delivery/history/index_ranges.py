"""Reads part of an index in order of time and id, at a cost that does not depend on the size of its table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from relay.delivery import sql

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Position(NamedTuple):
    """A row's place in an index. The time is `EPOCH` if the index has no time column."""

    time: datetime
    id: int


class Scan(NamedTuple):
    """The direction and the limits of a read. The limits themselves are left out."""

    oldest_first: bool
    before: datetime | None
    after: datetime | None


class Index(NamedTuple):
    """An index whose last columns are `time_column` and `id_column`. With no time column, it ends with the id alone."""

    table: str
    name: str
    time_column: str | None
    id_column: str = "id"

    @property
    def forced(self) -> str:
        """Without the hint, MySQL and MariaDB may read a range from its newest row instead of the page's first."""
        return sql.by_index(self.table, self.name)

    def only(self, ids: Collection[int]) -> "IndexRange":
        """Returns a range of just these rows, in this index's order. They must be few enough for the server to sort."""
        return IndexRange(self._replace(name="PRIMARY"), f"id IN ({sql.numbers(ids)})")


@dataclass(frozen=True)
class IndexRange:
    """The rows of an index that meet a condition on its first columns."""

    index: Index
    condition: str
    values: Sequence[Any] = ()

    def read(self, scan: Scan, start: Position | None, count: int) -> list[Position]:
        """Reads up to `count` positions that follow `start` in the direction of the scan."""
        time, pk = self.index.time_column, self.index.id_column
        past, direction = (">", "ASC") if scan.oldest_first else ("<", "DESC")
        conditions, values = [self.condition], list(self.values)
        for comparison, limit in (("<", scan.before), (">", scan.after)):
            if limit:
                conditions.append(f"{time} {comparison} %s")
                values.append(sql.stamp(limit))
        if start and time:
            conditions.append(f"{time} {past}= %s AND ({time} {past} %s OR {pk} {past} %s)")
            values += [sql.stamp(start.time), sql.stamp(start.time), start.id]
        elif start:
            conditions.append(f"{pk} {past} %s")
            values.append(start.id)
        columns = [time, pk] if time else [pk]
        rows = sql.select(
            f"SELECT {', '.join(columns)} FROM {self.index.forced} WHERE {' AND '.join(conditions)}"
            f" ORDER BY {', '.join(f'{column} {direction}' for column in columns)} LIMIT {count}",
            values,
        )
        return [Position(sql.aware(row[0]) if time else EPOCH, row[-1]) for row in rows]

    def some_ids(self, count: int) -> list[int]:
        """Returns the ids of up to `count` rows, in no fixed order."""
        statement = f"SELECT {self.index.id_column} FROM {self.index.forced} WHERE {self.condition} LIMIT {count}"
        return [pk for (pk,) in sql.select(statement, self.values)]
