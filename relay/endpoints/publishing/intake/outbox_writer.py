"""Writes an outbox row from any Python app. It uses neither Django nor the relay's settings."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Protocol

from relay.endpoints.errors import Invalid
from relay.endpoints.formats import event_fields, exact_json, values


class Cursor(Protocol):
    """A MySQL cursor with `%s` placeholders, such as that of mysqlclient, PyMySQL or Django."""

    def execute(self, statement: str, params: Any, /) -> Any: ...


def enqueue(
    cursor: Cursor,
    account: str | int | None,
    type: str,
    data: Mapping[str, Any],
    *,
    account_id: int | None = None,
    occurred_at: datetime | str | None = None,
    members: Sequence[Mapping[str, Any]] | None = None,
    channels: Sequence[str] | None = None,
    idempotency_key: str | None = None,
    ordering_key: str | int | None = None,
    event_id: str | int | None = None,
    database: str | None = "relay",
) -> None:
    """Inserts an event into the outbox, in the cursor's transaction. It is sent if that commits.

    `account` is the account's reference, even if it is a number. To use the relay's id, pass None and `account_id`.
    `database` is the name of the relay's database, or None for the one that the cursor is using.
    Raises `Refusal` for an event that is malformed. A worker checks the rest, such as whether the account exists.
    """
    data_json, members_json = event_fields.serialize(data, members)
    event_fields.data(event_fields.parse(data_json, members_json)[0])
    time = event_fields.occurred_at(occurred_at)
    named = event_fields.account(account_id, account, "account")
    row = {
        "account_id" if isinstance(named, int) else "account_reference": named,
        "type": values.text(type, "type", 100),
        "data": data_json.decode(),
        "occurred_at": time and time.replace(tzinfo=None).isoformat(" "),
        "members": members_json and members_json.decode(),
        "channels": _channels_json(channels),
        "idempotency_key": event_fields.idempotency_key(idempotency_key, "idempotency_key") or None,
        "ordering_key": event_fields.ordering_key(ordering_key) or None,
        "event_id": event_fields.uid(event_id),
    }
    # Without its empty columns, the row also fits the table of a relay that is not yet upgraded.
    row = {column: value for column, value in row.items() if value is not None}
    placeholders = ", ".join(["%s"] * len(row))
    cursor.execute(f"INSERT INTO {_table(database)} ({', '.join(row)}) VALUES ({placeholders})", tuple(row.values()))


def _channels_json(channels: Any) -> str | None:
    if channels is None:
        return None
    if not isinstance(channels, list | tuple):
        raise Invalid("channels", "must be a list of strings")
    return exact_json.dumps(channels, "channels").decode()


def _table(database: str | None) -> str:
    if database is None:
        return "relay_outbox"
    if not database or "`" in database or "%" in database:
        raise Invalid("database", "must be a database's name, without ` or %")
    return f"`{database}`.relay_outbox"
