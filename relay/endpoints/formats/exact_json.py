"""Reads and writes JSON so that every number keeps its value, which a round trip through `float` would not ensure."""

# simplejson cannot replace this module without changing what apps can publish and the bytes that we send. It refuses
# UUID keys and integers of more than 4,300 digits, spells a `True` key differently, and accepts `bytes` as text.

import json
import re
from collections import Counter
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from json.encoder import encode_basestring
from math import isfinite
from typing import Any, NoReturn
from uuid import UUID

from relay.endpoints.errors import Invalid
from relay.reasons import Reason, gettext_noop

MAX_DEPTH = 64
_CONSTANTS = {None: "null", True: "true", False: "false"}
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\{\}|\[\]|[{}\[\],:]|[^\s"{}\[\],:]+')


class Verbatim:
    """JSON text that is written out as it is: a number as it was spelled, or a stored body."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text


def loads(raw: bytes, field: str, *, envelope: bool = False) -> Any:
    """Parses JSON, or raises `Invalid`. An `envelope` is an outer object that does not count as a level of nesting."""
    value = loads_any_depth(raw, field)
    if raw.count(b"{") + raw.count(b"[") > MAX_DEPTH:
        for name, part in value.items() if envelope and isinstance(value, dict) else [(field, value)]:
            check_depth(part, name[:40])
    return value


def loads_any_depth(raw: bytes, field: str) -> Any:
    """Parses JSON, or raises `Invalid`. The caller applies `check_depth` to the parts that it keeps."""
    try:
        return _DECODER.decode(raw.decode().removeprefix("\ufeff"))
    except RecursionError:
        raise _too_deep(field) from None
    except UnicodeDecodeError:
        raise Invalid(field, gettext_noop("is not UTF-8"), "invalid_json") from None
    except ValueError as error:
        problem = Reason(gettext_noop("is not valid JSON (%(error)s)"), error=error)
        raise Invalid(field, problem, "invalid_json") from None


def loads_stored(raw: bytes | memoryview) -> Any:
    """Parses JSON that `dumps` wrote. It applies no limits."""
    return _DECODER.decode(bytes(raw).decode())


def repeated_key(raw: bytes, within: str | None = None) -> str | None:
    """Returns a key that an object in this valid JSON has twice, which `loads` would take only once.

    `within` names the member of the outer object to look in.
    """
    value = _PAIRS_DECODER.decode(raw.decode().removeprefix("\ufeff"))
    pending = [tuple(pair for pair in value if pair[0] == within) if within else value]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += value
        elif isinstance(value, tuple):
            counts = Counter(key for key, _ in value)
            if len(counts) < len(value):
                return str(counts.most_common(1)[0][0])
            pending += [member for _, member in value]
    return None


def dumps(value: Any, field: str = "data", *, sort_keys: bool = False) -> bytes:
    """Writes compact UTF-8. A lone surrogate, which UTF-8 cannot hold, is written as an escape."""
    try:
        return _text(value, sort_keys).encode(errors="backslashreplace")
    except RecursionError:
        raise _too_deep(field) from None
    except TypeError as error:
        raise Invalid(field, str(error)) from None


def indented(json_text: str) -> str:
    """Indents JSON without parsing it, so that every number and escape stays as it was sent."""
    pieces, depth = [], 0
    for token in _JSON_TOKEN.findall(json_text):
        if token in ("}", "]"):
            depth -= 1
            pieces.append("\n" + "  " * depth)
        pieces.append(": " if token == ":" else token)
        if token in ("{", "["):
            depth += 1
        if token in ("{", "[", ","):
            pieces.append("\n" + "  " * depth)
    return "".join(pieces)


def _text(value: Any, sort_keys: bool) -> str:
    kind = type(value)
    if kind is str:
        return encode_basestring(value)
    if kind is dict:
        pairs = [
            f"{encode_basestring(key if type(key) is str else _key(key))}:{_text(item, sort_keys)}"
            for key, item in value.items()
        ]
        return f"{{{','.join(sorted(pairs) if sort_keys else pairs)}}}"
    if kind is list:
        return f"[{','.join([_text(item, sort_keys) for item in value])}]"
    if kind is int:
        # `str` refuses an integer of more than 4,300 digits.
        return str(value if value.bit_length() < 1000 else Decimal(value))
    if kind is Verbatim:
        return str(value)
    if kind is bool or value is None:
        return _CONSTANTS[value]
    return _python_value(value, sort_keys)


def _python_value(value: Any, sort_keys: bool) -> str:
    """Writes a value of a type that `loads` never gives."""
    match value:
        case str():
            return encode_basestring(value)
        case int():
            return _text(int(value), sort_keys)
        case Mapping():
            return _text(dict(value), sort_keys)
        case list() | tuple():
            return _text(list(value), sort_keys)
        case float() if isfinite(value):
            return float.__repr__(value)
        case Decimal() if value.is_finite():
            return str(value)
        case float() | Decimal():
            raise TypeError(f"holds {value}, which is not a JSON number")
        case date():
            return f'"{value.isoformat()}"'
        case UUID():
            return f'"{value}"'
    raise TypeError(f"holds a value of type {type(value).__name__}, which JSON cannot carry")


def _key(key: Any) -> str:
    if not isinstance(key, str | int | UUID):
        raise TypeError(f"has a key of type {type(key).__name__}, which JSON cannot carry")
    return key if isinstance(key, str) else str(key)


def check_depth(value: Any, field: str) -> None:
    """Raises `Invalid` if the value is nested deeper than `MAX_DEPTH`."""
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            item
            for parent in level
            if isinstance(parent, dict | list)
            for item in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(item, dict | list)
        ]
        if not level:
            return
    raise _too_deep(field)


def _too_deep(field: str) -> Invalid:
    return Invalid(field, f"is nested deeper than {MAX_DEPTH} levels", "too_deep")


def _integer(text: str) -> int | Verbatim:
    return int(text) if len(text) <= 40 and text != "-0" else Verbatim(text)


def _constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


_DECODER = json.JSONDecoder(parse_float=Verbatim, parse_int=_integer, parse_constant=_constant)
# It gives each object as a tuple of its pairs.
_PAIRS_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, object_pairs_hook=tuple)
