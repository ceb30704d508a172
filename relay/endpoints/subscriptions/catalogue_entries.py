"""Creating, changing and reading the entries of the catalogue, for the platform API, the admin and the portal."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from django.db import IntegrityError
from django.db.models import QuerySet
from django.db.transaction import atomic
from django.utils.translation import gettext as _

from relay.delivery import clock
from relay.endpoints.errors import FieldConflict, Invalid
from relay.endpoints.formats import exact_json
from relay.endpoints.formats.values import quoted
from relay.endpoints.models import EventType
from relay.endpoints.subscriptions import catalogue
from relay.endpoints.subscriptions.fields import clean_flag, clean_text

MAX_DESCRIPTION_LENGTH = 5000
MAX_SCHEMAS_BYTES = 256 * 1024
MAX_FEATURE_FLAGS = 25
MAX_LABEL_LENGTH = 256


def find(name: str) -> EventType:
    """Finds an entry by its name in any letter case, or raises `EventType.DoesNotExist`."""
    try:
        return EventType.objects.get(name__iexact=catalogue.well_formed(name, "name"))
    except Invalid:
        raise EventType.DoesNotExist from None


def visible_to(feature_flags: Collection[str] = ()) -> QuerySet[EventType]:
    """Returns the entries that a customer may see: those with no feature flags, or with one of these."""
    flagged = EventType.objects.filter(feature_flags__isnull=False).values_list("pk", "feature_flags")
    hidden = [pk for pk, flags in flagged if set(flags or ()).isdisjoint(feature_flags)]
    return EventType.objects.exclude(pk__in=hidden)


def create(name: Any, fields: Mapping[str, Any]) -> EventType:
    """Adds an entry, or restores an archived one with only these fields. Raises `Invalid` or `FieldConflict`."""
    return put(name, fields, only_if_archived=True)[0]


def put(name: Any, fields: Mapping[str, Any], *, only_if_archived: bool = False) -> tuple[EventType, bool]:
    """Adds an entry, or replaces all fields of the one with this name. True means that it is new."""
    name = catalogue.well_formed(name, "name")
    values = _checked(dict.fromkeys(_CHECKS) | dict(fields))
    if not EventType.objects.filter(name__iexact=name).exists():
        try:
            with atomic():
                return EventType.objects.create(name=name, **values), True
        except IntegrityError:
            pass  # another request has just added it
    entry = find(name)
    replaceable = EventType.objects.filter(pk=entry.pk, **({"archived": True} if only_if_archived else {}))
    if not replaceable.update(**values, updated_at=clock.now()):
        raise FieldConflict("name", _("%(name)s exists already") % {"name": quoted(entry.name)}, "duplicate_type")
    entry.refresh_from_db()
    return entry, False


def change(entry: EventType, fields: Mapping[str, Any]) -> None:
    """Checks and writes only these fields, and refreshes `entry`. None gives a field its default."""
    EventType.objects.filter(pk=entry.pk).update(**_checked(fields), updated_at=clock.now())
    entry.refresh_from_db()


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


def _checked(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _CHECKS[name](value) for name, value in fields.items()}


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
