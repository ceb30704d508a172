"""The headers that a customer adds to an endpoint's requests. No message here quotes a header's value."""

import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from django.utils.translation import gettext as _

from relay.endpoints import encryption
from relay.endpoints.contracts import Contract
from relay.endpoints.errors import Conflict, Invalid
from relay.endpoints.formats.values import quoted
from relay.text import tidy

MAX_HEADERS = 20
MAX_NAME_LENGTH = 128
MAX_VALUE_LENGTH = 4096
MAX_TOTAL_LENGTH = 8192

MASK = "•••"
"""Shown in place of a sensitive value. Given as a value, it keeps the one that is stored."""

_SENSITIVE = frozenset({"authorization", "x-api-key", "x-auth-token"})
_FRAMING = frozenset(
    {
        "connection",
        "content-encoding",
        "content-length",
        "content-type",
        "expect",
        "host",
        "http2-settings",
        "keep-alive",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)
# The verifiers of Svix and of Standard Webhooks read either set, whichever the contract sends.
_SIGNATURE = frozenset(f"{brand}-{part}" for brand in ("svix", "webhook") for part in ("id", "timestamp", "signature"))
_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")  # a token, as RFC 9110 defines it
_VALUE = re.compile(r"[\x20-\x7e]*")


def normal_name(name: str) -> str:
    """Returns the form in which names are compared. CGI-style servers cannot tell `_` from `-`."""
    return name.lower().replace("_", "-")


def reserved_names(contract: Contract, brand: str) -> frozenset[str]:
    """Returns the normal names that only the relay may send."""
    of_contract = {normal_name(name.format(brand=brand or contract.brand)) for name in contract.headers}
    return _FRAMING | _SIGNATURE | of_contract


def is_sensitive(name: str) -> bool:
    """Returns whether a header's value must never be shown."""
    return normal_name(name) in _SENSITIVE


def masked(stored: str) -> dict[str, str]:
    """Returns the headers as they may be shown. If no key opens them, there are none to show."""
    return {name: MASK if is_sensitive(name) else value for name, value in (decrypt(stored) or {}).items()}


def encrypt(headers: Mapping[str, str]) -> str:
    """Returns the value to store, which is empty for no headers."""
    return encryption.encrypt(json.dumps(headers)) if headers else ""


def decrypt(stored: str) -> dict[str, str] | None:
    """Returns None if no key opens the headers."""
    if not stored:
        return {}
    text = encryption.decrypt(stored)
    return json.loads(text) if text else None


def to_text(headers: Mapping[str, str]) -> str:
    """Writes the `Name: value` lines that a form shows."""
    return "\n".join(f"{name}: {value}" for name, value in headers.items())


def from_text(text: str) -> dict[str, str]:
    """Reads the `Name: value` lines that someone typed into a form."""
    lines = [line for line in re.split(r"[\r\n]+", text) if line.strip()]
    _check_count(lines)
    headers: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        parts = re.split("[:\N{FULLWIDTH COLON}]", line, maxsplit=1)
        if len(parts) < 2:
            raise _invalid(_("line %(number)d must read like Name: value") % {"number": number})
        if (name := _clean_name(parts[0])) in headers:
            raise _given_twice(name)
        headers[name] = parts[1].strip()
    return headers


def clean(given: Any, reserved: Collection[str], stored: str = "") -> dict[str, str]:
    """Checks a whole set of headers. `stored` supplies the values that are given as `MASK`."""
    current = {normal_name(name): value for name, value in (decrypt(stored) or {}).items()}
    headers: dict[str, str] = {}
    for given_name, value in _as_object(given).items():
        name = _clean_name(given_name)
        if normal_name(name) in reserved:
            raise _invalid(_("%(name)s is set by the relay, and cannot be replaced") % {"name": name})
        if normal_name(name) in map(normal_name, headers):
            raise _given_twice(name)
        headers[name] = _clean_value(name, current.get(normal_name(name), MASK) if value == MASK else value)
    if sum(len(name) + len(value) for name, value in headers.items()) > MAX_TOTAL_LENGTH:
        raise _invalid(_("can have at most %(limit)d characters in all") % {"limit": MAX_TOTAL_LENGTH})
    return headers


def merge(stored: str, changes: Any, remove: Collection[str]) -> dict[str, Any]:
    """Returns the stored headers with these changes, still to be checked. A value of None also removes a header."""
    if (current := decrypt(stored)) is None:
        raise Conflict(_("The stored headers cannot be decrypted. Replace all of them"), "unreadable_headers")
    changes = _as_object(changes)
    _check_count(remove)
    replaced = {normal_name(_clean_name(name)) for name in (*changes, *remove)}
    kept = {name: value for name, value in current.items() if normal_name(name) not in replaced}
    return kept | {name: value for name, value in changes.items() if value is not None}


def _as_object(given: Any) -> dict[str, Any]:
    if given is None or given == []:  # PHP writes an empty object as []
        return {}
    if not isinstance(given, dict):
        raise _invalid(_("must be an object of names and values"))
    _check_count(given)
    return given


def _check_count(headers: Collection[str]) -> None:
    if len(headers) > MAX_HEADERS:
        raise _invalid(_("can have at most %(limit)d headers") % {"limit": MAX_HEADERS})


def _clean_name(given: str) -> str:
    name = tidy(given[: 2 * MAX_NAME_LENGTH])
    if len(given.strip()) > MAX_NAME_LENGTH or not _NAME.fullmatch(name):
        problem = _("%(name)s is not a header name, which has up to %(limit)d letters, digits and hyphens")
        # A whole line may have been pasted as the name, so only its first word is quoted.
        first_word = re.split(r"[:\s]", name, maxsplit=1)[0]
        shown = first_word if first_word == name else f"{first_word}…"
        raise _invalid(problem % {"name": quoted(shown), "limit": MAX_NAME_LENGTH})
    return name


def _clean_value(name: str, given: Any) -> str:
    if not isinstance(given, str):
        raise _invalid(_("the value of %(name)s must be a string") % {"name": name})
    if len(value := given.strip()) > MAX_VALUE_LENGTH:
        problem = _("the value of %(name)s is longer than %(limit)d characters")
        raise _invalid(problem % {"name": name, "limit": MAX_VALUE_LENGTH})
    if not _VALUE.fullmatch(value):
        raise _invalid(_("the value of %(name)s must be one line of printable ASCII characters") % {"name": name})
    return value


def _given_twice(name: str) -> Invalid:
    return _invalid(_("%(name)s is given twice") % {"name": name})


def _invalid(problem: str) -> Invalid:
    return Invalid("headers", problem)
