"""Turns the rows that apps insert into events. Ids commit out of order, so there is no cursor: a taken row is deleted.

`steps` chooses the rows.
"""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django.db import DataError, Error, IntegrityError
from django.db.models import QuerySet
from django.db.transaction import TransactionManagementError

from relay.delivery import clock, sql
from relay.delivery.integration.channel import Unseen
from relay.endpoints.errors import Refusal
from relay.endpoints.formats import event_fields, exact_json
from relay.endpoints.models import OutboxRow
from relay.endpoints.publishing import drafts
from relay.endpoints.publishing.batch import Batch
from relay.endpoints.publishing.drafts import Draft
from relay.endpoints.publishing.intake import awaited
from relay.reasons import Reason, dumps, gettext_noop

logger = logging.getLogger(__name__)

_WEIGHT_PER_TRANSACTION = 250

_REASON_LENGTH = 255
_CODED_LENGTH = 500
# MySQL's errors for a statement that is too large, and for text that a column cannot hold.
_CONTENT_ERRORS = (1153, 1301, 1366)


class WaitingRow(NamedTuple):
    """An outbox row's id, and its size in bytes."""

    id: int
    size: int


class _Reason(NamedTuple):
    """Why a row is refused, and what it waits for if that may yet be created."""

    text: str
    awaits: str | None = None


class _Row(NamedTuple):
    """An outbox row. Its text comes as bytes, so that no malformed value can fail the query."""

    id: int
    account_id: Any
    account_reference: bytes | None
    type: bytes | None
    data: bytes | None
    members: bytes | None
    channels: bytes | None
    occurred_at: bytes | None
    idempotency_key: bytes | None
    ordering_key: bytes | None
    event_id: bytes | None
    created_at: bytes | None


def take(rows: Sequence[WaitingRow]) -> int:
    """Takes in or refuses the rows in the given order, until a step is full. Returns how many it dealt with."""
    try:
        return _take(rows)
    except Exception as error:
        if not may_be_caused_by_content(error):
            raise
    # Nothing was stored. Taken alone, a row that is at fault fails by itself.
    for row in rows:
        _take_alone(row)
    return len(rows)


def unseen(limit: int) -> Unseen:
    """Counts the rows that wait, up to `limit`, and gives the time of the oldest."""
    waiting = OutboxRow.objects.filter(refused_at=None).order_by("pk")
    return Unseen(waiting[:limit].count(), waiting.values_list("created_at", flat=True).first())


def try_again(rows: QuerySet[OutboxRow]) -> int:
    """Lets workers take refused rows in again, and returns how many there were."""
    return rows.exclude(refused_at=None).update(refused_at=None, reason="", awaits=None)


def check(row: OutboxRow) -> None:
    """Raises the `Refusal` that a worker would give a row with these values. It stores nothing."""
    columns = (getattr(row, name) for name in _Row._fields[2:])
    draft = _draft(_Row(row.pk, row.account_id, *(None if each is None else str(each).encode() for each in columns)))
    Batch([draft]).add(draft)


def _take_alone(row: WaitingRow) -> None:
    try:
        try:
            _take([row])
        except IntegrityError:  # someone has just published the same idempotency key, which a second try sees
            _take([row])
    except Exception as error:
        if not may_be_caused_by_content(error):
            raise
        logger.exception("Outbox row %d could not be taken in", row.id)
        code = gettext_noop("It could not be taken in: %(error)s. The worker's log has the details")
        _refuse({row.id: _Reason(Reason(code, error=type(error).__name__))})


def may_be_caused_by_content(error: Exception) -> bool:
    """Returns False for a fault of our database or machine, which must not get a row refused."""
    if isinstance(error, DataError | IntegrityError | TransactionManagementError):
        return True
    if isinstance(error, Error):
        return bool(error.args) and error.args[0] in _CONTENT_ERRORS
    return not isinstance(error, MemoryError | OSError)


