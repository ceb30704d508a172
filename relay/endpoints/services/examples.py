"""Chooses the data of an example event, so that a customer can try any event type."""

from typing import Any

from relay.endpoints.models import EventType
from relay.endpoints.subscriptions import catalogue_entries

_MAX_DEPTH = 8
_BY_FORMAT = {
    "date-time": "2026-01-31T09:00:00Z",
    "date": "2026-01-31",
    "email": "name@example.com",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
_BY_TYPE = {"string": "example", "integer": 1, "number": 1, "boolean": True}


def data_for(entry: EventType) -> dict[str, Any]:
    """Returns the type's first example. Without one, it fills in the fields that its newest schema names."""
    if examples := catalogue_entries.examples(entry):
        return examples[0]
    schemas = catalogue_entries.schemas(entry) or {"": {}}
    newest = max(schemas, key=lambda version: (len(version), version))
    made_up = _value(schemas[newest], _MAX_DEPTH)
    return made_up if made_up and isinstance(made_up, dict) else {"example": True}


def _value(schema: Any, depth: int) -> Any:
    """Makes up a value. A schema may hold anything, and what is not understood gives None."""
    if not isinstance(schema, dict) or not depth:
        return None
    for keyword in ("examples", "enum"):
        if isinstance(values := schema.get(keyword), list) and values:
            return values[0]
    for keyword in ("example", "const", "default"):
        if keyword in schema:
            return schema[keyword]
    if isinstance(properties := schema.get("properties"), dict):
        return {name: _value(inner, depth - 1) for name, inner in properties.items()}
    if "items" in schema:
        return [_value(schema["items"], depth - 1)]
    kind = schema.get("type")
    if isinstance(kind, list) and kind:
        kind = kind[0]
    return _BY_FORMAT.get(str(schema.get("format")), _BY_TYPE.get(str(kind)))
