"""Checks of an event's fields that need no Django, so that `relay.enqueue` can share them."""

from datetime import datetime
from typing import Any

from relay.endpoints.errors import Invalid, TooLarge
from relay.endpoints.formats import exact_json, values
from relay.reasons import Reason, gettext_noop

MAX_EVENT_BYTES = 1024 * 1024
MAX_KEY_LENGTH = 255
MAX_UID_LENGTH = 256


def check_size(size: int) -> None:
    """Raises `TooLarge` if an event of this many bytes is past the limit."""
    if size > MAX_EVENT_BYTES:
        code = gettext_noop("data: an event can have at most 1 MiB (%(limit)s bytes)")
        raise TooLarge(Reason(code, limit=f"{MAX_EVENT_BYTES:,}"))


def serialize(data: Any, members: Any) -> tuple[bytes, bytes | None]:
    """Writes the JSON of an event's data and members from Python's values."""
    return exact_json.dumps(data), None if members is None else exact_json.dumps(members, "members")


def parse(data_json: bytes, members_json: bytes | None) -> tuple[Any, Any]:
    """Reads an event's data and members from their JSON."""
    check_size(len(data_json) + len(members_json or b""))
    return exact_json.loads(data_json, "data"), exact_json.loads(members_json, "members") if members_json else None


def account(account_id: Any, given_reference: Any, reference_field: str) -> int | str:
    """Returns the account's id or its reference. Exactly one of them must be given."""
    text = "" if given_reference is None else values.reference(given_reference, reference_field)
    if account_id is None and not text:
        problem = Reason(
            gettext_noop("is required, unless %(field)s gives the account's reference"), field=reference_field
        )
        raise Invalid("account_id", problem)
    if account_id is not None and text:
        raise Invalid(reference_field, gettext_noop("cannot be given together with account_id"))
    return text or values.row_id(account_id, "account_id")


def data(given: Any) -> dict[str, Any]:
    """Returns an event's data, which must be a JSON object."""
    if given == []:  # PHP writes an empty object as []
        return {}
    if not isinstance(given, dict):
        raise Invalid("data", gettext_noop("must be a JSON object"))
    return given


def occurred_at(given: Any) -> datetime | None:
    """Returns an event's time in UTC, or None if it has none."""
    if given is None:
        return None
    # Outside these years, showing it in another time zone could overflow.
    if not 1000 <= (time := values.utc_time(given, "occurred_at")).year < 9999:
        raise Invalid("occurred_at", gettext_noop("must be in a year from 1000 to 9998"))
    return time


def uid(given: Any) -> str | None:
    """Returns the app's own id for the event, or None if it gives none."""
    if given is None:
        return None
    if not (text := values.text(values.id_as_text(given), "event_id", MAX_UID_LENGTH)):
        raise Invalid("event_id", gettext_noop("cannot be empty"))
    return text


def ordering_key(given: Any) -> str:
    """Returns the key, which is empty if there is none. It is often a row's id, so a number stands for its digits."""
    return "" if given is None else values.text(values.id_as_text(given), "ordering_key", MAX_KEY_LENGTH)


def idempotency_key(given: Any, field: str = "Idempotency-Key") -> str:
    """Returns the key, which is empty if there is none."""
    return "" if given is None else values.text(given, field, MAX_KEY_LENGTH)
