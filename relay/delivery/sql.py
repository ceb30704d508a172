"""Plain SQL for the paths that every delivery takes, where the ORM would cost more than the request does."""

from binascii import hexlify
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, DatabaseError, OperationalError, connection, connections
from django.db.transaction import atomic

P = ParamSpec("P")
T = TypeVar("T")

LOCK_WAIT_TIMEOUT, DEADLOCK = 1205, 1213
_SELECTS_PER_UNION = 400  # SQLite allows 500
_NO_TABLE, _NO_COLUMN, _DENIED = 1146, 1054, (1142, 1143)
_MOST_STATEMENT_BYTES = 3 * 1024 * 1024
_KEYS_PER_DELETE = 500
_SHORTEST_RANGE = 20
_UPSERT = " ON DUPLICATE KEY UPDATE "


def select(statement: str, params: Sequence[Any] = (), using: str = DEFAULT_DB_ALIAS) -> Sequence[Any]:
    with connections[using].cursor() as cursor:
        cursor.execute(statement, params)
        rows: Sequence[Any] = cursor.fetchall()
        return rows


def execute(statement: str, params: Sequence[Any] = (), using: str = DEFAULT_DB_ALIAS) -> int:
    """Returns the number of rows matched."""
    with connections[using].cursor() as cursor:
        cursor.execute(statement, params)
        return int(cursor.rowcount)


def insert(
    table: str, columns: str, rows: Sequence[Sequence[Any]], suffix: str = "", using: str = DEFAULT_DB_ALIAS
) -> None:
    if not rows:
        return
    with connections[using].cursor() as cursor:
        if not is_mysql(using):
            cursor.executemany(f"INSERT INTO {table} ({_quoted(columns)}) VALUES ({marks(rows[0])}){suffix}", rows)
            return
        driver = connections[using].connection
        literals = [_literals(column, driver) for column in zip(*rows, strict=True)]
    insert_literals(table, columns, list(map(b",".join, zip(*literals, strict=True))), suffix, using)


def insert_literals(
    table: str, columns: str, rows: Sequence[bytes], suffix: str = "", using: str = DEFAULT_DB_ALIAS
) -> None:
    """Inserts rows that are written as SQL already, such as `1,NULL`, with as few statements as the server takes."""
    if suffix.startswith(_UPSERT) and _has_row_aliases():
        suffix = f" AS new ({', '.join(_inserted(name.strip(' `')) for name in columns.split(','))}){suffix}"
    start, between = f"INSERT INTO {table} ({_quoted(columns)}) VALUES ", b"),("
    room = statement_bytes(using) - len(start) - len(suffix)
    with connections[using].cursor() as cursor:
        for batch in batches_by_size(rows, lambda row: len(row) + len(between), room):
            statement: Any = b"%b(%b)%b" % (start.encode(), between.join(batch), suffix.encode())
            cursor.execute(statement if is_mysql(using) else statement.decode())


def statement_bytes(using: str = DEFAULT_DB_ALIAS) -> int:
    """Returns how large a statement of many rows should be. A small `max_allowed_packet` lowers it."""
    if not is_mysql(using):
        return _MOST_STATEMENT_BYTES
    connections[using].ensure_connection()
    return min(_MOST_STATEMENT_BYTES, int(connections[using].connection.max_packet) - 1024)


def _literals(column: Sequence[Any], driver: Any) -> list[bytes]:
    """Returns a column's values as SQL. `executemany` would find out the type of each one, and escape repeats anew."""
    types = set(map(type, column))
    if types == {int}:
        return [b"%d" % value for value in column]
    if types == {bytes}:
        return [b"X'%b'" % hexlify(value) for value in column]  # escaping takes ten times as long
    escape = (lambda text: driver.string_literal(text.encode())) if types == {str} else driver.literal
    literal_of = {value: escape(value) for value in set(column)}
    return list(map(literal_of.__getitem__, column))


def insert_one(table: str, columns: str, row: Sequence[Any]) -> int:
    """Inserts a row and returns its id."""
    with connection.cursor() as cursor:
        cursor.execute(f"INSERT INTO {table} ({_quoted(columns)}) VALUES ({marks(row)})", row)
        return int(cursor.lastrowid)