@sql.transaction
def _take(rows: Sequence[WaitingRow]) -> int:
    readable, reasons = _read(rows)
    batch = Batch(list(readable.values()))
    taken, count = [], 0
    for row in rows:
        if batch.weight >= _WEIGHT_PER_TRANSACTION:
            break
        count += 1
        if row.id in readable:
            try:
                batch.add(readable[row.id])
                taken.append(row.id)
            except Refusal as refusal:
                reasons[row.id] = _Reason(_reason_of(refusal), awaited.name_of_missing(readable[row.id], refusal))
    batch.save()
    _refuse(reasons)
    sql.delete("relay_outbox", "id", taken)
    return count


def _read(rows: Sequence[WaitingRow]) -> tuple[dict[int, Draft], dict[int, _Reason]]:
    """Returns the drafts, and the reasons for the malformed rows. Rows that another worker took are in neither."""
    readable, reasons = {}, {}
    for row in rows:
        try:
            event_fields.check_size(row.size)
        except Refusal as refusal:
            reasons[row.id] = _Reason(_reason_of(refusal))
    for locked in _lock([row.id for row in rows if row.id not in reasons]):
        try:
            readable[locked.id] = _draft(locked)
        except Refusal as refusal:
            reasons[locked.id] = _Reason(_reason_of(refusal))
    return readable, reasons


def _lock(ids: Sequence[int]) -> list[_Row]:
    """Locks and reads the rows. Every worker starts at an account's first, so a second waits and the order is kept."""
    binary = "BINARY" if sql.is_mysql() else "BLOB"
    texts = ", ".join(f"CAST({column} AS {binary})" for column in _Row._fields[2:])
    found = sql.select(
        f"SELECT id, account_id, {texts} FROM {sql.by_key('relay_outbox')}"
        f" WHERE id IN ({sql.numbers(ids)}) AND refused_at IS NULL ORDER BY id{sql.for_update()}"
    )
    return list(map(_Row._make, found))


def _draft(row: _Row) -> Draft:
    data, members = event_fields.parse(row.data or b"", row.members)
    draft = drafts.read(
        row.account_id,
        _text(row.type) or "",
        data,
        _text(row.occurred_at),
        members,
        _text(row.idempotency_key),
        reference=_text(row.account_reference),
        reference_field="account_reference",
        channels=exact_json.loads(row.channels, "channels") if row.channels else None,
        ordering_key=_text(row.ordering_key),
        uid=_text(row.event_id),
    )
    return draft._replace(written_at=_written_at(row))


def _written_at(row: _Row) -> datetime | None:
    try:
        return sql.aware(_text(row.created_at) or "")
    except ValueError:  # the app has set the column itself, to a zero date
        return None


def _text(column: bytes | None) -> str | None:
    return column.decode(errors="surrogateescape") if column else None


def _reason_of(refusal: Refusal) -> str:
    """Returns the refusal's message, as a reason that a page can translate."""
    problem = refusal.problem if isinstance(refusal.problem, Reason) else Reason(refusal.problem)
    return Reason("%(field)s: %(problem)s", field=refusal.field, problem=problem) if refusal.field else problem


def _refuse(reasons: Mapping[int, _Reason]) -> None:
    rows_by_reason = defaultdict(list)
    for pk, reason in reasons.items():
        rows_by_reason[reason].append(pk)
    for reason, ids in rows_by_reason.items():
        text = reason.text.encode(errors="backslashreplace").decode()[:_REASON_LENGTH]
        coded = dumps(reason.text, _CODED_LENGTH).encode(errors="replace").decode()
        sql.execute(
            f"UPDATE {sql.by_key('relay_outbox')} SET refused_at = %s, reason = %s, coded_reason = %s, awaits = %s"
            f" WHERE id IN ({sql.numbers(ids)})",
            [sql.stamp(clock.now()), text, coded, reason.awaits],
        )
