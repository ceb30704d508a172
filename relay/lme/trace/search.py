"""Finds a bot's rows in one of the host's tables, at a cost that does not grow with the table.

The tables have no index on bot or time. But ids rise with time, so a binary search on the primary key turns the
time range into a range of ids, and only that range is read.
"""

from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db import connections

from relay.delivery import sql
from relay.lme.host import history_scan, time_search, wall_clock
from relay.lme.host.tables import History, SourceTable
from relay.lme.trace.query import TraceQuery
from relay.lme.writeback.flags import Flag

MAX_ROWS_READ = 100_000
"""The most rows of one table that one trace makes the host read."""

# Times and ids are only roughly in the same order, so the range is wider than asked in both.
_TIME_MARGIN = timedelta(minutes=1)
_ID_MARGIN = 1000


class SourceRow(NamedTuple):
    id: int
    created_at: datetime | None
    flag: int | None
    pending: bool
    """The flag does not say that the row was seen. It is always true in a table without a flag."""
    ready: bool
    repeat: bool


class Found(NamedTuple):
    rows: list[SourceRow]
    stopped_at: int | None = None
    """The last id that was searched, if the search did not reach the end of the range."""
    too_costly: bool = False
    """It stopped because of `MAX_ROWS_READ`, not because the list was full."""
    searched_until: datetime | None = None
    missing_index: str = ""
    """The statement that creates an index which would have let it search further."""


def find(table: SourceTable, query: TraceQuery, line_id: str = "") -> Found:
    """Returns the query's rows in one table.

    On channel 1 a friend is known only by `line_id`, and the rows that merely contain it are found too.
    """
    first, last = _id_range(table, query)
    first = max(first, query.after.get(table.number, -1) + 1)
    scan, end, index = sql.by_key(table.name, table.using), last, None
    if last - first > MAX_ROWS_READ:
        index = _index_on_bot(table)
        if index and sql.is_mysql(table.using):
            scan = f"{table.name} FORCE INDEX (`{index}`)"
        end = _end_within_limit(table, scan, first, last, query.bot if index else None)
    rows = _matching(table, scan, first, end, query, line_id)
    if len(rows) > query.limit:
        last_listed = rows[query.limit - 1]
        return Found(rows[: query.limit], last_listed.id, searched_until=last_listed.created_at)
    if end < last:
        advice = "" if index else f"CREATE INDEX idx_{table.name}_bot_id ON {table.name} (bot_id, id);"
        return Found(rows, end, True, time_search.time_near(table, end), advice)
    return Found(rows)


def _id_range(table: SourceTable, query: TraceQuery) -> tuple[int, int]:
    """Returns the first and last id between which the rows of the query's time range lie."""
    lowest, highest = table.select("MIN(id)")[0][0] or 0, table.last_id()
    first, _ = time_search.bisect(table, lowest, highest, wall_clock.earliest(query.since - _TIME_MARGIN))
    _, last = time_search.bisect(table, first, highest, wall_clock.latest(query.until + _TIME_MARGIN))
    return max(first - _ID_MARGIN, lowest), min(last + _ID_MARGIN, highest)


def _index_on_bot(table: SourceTable) -> str | None:
    """Returns the name of an index that gives one bot's rows in id order, if the host has made one."""
    connection = connections[table.using]
    with connection.cursor() as cursor:
        constraints = connection.introspection.get_constraints(cursor, table.name)
    for name, constraint in constraints.items():
        columns = [str(column).lower() for column in constraint["columns"]]
        if constraint["index"] and columns[:2] in (["bot_id"], ["bot_id", "id"]):
            return str(name)
    return None


def _end_within_limit(table: SourceTable, scan: str, first: int, last: int, bot: int | None) -> int:
    """Returns the id at which a search has read `MAX_ROWS_READ` rows. With `bot`, only that bot's rows count."""
    of_bot = "" if bot is None else f" AND bot_id = {bot:d}"
    found = sql.select(
        f"SELECT id FROM {scan} WHERE id BETWEEN {first:d} AND {last:d}{of_bot}"
        f" ORDER BY id LIMIT 1 OFFSET {MAX_ROWS_READ - 1}",
        using=table.using,
    )
    return int(found[0][0]) if found else last


def _matching(table: SourceTable, scan: str, first: int, last: int, query: TraceQuery, line_id: str) -> list[SourceRow]:
    """Returns one row more than the limit, if there are that many."""
    about_friend, params = _about_friend(table, query.friend, line_id)
    flag = f"`{table.flag}`" if table.flag else "NULL"
    of_state = f"{flag} = {Flag.SKIPPED}" if query.only_skipped and table.flag else "TRUE"
    rows = sql.select(
        f"SELECT id, CAST(created_at AS CHAR), {flag}, {table.pending}, {table.ready}, {table.unwanted} FROM {scan}"
        f" WHERE id BETWEEN {first:d} AND {last:d} AND bot_id = {query.bot:d} AND created_at BETWEEN %s AND %s"
        f" AND {about_friend} AND {of_state} ORDER BY id LIMIT {query.limit + 1:d}",
        [wall_clock.earliest(query.since), wall_clock.latest(query.until), *params],
        table.using,
    )
    return [SourceRow(pk, wall_clock.read(time), flag, *map(bool, states)) for pk, time, flag, *states in rows]


def _about_friend(table: SourceTable, friend: int | str | None, line_id: str) -> tuple[str, list[Any]]:
    if friend is None or isinstance(table, History):
        return history_scan.about_friend(friend)
    return "INSTR(LOWER(request), %s) > 0", [f'"{line_id.lower()}"']
