"""Parses URLs. Checking and connecting share this parser, so they cannot disagree about the host."""

import re
import unicodedata
from base64 import b64encode
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import IPv6Address
from string import punctuation
from urllib.parse import quote, unquote_to_bytes

import idna

from relay.reasons import gettext_noop
from relay.transport.result import Failure, TransportError

MAX_LENGTH = 2048

Origin = tuple[str | int, ...]

_URL = re.compile(
    r"(?P<scheme>https?)://(?:(?P<userinfo>[^/?#]*)@)?"
    r"(?P<host>\[[^]/?#]*]|[^:/?#]*)(?::(?P<port>[^/?#]*))?(?P<rest>[/?#].*)?",
    re.IGNORECASE | re.ASCII,
)
_HOST_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}\.?")
_COMMON_SEGMENT = re.compile(r"|v\d|api|line|lme|bot|notify|receive|(?:webhook|hook|callback|event|service|friend)s?")
# Unicode files these under letters, marks or symbols, but they show as nothing: fillers and variation selectors.
_BLANK_GLYPH = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
_DEFAULT_PORTS = {"https": 443, "http": 80}
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Url:
    """The parts of a URL that a request needs. `target` is the path and the query."""

    host: str
    port: int
    target: str
    authorization: str | None
    scheme: str = "https"

    @property
    def origin(self) -> Origin:
        """What requests share connections by."""
        return self.host if self.scheme == "https" else f"http://{self.host}", self.port

    @property
    def authority(self) -> str:
        """The host, and the port unless it is the default, as the `Host` header gives them."""
        host = f"[{self.host}]" if ":" in self.host else self.host.rstrip(".")
        return host if self.port == _DEFAULT_PORTS[self.scheme] else f"{host}:{self.port}"


def trim_url(text: str) -> str:
    """Returns a URL without the spaces and invisible characters that come along at its ends when it is pasted."""
    start, end = 0, len(text)
    while start < end and _is_invisible(text[start]):
        start += 1
    while start < end and _is_invisible(text[end - 1]):
        end -= 1
    return text[start:end]


def _is_invisible(character: str) -> bool:
    return character.isspace() or unicodedata.category(character) == "Cf" or bool(_BLANK_GLYPH.match(character))


@lru_cache(maxsize=8192)
def parse(text: str) -> Url:
    """Splits an http or https URL. `Rules` decides which of those may be used."""
    text = trim_url(text)
    if len(text) > MAX_LENGTH:
        raise _bad(gettext_noop("The URL is longer than %(limit)s characters"), limit=MAX_LENGTH)
    if _UNPRINTABLE.search(text):
        raise _bad(gettext_noop("The URL holds a control character"))
    if not (match := _URL.fullmatch(text)):
        raise _bad(gettext_noop("The URL must start with https://"))
    if "\\" in text[: match.end("host")]:
        # Parsers disagree on where such a host begins.
        raise _bad(gettext_noop("The URL holds a backslash before its path"))
    target = (match["rest"] or "").partition("#")[0]
    # Only what cannot travel in a request line is escaped. The customer's own escapes stay as written.
    target = quote(target if target.startswith("/") else f"/{target}", safe=punctuation)
    scheme = match["scheme"].lower()
    port = _port(match["port"]) if match["port"] else _DEFAULT_PORTS[scheme]
    return Url(_host(match["host"]), port, target, _basic(match["userinfo"]), scheme)


def mask(text: str) -> str:
    """Returns a URL for lists: its origin and the commonest words of a path. Any other segment may be a token."""
    try:
        url = parse(text)
    except TransportError:
        return "(unusable URL)" if trim_url(text) else ""
    path, query, _ = url.target.partition("?")
    shown = (part if _COMMON_SEGMENT.fullmatch(part) else "•••" for part in path.split("/"))
    credentials = "•••@" if url.authorization else ""
    return f"{url.scheme}://{credentials}{url.authority}{'/'.join(shown)}{'?•••' if query else ''}"


def _host(text: str) -> str:
    try:
        if text.startswith("[") and "%" not in text:
            return str(IPv6Address(text[1:-1]))
        host = text.lower() if text.isascii() else idna.encode(text, uts46=True).decode()
    except ValueError:
        host = ""
    if len(host) > 254 or not _HOST_NAME.fullmatch(host):
        raise _bad(gettext_noop("The URL has no valid host name"))
    return host


def _port(text: str) -> int:
    if not re.fullmatch(r"\d{1,5}", text) or not 0 < int(text) < 65536:
        raise _bad(gettext_noop("The URL has no valid port"))
    return int(text)


def _basic(userinfo: str | None) -> str | None:
    if not userinfo:
        return None
    user, _, password = userinfo.partition(":")
    return "Basic " + b64encode(unquote_to_bytes(f"{user}:{password}")).decode()


def _bad(template: str, **params: object) -> TransportError:
    return TransportError(Failure.BAD_URL, template, **params)
