"""Single values, read as people type them and written as receivers expect them."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, TypeVar
from uuid import UUID

from relay.endpoints.errors import Invalid
from relay.reasons import Reason, gettext_noop
from relay.text import tidy, without_invisible

T = TypeVar("T")

MAX_REFERENCE_LENGTH = 190
UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")
# An unescaped `+` in a query string arrives as a space.
_LOST_PLUS = re.compile(r"(:\d\d(?:[.,]\d+)?) (\d\d:?\d\d)$")
# `fromisoformat` takes any character between date and time, so it would read 1791031151411 as a day in 1791.
_ISO_TIME = re.compile(
    r"""(\d{4}-\d\d-\d\d | (19|2\d)\d{6} | \d{4}-?W\d\d(-?\d)?)
        ([T_\s] \d\d (:?\d\d (:?\d\d ([.,]\d+)?)?)? \s? (Z | [+-]\d\d (:?\d\d){0,2})?)?""",
    re.VERBOSE | re.ASCII,
)


def keyword(word: str) -> str:
    """Returns a typed word in the form in which it is compared: tidied, and in lower case."""
    return tidy(word).lower()


def chosen(word: str, field: str, options: Mapping[str, T]) -> T | None:
    """Returns the option that the word names, or None if the word is blank."""
    if (word := keyword(word)) and word not in options:
        raise Invalid(field, f"must be one of {', '.join(options)}")
    return options.get(word)


def text(value: Any, field: str, max_length: int) -> str:
    """Returns a string that the database can store, trimmed, or raises `Invalid`."""
    if not isinstance(value, str):
        raise Invalid(field, gettext_noop("must be a string"))
    if len(trimmed := value.strip()) > max_length:
        raise Invalid(field, Reason(gettext_noop("is longer than %(limit)s characters"), limit=max_length))
    if UNSTORABLE.search(trimmed):
        raise Invalid(field, gettext_noop("holds a NUL or half of a surrogate pair"))
    return trimmed


def id_as_text(given: Any) -> Any:
    """Returns a whole number or a UUID as text, since apps often have those for ids. Any other value stays as it is."""
    is_number = isinstance(given, int) and not isinstance(given, bool) and abs(given) < 10**40
    return str(given) if is_number or isinstance(given, UUID) else given


def reference(given: Any, field: str) -> str:
    """Reads an account's reference, for every way in. Invisible characters would make two accounts of one customer."""
    return plain_reference(text(id_as_text(given), field, MAX_REFERENCE_LENGTH))


def plain_reference(typed: str) -> str:
    return without_invisible(re.sub(r"\s", " ", typed)).strip()


def row_id(value: Any, field: str) -> int:
    """Reads a row's id from a number or from typed digits."""
    if isinstance(value, str) and len(value) < 40 and tidy(value).isdecimal():
        value = int(tidy(value))
    if isinstance(value, bool) or not isinstance(value, int) or not 0 < value < 2**63:
        raise Invalid(field, gettext_noop("must be a positive whole number"))
    return value


def utc_time(value: Any, field: str) -> datetime:
    """Reads an ISO 8601 date or time. One with no offset is in UTC."""
    with suppress(ValueError, OverflowError):
        if isinstance(value, str) and len(value) < 80:
            written = _LOST_PLUS.sub(r"\1+\2", tidy(value).upper())
            if _ISO_TIME.fullmatch(written):
                value = datetime.fromisoformat(written)
        if isinstance(value, datetime):
            return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
    raise Invalid(field, gettext_noop("must be a time like 2026-10-13T09:05:00Z (ISO 8601, not a Unix timestamp)"))


def iso(at: datetime, precision: str = "auto") -> str:
    """Writes a time in UTC, like 2026-10-13T09:05:00Z."""
    return at.astimezone(UTC).replace(tzinfo=None).isoformat(timespec=precision) + "Z"


def digest(value: str | bytes) -> str:
    """Hashes a value for a column, where a collation would ignore its letter case, accents and trailing spaces."""
    return hashlib.sha256(value.encode(errors="surrogatepass") if isinstance(value, str) else value).hexdigest()


def quoted(value: str) -> str:
    """Makes a user's text short and printable, for a message."""
    return repr(value if len(value) <= 60 else f"{value[:60]}…")
