"""Writes a trace as `relay_trace` prints it."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.utils import timezone

from relay.languages import zoned_time
from relay.lme.trace.entries import Entry, Status
from relay.lme.trace.query import format_position
from relay.lme.trace.tracing import Trace


def as_json(trace: Trace, *, with_values: bool) -> dict[str, Any]:
    query = trace.query
    return {
        "bot": query.bot,
        "since": _iso(query.since),
        "until": _iso(query.until),
        "friend": query.friend,
        "unknown": trace.unknown or None,
        "complete": not trace.notes,
        "notes": [{"table": note.table, "text": note.text, "index": note.index_sql or None} for note in trace.notes],
        "next": format_position(trace.rest) or None,
        "rows": [_row(entry) | ({"value": entry.private_text} if with_values else {}) for entry in trace.entries],
    }


def as_lines(trace: Trace, *, with_values: bool) -> Iterator[str]:
    query = trace.query
    yield f"Rows of bot {query.bot} from {zoned_time(query.since)} to {zoned_time(query.until)}: {len(trace.entries):,}"
    if trace.unknown:
        yield trace.unknown
    for entry in trace.entries:
        yield ""
        yield _heading(entry) + (f"  {entry.private_text!r}" if with_values and entry.private_text else "")
        yield f"    {entry.status.label}. {entry.explanation}"
        references = {
            "superseded by row": entry.superseded_by,
            "delivery": entry.delivery and entry.delivery.uuid,
            "error row": entry.error_row,
        }
        if any(references.values()):
            yield "    " + ", ".join(f"{name} {value}" for name, value in references.items() if value)
    for note in trace.notes:
        yield f"\n{note.text}" + (f"\n    {note.index_sql}" if note.index_sql else "")
    if trace.rest:
        yield f"\nTo go on, run this again with --after {format_position(trace.rest)}"


def _heading(entry: Entry) -> str:
    time = zoned_time(entry.row.created_at) if entry.row.created_at else ""
    event = " ".join(str(part) for part in (entry.event_type, entry.item, entry.action) if part not in (None, ""))
    friend = " ".join(map(str, filter(None, [entry.friend, *entry.line_ids])))
    # The host's text could hold a terminal's control characters.
    printable = "".join(filter(str.isprintable, f"{event}  {friend and f'friend {friend}'}"))
    return f"{time}  {entry.table.name} {entry.row.id}  {printable}".rstrip()


def _row(entry: Entry) -> dict[str, Any]:
    delivery = entry.delivery
    return {
        "table": entry.table.name,
        "id": entry.row.id,
        "created_at": _iso(entry.row.created_at),
        "type": entry.event_type,
        "action": entry.action or None,
        "tag_or_field_id": entry.item,
        "friend_id": entry.friend,
        "line_ids": entry.line_ids,
        "flag": entry.row.flag,
        "status": entry.status.value,
        "explanation": entry.explanation,
        "inferred": entry.inferred,
        "superseded_by": entry.superseded_by,
        "delivery_id": delivery.uuid if delivery else None,
        "delivered_at": _iso(delivery.finished_at) if delivery and entry.status == Status.DELIVERED else None,
        "error_row": entry.error_row,
    }


def _iso(time: datetime | None) -> str | None:
    return timezone.localtime(time).isoformat(timespec="seconds") if time else None
