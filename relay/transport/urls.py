"""The one URL parser: what is checked is what is dialled."""

import re
from base64 import b64encode
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import IPv6Address
from string import punctuation
from urllib.parse import quote, unquote_to_bytes

import idna

from relay.transport.result import Failure, TransportError

MAX_LENGTH = 2048

_URL = re.compile(
    r"https://(?:(?P<userinfo>[^/?#]*)@)?(?P<host>\[[^]/?#]*]|[^:/?#]*)(?::(?P<port>[^/?#]*))?(?P<rest>[/?#].*)?",
    re.IGNORECASE,
)
_HOST_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}\.?")
_COMMON_SEGMENT = re.compile(r"|v\d|api|line|lme|bot|notify|receive|(?:webhook|hook|callback|event|service|friend)s?")
_INVISIBLE = "\ufeff\u200b"  # they come along when a URL is pasted
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Url:
    host: str
    port: int
    target: str
    authorization: str | None


@lru_cache(maxsize=8192)
def parse(text: str) -> Url:
    text = text.strip().strip(_INVISIBLE).strip()
    if len(text) > MAX_LENGTH:
        raise _bad(f"is longer than {MAX_LENGTH} characters")
    if _UNPRINTABLE.search(text):
        raise _bad("holds a control character")
    if not (match := _URL.fullmatch(text)):
        raise _bad("must start with https://")
    if "\\" in text[: match.end("host")]:
        # Parsers disagree on where such a host begins.
        raise _bad("holds a backslash before its path")
    target = (match["rest"] or "").partition("#")[0]
    # Only what cannot travel in a request line is escaped. The customer's own escapes stay as written.
    target = quote(target if target.startswith("/") else f"/{target}", safe=punctuation)
    return Url(_host(match["host"]), _port(match["port"]), target, _basic(match["userinfo"]))


def mask(text: str) -> str:
    """The URL for lists: its origin and the commonest words of a path. Any other segment may be a token."""
    try:
        url = parse(text)
    except TransportError:
        return "(unusable URL)" if text.strip() else ""
    path, query, _ = url.target.partition("?")
    shown = (part if _COMMON_SEGMENT.fullmatch(part) else "•••" for part in path.split("/"))
    host = f"[{url.host}]" if ":" in url.host else url.host
    origin = f"{'•••@' if url.authorization else ''}{host}{'' if url.port == 443 else f':{url.port}'}"
    return f"https://{origin}{'/'.join(shown)}{'?•••' if query else ''}"


def _host(text: str) -> str:
    try:
        if text.startswith("[") and "%" not in text:
            return str(IPv6Address(text[1:-1]))
        host = text.lower() if text.isascii() else idna.encode(text, uts46=True).decode()
    except ValueError:
        host = ""
    if len(host) > 254 or not _HOST_NAME.fullmatch(host):
        raise _bad("has no valid host name")
    return host


def _port(text: str | None) -> int:
    if not text:
        return 443
    if not re.fullmatch(r"\d{1,5}", text) or not 0 < int(text) < 65536:
        raise _bad("has no valid port")
    return int(text)


def _basic(userinfo: str | None) -> str | None:
    if not userinfo:
        return None
    user, _, password = userinfo.partition(":")
    return "Basic " + b64encode(unquote_to_bytes(f"{user}:{password}")).decode()


def _bad(why: str) -> TransportError:
    return TransportError(Failure.BAD_URL, f"The URL {why}")
