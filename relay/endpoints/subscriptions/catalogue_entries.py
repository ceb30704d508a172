"""Checks the fields of the catalogue's entries, and reads their schemas."""

from collections.abc import Callable, Mapping
from typing import Any

from django.utils.translation import gettext as _

from relay.endpoints.errors import Invalid
from relay.endpoints.formats import exact_json
from relay.endpoints.models import EventType
from relay.endpoints.subscriptions.fields import clean_flag, clean_text

MAX_DESCRIPTION_LENGTH = 5000
MAX_SCHEMAS_BYTES = 256 * 1024
MAX_FEATURE_FLAGS = 25
MAX_LABEL_LENGTH = 256


def checked(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the values to store for these fields. None gives a field its default."""
    return {name: _CHECKS[name](value) for name, value in fields.items()}


def schemas(entry: EventType) -> dict[str, Any] | None:
    """Returns the JSON schema of each version. Write it out with `exact_json.dumps`, which keeps its numbers."""
    return exact_json.loads(entry.schemas.encode(), "schemas") if entry.schemas else None


def examples(entry: EventType) -> list[dict[str, Any]]:
    """Returns the example payloads of the newest version that has any."""
    by_version = schemas(entry) or {}
    # Sorting by length first puts version 10 after version 9.
    for version in sorted(by_version, key=lambda version: (len(version), version), reverse=True):
        schema = by_version[version]
        listed = schema["examples"] if isinstance(schema.get("examples"), list) else [schema.get("example")]
        if payloads := [example for example in listed if isinstance(example, dict)]:
            return payloads
    return []


def _schemas(given: Any) -> str | None:
    if given is None:
        return None
    if not isinstance(given, dict) or not all(isinstance(schema, dict) for schema in given.values()):
        raise Invalid("schemas", _('must hold a JSON schema for each version, like {"1": {"type": "object"}}'))
    if len(encoded := exact_json.dumps(given, "schemas")) > MAX_SCHEMAS_BYTES:
        raise Invalid("schemas", _("can have at most %(limit)d bytes") % {"limit": MAX_SCHEMAS_BYTES})
    return encoded.decode()


def _feature_flags(given: Any) -> list[str] | None:
    if not given:
        return None
    if not isinstance(given, list) or len(given) > MAX_FEATURE_FLAGS:
        raise Invalid("feature_flags", _("must be a list of at most %(limit)d strings") % {"limit": MAX_FEATURE_FLAGS})
    flags = [clean_text(flag, "feature_flags", MAX_LABEL_LENGTH) for flag in given]
    if not all(flags):
        raise Invalid("feature_flags", _("cannot hold an empty string"))
    return list(dict.fromkeys(flags))


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "description": lambda given: clean_text(given or "", "description", MAX_DESCRIPTION_LENGTH),
    "archived": lambda given: clean_flag(given or False, "archived"),
    "deprecated": lambda given: clean_flag(given or False, "deprecated"),
    "group_name": lambda given: clean_text(given or "", "group_name", MAX_LABEL_LENGTH),
    "schemas": _schemas,
    "feature_flags": _feature_flags,
}
FIELDS = tuple(_CHECKS)
