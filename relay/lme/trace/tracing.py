"""Runs a trace over the three source tables. The admin page and `relay_trace` both show its result."""

from dataclasses import dataclass, field
from typing import NamedTuple

from django.db import DatabaseError
from django.utils.translation import gettext as _

from relay.delivery import sql
from relay.languages import zoned_time
from relay.lme import channels
from relay.lme.host import unknown
from relay.lme.host.bot_settings import ChannelColumns
from relay.lme.host.tables import History, SourceTable
from relay.lme.intake.source import Intake
from relay.lme.models import LineUser
from relay.lme.trace import entries, search
from relay.lme.trace.entries import Entry
from relay.lme.trace.outcomes import Outcomes
from relay.lme.trace.query import TraceQuery
from relay.operations import databases

# A LINE event can be large, so few are in memory together.
_EVENTS_PER_READ = 50


class Note(NamedTuple):
    """Says why the rows of one table are not all listed."""

    table: str
    text: str
    index_sql: str = ""


@dataclass
class Trace:
    query: TraceQuery
    entries: list[Entry] = field(default_factory=list)
    """Oldest first."""
    notes: list[Note] = field(default_factory=list)
    rest: dict[int, int] = field(default_factory=dict)
    """The `after` of a query that goes on where this one stopped. It is empty if there is no more."""
    unreachable: bool = False
    unknown: str = ""
    """Why there are no entries, if the bot or the friend does not exist."""


def run(query: TraceQuery) -> Trace:
    """Traces each table. If a database is down, the tables of the others are still listed."""
    trace = Trace(query)
    for channel in channels.enabled():
        for source in channel.sources:
            if not query.after or source.table.number in query.after:
                try:
                    _trace_table(trace, source, channel.columns)
                except DatabaseError as error:
                    values = {"table": source.name, "problem": databases.explain(source.table.using, error)}
                    trace.notes.append(Note(source.name, _("%(table)s could not be searched. %(problem)s") % values))
                    trace.unreachable = True
    if not trace.entries and not trace.unreachable:
        trace.unknown = unknown.bot(query.bot) or ("" if query.friend is None else unknown.friend(query.friend))
    trace.entries.sort(key=lambda entry: (entry.row.created_at or query.since, entry.table.number, entry.row.id))
    return trace


def _trace_table(trace: Trace, source: Intake, columns: ChannelColumns) -> None:
    table, query = source.table, trace.query
    by_line_id = query.friend is not None and not isinstance(table, History)
    line_id = _line_id(query.friend) if by_line_id else ""
    if by_line_id and not line_id:
        text = _("Friend %(friend)s is not in line_user, so %(table)s was not searched. Give the LINE user id.")
        trace.notes.append(Note(table.name, text % {"friend": query.friend, "table": table.name}))
        return
    found = search.find(table, query, line_id)
    listed = _read(table, found.rows)
    if by_line_id:
        listed = [entry for entry in listed if line_id.lower() in map(str.lower, entry.line_ids)]
    Outcomes(source, columns, query.bot).explain(listed)
    trace.entries += listed
    if found.stopped_at is not None:
        trace.rest[table.number] = found.stopped_at
        trace.notes.append(Note(table.name, _explain_cut(table, found, query), found.missing_index))


def _line_id(friend: int | str | None) -> str:
    if isinstance(friend, int):
        return LineUser.objects.filter(pk=friend).values_list("line_id", flat=True).first() or ""
    return friend or ""


def _read(table: SourceTable, rows: list[search.SourceRow]) -> list[Entry]:
    by_id = {row.id: row for row in rows}
    return [
        entries.describe(table, by_id[row.id], row)
        for ids in sql.batches(list(by_id), max(table.rows_per_request, _EVENTS_PER_READ))
        for row in table.read(ids)
    ]


def _explain_cut(table: SourceTable, found: search.Found, query: TraceQuery) -> str:
    values = {
        "table": table.name,
        "time": zoned_time(found.searched_until or query.since),
        "rows": f"{search.MAX_ROWS_READ:,}",
    }
    if not found.too_costly:
        return _("%(table)s has more rows than fit in one list. They are listed up to %(time)s.") % values
    if found.missing_index:
        text = _(
            "%(table)s cannot be searched cheaply over this range, which holds more than %(rows)s rows of all bots. "
            "It was searched up to about %(time)s. Narrow the range, go on from there, "
            "or ask the host's team for an index on (bot_id, id)."
        )
    else:
        text = _("%(table)s holds more than %(rows)s rows of this bot here. It was searched up to about %(time)s.")
    return text % values
