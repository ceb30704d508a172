"""Fills in a JSON value such as `{"text": "Order {{data.id}}", "total": "{{data.total}}"}`.

Nothing is evaluated. Only string values hold placeholders, so data cannot change the structure.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from relay.delivery.integration.channel import Unbuildable
from relay.delivery.records.bodies import LARGEST_BODY
from relay.endpoints.errors import Invalid
from relay.endpoints.formats.exact_json import dumps, loads_stored
from relay.endpoints.formats.values import quoted
from relay.endpoints.templating import escaping
from relay.reasons import Reason, gettext_noop

_PLACEHOLDER = re.compile(r"\{\{([^{}]+)\}\}")
_FORMAT = re.compile(r"([a-z]+)(?::([1-9][0-9]{0,4}))?")
_INDEX = re.compile(r"[0-9]{1,9}")


class _Placeholder(NamedTuple):
    """What `{{data.note|slack:3000}}` asks for."""

    path: tuple[str, ...]
    escape: str
    limit: int | None
    is_text: bool
    """False if it is a whole string with no escape, and so keeps the value's JSON type."""


class Template:
    """A template, cut into pieces of JSON and the placeholders between them."""

    def __init__(self, value: Any) -> None:
        """Raises `Invalid` for a placeholder with an unknown escape."""
        self._pieces = list(_pieces(value))
        self._placeholders = [piece for piece in self._pieces if isinstance(piece, _Placeholder)]
        self._own_size = sum(len(piece) for piece in self._pieces if isinstance(piece, bytes))

    def likely_size(self, data_size: int) -> int:
        """Estimates from above how large the result is for data of this size, to share out work."""
        filled = sum(min(data_size, each.limit or data_size) for each in self._placeholders)
        return min(self._own_size + filled, LARGEST_BODY)

    def render(self, fields: Mapping[str, Any]) -> bytes:
        """Returns the body. Raises `Unbuildable` as soon as it is past the limit on bodies."""
        values, body = _Values(fields), bytearray()
        for piece in self._pieces:
            body += piece if isinstance(piece, bytes) else values.json_for(piece)
            if len(body) > LARGEST_BODY:
                code = gettext_noop("The endpoint's template gives a body of more than %(limit)s bytes")
                raise Unbuildable(Reason(code, limit=f"{LARGEST_BODY:,}"))
        return bytes(body)


@lru_cache(maxsize=256)
def load(template_json: str) -> Template | None:
    """Reads an endpoint's column `template_json`."""
    return Template(loads_stored(template_json.encode())) if template_json else None


class _Values:
    """Looks up the placeholders of one body. Each path is written as text only once, since its value may be large."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._fields = fields
        self._texts: dict[tuple[str, ...], str] = {}

    def json_for(self, placeholder: _Placeholder) -> bytes:
        """Returns a JSON value or, for text, the inside of a JSON string."""
        if not placeholder.is_text:
            return dumps(self._at(placeholder.path))
        if placeholder.path not in self._texts:
            self._texts[placeholder.path] = _as_text(self._at(placeholder.path))
        text = escaping.escape(self._texts[placeholder.path], placeholder.escape or "text", placeholder.limit)
        return _inside_string(text)

    def _at(self, path: tuple[str, ...]) -> Any:
        value: Any = self._fields
        for key in path:
            if isinstance(value, Mapping):
                value = value.get(key)
            elif isinstance(value, list) and _INDEX.fullmatch(key) and int(key) < len(value):
                value = value[int(key)]
            else:
                return None
        return value


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else dumps(value).decode()


def _inside_string(text: str) -> bytes:
    return dumps(text)[1:-1]


def _pieces(value: Any) -> Iterator[bytes | _Placeholder]:
    """Yields the value's compact JSON, with each placeholder in its place."""
    if isinstance(value, str):
        yield from _string_pieces(value)
    elif isinstance(value, dict):
        yield b"{"
        for position, (key, member) in enumerate(value.items()):
            yield (b"," if position else b"") + dumps(key) + b":"
            yield from _pieces(member)
        yield b"}"
    elif isinstance(value, list):
        yield b"["
        for position, member in enumerate(value):
            yield b"," if position else b""
            yield from _pieces(member)
        yield b"]"
    else:
        yield dumps(value)


def _string_pieces(text: str) -> Iterator[bytes | _Placeholder]:
    whole = _PLACEHOLDER.fullmatch(text)
    if whole and not (placeholder := _placeholder(whole[1])).escape:
        yield placeholder._replace(is_text=False)
        return
    yield b'"'
    # `split` gives plain text and the insides of placeholders in turn.
    for position, part in enumerate(_PLACEHOLDER.split(text)):
        yield _placeholder(part) if position % 2 else _inside_string(part)
    yield b'"'


def _placeholder(inside: str) -> _Placeholder:
    path, has_format, given_format = inside.partition("|")
    keys = tuple(key.strip() for key in path.split("."))
    if not has_format:
        return _Placeholder(keys, "", None, is_text=True)
    match = _FORMAT.fullmatch("".join(given_format.split()).lower())
    if not match or match[1] not in escaping.ESCAPES:
        problem = _("%(placeholder)s must end in one of %(names)s, and may add a length, as in text:100")
        raise Invalid("template", problem % {"placeholder": quoted(inside), "names": ", ".join(escaping.ESCAPES)})
    return _Placeholder(keys, match[1], int(match[2]) if match[2] else None, is_text=True)