def _quoted(columns: str) -> str:
    """Quotes a list of column names, since new servers reserve new words: MySQL 8.4 reserves `manual`."""
    return ", ".join(f"`{name.strip(' `')}`" for name in columns.split(","))


def add_up(table: str, key: str, rows: Sequence[Sequence[Any]]) -> None:
    """Adds each row's last item to the `value` of the row with that key."""
    insert(table, f"{key}, value", sorted(map(tuple, rows)), or_add(["value"]))


def or_add(columns: Sequence[str]) -> str:
    """Returns a suffix for `insert`. It adds these columns to those of a row that has the same key."""
    return _or_set([f"{column} = {column} + {_inserted(column)}" for column in columns])


def or_update(columns: Sequence[str]) -> str:
    """Returns a suffix for `insert`. It overwrites these columns of a row that has the same key."""
    return _or_set([f"{column} = {_inserted(column)}" for column in columns])


def or_keep_greater(column: str) -> str:
    """Returns a suffix for `insert`. In a row that has the same key, this column is only raised, or set if NULL."""
    new = _inserted(column)
    return _or_set([f"{column} = CASE WHEN {column} > {new} THEN {column} ELSE {new} END"])


def _or_set(assignments: Sequence[str]) -> str:
    """Returns the clause that changes the row with the same key, in place of an insert."""
    return (_UPSERT if is_mysql() else " ON CONFLICT DO UPDATE SET ") + ", ".join(assignments)


def _inserted(column: str) -> str:
    """Returns how that clause names the value which was to be inserted."""
    if not is_mysql():
        return f"excluded.{column}"
    return f"new_{column}" if _has_row_aliases() else f"VALUES({column})"


def _has_row_aliases() -> bool:
    """MySQL has deprecated `VALUES()` in favour of an alias for the new row. MariaDB has no such alias."""
    server: Any = connection
    return not server.mysql_is_mariadb and bool(server.mysql_version >= (8, 0, 19))


def delete(table: str, column: str, ids: Iterable[int]) -> None:
    """Deletes by primary key, and waits for no other row's lock."""
    keys = list(ids)
    if len(keys) < 2 or not is_mysql():
        execute(f"DELETE FROM {table} WHERE {column} IN ({numbers(keys)})")
        return
    # Given a list, a DELETE scans a small table in spite of any hint. A join goes by key.
    for batch in batches(keys, _KEYS_PER_DELETE):
        chosen = _as_table(batch)
        execute(f"DELETE {table} FROM ({chosen}) AS chosen STRAIGHT_JOIN {by_key(table)} ON {column} = chosen_key")


def _as_table(keys: Sequence[int]) -> str:
    """Returns SQL for a table with the column `chosen_key`. MariaDB reads a list of values much faster than a union."""
    if connection.mysql_is_mariadb:  # type: ignore[attr-defined]
        return f"SELECT NULL AS chosen_key UNION ALL VALUES ({'),('.join(map(int.__repr__, keys))})"
    return " UNION ALL ".join(f"SELECT {key:d} AS chosen_key" for key in keys)


def by_key(table: str, using: str = DEFAULT_DB_ALIAS) -> str:
    """Returns the table with a hint to use its primary key.

    Given many ids, MySQL may scan a small table instead, and then waits for rows that others have locked.
    """
    return f"{table} FORCE INDEX (PRIMARY)" if is_mysql(using) else table


def by_index(table: str, index: str) -> str:
    """Returns the table with a hint to use this index, for a query whose cost must not depend on statistics."""
    return f"{table} FORCE INDEX ({index})" if is_mysql() else table


def for_update() -> str:
    """Returns the clause that locks selected rows. A SQLite transaction holds the whole database already."""
    return " FOR UPDATE" if is_mysql() else ""


def is_mysql(using: str = DEFAULT_DB_ALIAS) -> bool:
    """Returns True for MySQL or MariaDB, and False for SQLite. The SQL here is written for no other database."""
    vendor = connections[using].vendor
    if vendor not in ("mysql", "sqlite"):
        raise ImproperlyConfigured(f"The database '{using}' is {vendor}. Only MySQL, MariaDB and SQLite are supported.")
    return vendor == "mysql"


