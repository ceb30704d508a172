"""Writes error rows as CSV that a spreadsheet opens safely."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from io import StringIO
from itertools import chain

from relay.lme.error_log.error_search import Explained
from relay.operations.formatting import wall_time

_BYTE_ORDER_MARK = "\ufeff"  # Excel needs it to read UTF-8
_COLUMNS: dict[str, Callable[[Explained], object]] = {
    "id": lambda row: row.error.pk,
    "occurred_at": lambda row: row.error.occurred_at and wall_time(row.error.occurred_at),
    "bot_id": lambda row: row.error.bot_id,
    "channel": lambda row: row.error.channel,
    "source_row": lambda row: row.error.queue_id,
    "event_type": lambda row: _as_text(row.error.event_type),
    "error_code": lambda row: _as_text(row.error.error_code),
    "http_status": lambda row: row.error.http_status,
    "meaning": lambda row: row.meaning,
    "delivery_id": lambda row: row.delivery and row.delivery.uuid,
    "channel_name": lambda row: row.channel,
}


def parts(batches: Iterator[Sequence[Explained]]) -> Iterator[str]:
    """Returns the file in parts. The first batch is read now, while a database error can still become a page."""
    start = [_BYTE_ORDER_MARK, _csv([_COLUMNS]), _lines(next(batches))]
    return chain(start, map(_lines, batches))


def _lines(rows: Sequence[Explained]) -> str:
    return _csv([read(row) for read in _COLUMNS.values()] for row in rows)


def _as_text(cell: str) -> str:
    """Puts a quote before text that a spreadsheet would take for a formula."""
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@＝＋－＠")) or cell.startswith(("\t", "\r")) else cell


def _csv(lines: Iterable[Iterable[object]]) -> str:
    text = StringIO()
    csv.writer(text).writerows(lines)
    return text.getvalue()
