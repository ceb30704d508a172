"""Payloads that are sent byte for byte as the publisher gave them, whether or not they are JSON."""

import re
from typing import Any

from relay.endpoints.errors import Invalid
from relay.endpoints.formats import exact_json

JSON = "application/json"
MAX_CONTENT_TYPE_LENGTH = 255

# RFC 9110: a type and a subtype, then parameters in visible ASCII.
_CONTENT_TYPE = re.compile(r"[\w!#$%&'*+.^`|~-]+/[\w!#$%&'*+.^`|~-]+( *;[ -~]*)?", re.ASCII)


class RawPayload(dict[str, Any]):
    """An event's data that keeps its bytes. As a dict it is the JSON object in them, and empty if there is none.

    A contract whose body is the data itself sends the bytes.
    """

    def __init__(self, content: bytes, content_type: str, field: str = "data") -> None:
        self.content, self.content_type = content, content_type
        self.value = _json_or_text(content, field)
        """The JSON in the bytes, which may also be a list, or else their text."""
        self.is_object = isinstance(self.value, dict)
        super().__init__(self.value if self.is_object else {})


def read(text: str, content_type: str | None, field: str) -> RawPayload:
    """Checks a payload and its content type, or raises `Invalid`."""
    content_type = JSON if content_type is None else content_type.strip()
    if len(content_type) > MAX_CONTENT_TYPE_LENGTH or not _CONTENT_TYPE.fullmatch(content_type):
        raise Invalid(field, "must have a content type like text/plain; charset=utf-8")
    try:
        return RawPayload(text.encode(), content_type, field)
    except UnicodeEncodeError:
        raise Invalid(field, "holds half of a surrogate pair, which UTF-8 cannot carry") from None


def to_bytes(data: Any) -> bytes:
    """Returns an event's data as it is stored."""
    return data.content if isinstance(data, RawPayload) else exact_json.dumps(data)


def content_type_of(data: Any) -> str | None:
    """Returns None unless an event's data is a raw payload."""
    return data.content_type if isinstance(data, RawPayload) else None


def value_of(data: Any) -> Any:
    """Returns the JSON value of an event's data, for filters and templates to look into."""
    return data.value if isinstance(data, RawPayload) else data


def as_json(content: bytes) -> Any:
    """Returns a payload or a body for a JSON reply. Clients expect an object, so anything else is text under `raw`."""
    try:
        value = exact_json.loads_any_depth(content, "content")
    except Invalid:
        value = None
    return value if isinstance(value, dict) else {"raw": content.decode(errors="replace")}


def _json_or_text(content: bytes, field: str) -> Any:
    try:
        return exact_json.loads(content, field)
    except Invalid as invalid:
        if invalid.code == "too_deep":
            raise
        return content.decode()
