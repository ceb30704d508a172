"""Writes an operator's actions into the admin's History. It is stored, so it is in English and holds no secret."""

from collections.abc import Callable, Iterable
from typing import Any

from django.contrib.admin.models import ADDITION, CHANGE, DELETION, LogEntry
from django.db.models import Model
from django.utils.text import Truncator

from relay import languages
from relay.endpoints.services import erasure
from relay.endpoints.services.callers import Caller
from relay.endpoints.subscriptions import custom_headers
from relay.transport import mask

# History is open to Viewers. Of any other field, it says only that it changed.
_PLAIN_FIELDS = (
    *("name", "reference", "email", "language", "contract", "brand", "endpoint_cap", "scopes"),
    *("description", "events", "channels", "throttle_rate", "ordered", "auto_recover", "enabled", "uid"),
    *("group_name", "archived", "deprecated", "schemas", "feature_flags"),
    *("account_id", "account_reference", "type", "occurred_at"),
)
_READERS: dict[str, Callable[[Any], object]] = {
    "url": lambda endpoint: mask(endpoint.url),
    "filter": lambda endpoint: endpoint.filter_json,
    "headers": lambda endpoint: list(custom_headers.masked(endpoint.encrypted_headers)),
}
_VALUE_LENGTH = 300


def record(caller: Caller, row: Model, message: str, kind: int = CHANGE) -> None:
    """Adds an entry, if the caller is an operator."""
    if not caller.operator:
        return
    erasure.note_history(row)
    place = "In the portal: " if caller.link else ""
    with languages.english():
        LogEntry.objects.log_actions(caller.operator.pk, [row], kind, place + message)


def record_addition(caller: Caller, row: Model, fields: Iterable[str]) -> None:
    values = [f"{_label(name)}: {value}." for name in fields if (value := _value(row, name)) not in (None, "empty")]
    record(caller, row, " ".join(["Added.", *values]), ADDITION)


def record_change(caller: Caller, before: Model, after: Model, fields: Iterable[str]) -> None:
    if sentences := [f"{_label(name)}: {_change(before, after, name)}." for name in fields]:
        record(caller, after, " ".join(sentences))


def record_deletion(caller: Caller, row: Model) -> None:
    """Call it before the row is deleted."""
    record(caller, row, "Deleted.", DELETION)


def _label(name: str) -> str:
    return "URL" if name == "url" else name.replace("_", " ").capitalize()


def _change(before: Model, after: Model, name: str) -> str:
    if (old := _value(before, name)) is None:
        return "changed (the value is not recorded)"
    return f"{old} → {_value(after, name)}"


def _value(row: Model, name: str) -> str | None:
    if name not in _READERS and name not in _PLAIN_FIELDS:
        return None
    value = _READERS[name](row) if name in _READERS else getattr(row, name)
    text = ", ".join(value) if isinstance(value, list) else "" if value is None else str(value)
    return f"“{Truncator(text).chars(_VALUE_LENGTH)}”" if text else "empty"
