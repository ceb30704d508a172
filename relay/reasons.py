"""Why something happened, as a code with its values, so that it can be stored now and translated later.

The code is the reason's English template, which is also its id in the catalogues. This module needs no Django.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self


def gettext_noop(code: str) -> str:
    """Marks a text for `makemessages`. Unlike Django's function, it needs no settings."""
    return code


class Reason(str):
    """A reason that is its English sentence wherever it is printed, and remembers its code and values.

    A reason with no values needs no object: its marked text is its code.
    """

    code: str
    values: dict[str, Any]

    def __new__(cls, code: str, /, **values: object) -> Self:
        reason = super().__new__(cls, code % values if values else code)
        reason.code, reason.values = code, values
        return reason

    def __str__(self) -> str:
        """Keeps the code when the reason is the message of an exception, and `str` is called on that."""
        return self


def render(reason: str, gettext: Callable[[str], str]) -> str:
    """Writes a reason in the language of `gettext`. A text with no code, such as a library's, stays as it is."""
    if not isinstance(reason, Reason) or not reason.values:
        return gettext(reason)
    values = {name: render(it, gettext) if isinstance(it, Reason) else it for name, it in reason.values.items()}
    return gettext(reason.code) % values


def dumps(reason: str, limit: int) -> str:
    """Returns what to store: `[code, values]` in JSON. If that is over the limit, it is the start of the sentence."""
    if isinstance(reason, Reason) and reason.values:
        stored = json.dumps(_as_json(reason), ensure_ascii=False, separators=(",", ":"))
        if len(stored) <= limit:
            return stored
    return reason[:limit]


def loads(stored: str) -> str:
    """Reads what `dumps` wrote."""
    if stored.startswith('["'):
        with suppress(ValueError, TypeError, KeyError):  # a sentence may start in the same way
            return _from_json(json.loads(stored))
    return stored


def _as_json(value: object) -> Any:
    if isinstance(value, Reason):
        return [value.code, {name: _as_json(each) for name, each in value.values.items()}]
    return str(value)


def _from_json(pair: list[Any]) -> Reason:
    code, values = pair
    return Reason(code, **{name: _from_json(it) if isinstance(it, list) else it for name, it in dict(values).items()})
