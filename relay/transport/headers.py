"""Builds and checks the headers of a request."""

import re
from collections.abc import Mapping

from relay.reasons import gettext_noop
from relay.transport.result import Failure, TransportError
from relay.transport.urls import Url

# Common firewall rules answer 403 to a request without `User-Agent` or `Accept`.
_DEFAULTS = {
    "Accept": "*/*",
    "Accept-Encoding": "identity",
    "Content-Type": "application/json",
    "User-Agent": "webhook-relay",
}
_DEFAULT_BY_KEY = {name.lower(): (name, value) for name, value in _DEFAULTS.items()}
_NAME_CHARACTERS = re.compile(r"[\w!#$%&'*+.^`|~-]*", re.ASCII)  # RFC 9110
_VALUE_CHARACTERS = re.compile(r"[\t -~\x80-\xff]*")


def for_request(url: Url, given: Mapping[str, str], body: bytes) -> dict[str, str]:
    """Returns every header to send. A given one replaces a default in any letter case, but cannot frame the body."""
    by_key = {"host": ("Host", url.authority), **_DEFAULT_BY_KEY}
    for name, value in given.items():
        by_key[name.lower()] = (name, str(value))
    by_key.pop("transfer-encoding", None)
    by_key["content-length"] = ("Content-Length", str(len(body)))
    if url.authorization:
        by_key["authorization"] = ("Authorization", url.authorization)
    headers = dict(by_key.values())
    names_are_valid = "" not in headers and _NAME_CHARACTERS.fullmatch("".join(headers))
    if not names_are_valid or not _VALUE_CHARACTERS.fullmatch("".join(headers.values())):
        raise TransportError(Failure.LOCAL, gettext_noop("A header's name or value cannot be sent"))
    return headers