def is_contention(error: DatabaseError) -> bool:
    return error.args[0] in (LOCK_WAIT_TIMEOUT, DEADLOCK)


def is_missing_table(error: DatabaseError) -> bool:
    return error.args[0] == _NO_TABLE or str(error).startswith("no such table")


def is_missing_column(error: DatabaseError) -> bool:
    return error.args[0] == _NO_COLUMN or str(error).startswith("no such column")


def is_denied(error: DatabaseError) -> bool:
    return error.args[0] in _DENIED


def select_each(selects: Sequence[str], params: Sequence[Any]) -> list[Any]:
    """Returns the rows of many small SELECT statements, which all have equally many parameters, in few round trips."""
    rows: list[Any] = []
    each = len(params) // len(selects) if selects else 0
    for start in range(0, len(selects), _SELECTS_PER_UNION):
        end = start + _SELECTS_PER_UNION
        rows += select(union(selects[start:end]), params[start * each : end * each])
    return rows


def union(selects: Iterable[str]) -> str:
    """Joins SELECT statements, each of which may have its own ORDER BY and LIMIT."""
    start = "(" if is_mysql() else "SELECT * FROM ("
    return " UNION ALL ".join(f"{start}{select})" for select in selects)


def numbers(values: Iterable[int]) -> str:
    return ",".join(map(int.__repr__, values)) or "NULL"


def by_id(column: str, values: Mapping[int, int]) -> str:
    """Returns SQL for a number that depends on the id in this column. It is NULL for any other id."""
    return f"CASE {column} {' '.join(f'WHEN {pk:d} THEN {value:d}' for pk, value in values.items())} END"


def among(column: str, values: Iterable[int]) -> str:
    """Returns a condition for reading these ids. The server reads a run of them much faster as a range.

    Do not write with it: a range can wait for the lock on the row after its end.
    """
    ids, start = sorted(set(values)), 0
    ranges: list[str] = []
    singles: list[int] = []
    while start < len(ids):
        end = start + _SHORTEST_RANGE
        if end <= len(ids) and ids[end - 1] - ids[start] == _SHORTEST_RANGE - 1:
            # Within a run, each id is the same distance from its place in the list.
            end = bisect_right(range(len(ids)), ids[start] - start, end, key=lambda place: ids[place] - place)
            ranges.append(f"{column} BETWEEN {ids[start]:d} AND {ids[end - 1]:d}")
        else:
            singles += ids[start:end]
        start = end
    if singles or not ranges:
        ranges.append(f"{column} IN ({numbers(singles)})")
    return f"({' OR '.join(ranges)})"


def marks(values: Sequence[Any]) -> str:
    return ",".join(["%s"] * len(values))


def stamp(time: datetime) -> str:
    """Returns a time as our own tables store it: in UTC, with no zone."""
    return time.astimezone(UTC).isoformat(" ").removesuffix("+00:00")


def aware(stored: datetime | str) -> datetime:
    """Returns a stored time with its zone. SQLite gives text for a column that has passed through a UNION."""
    if isinstance(stored, str):
        stored = datetime.fromisoformat(stored)
    return datetime.combine(stored, stored.time(), UTC)  # three times as fast as `replace`


def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def batches_by_size(items: Iterable[T], size_of: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """Cuts the items into batches whose sizes add up to at most `limit`. A larger item is a batch of its own."""
    batch: list[T] = []
    total = 0
    for item in items:
        size = size_of(item)
        if batch and total + size > limit:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size
    if batch:
        yield batch


def transaction(function: Callable[P, T]) -> Callable[P, T]:
    """Runs the function in a transaction. If that is the outermost one, a deadlock starts it again."""

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        tries_left = 0 if connection.in_atomic_block else 4
        while True:
            try:
                with atomic(savepoint=False):
                    return function(*args, **kwargs)
            except OperationalError as error:
                if error.args[0] != DEADLOCK or not tries_left:
                    raise
                tries_left -= 1

    return run
