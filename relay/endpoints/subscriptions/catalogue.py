"""Event types. A name matches in any letter case, and is always sent as the catalogue spells it."""

import re
from collections.abc import Mapping
from typing import Any

from relay.delivery import sql
from relay.endpoints.errors import Invalid
from relay.endpoints.formats.values import quoted, text
from relay.endpoints.models import EventType
from relay.text import tidy

TEST_TYPE = "webhook.test"
_NAME = re.compile(r"\w[\w.:/-]{0,99}", re.ASCII)


def has(name: str) -> bool:
    return EventType.objects.filter(name__iexact=name).exists()


def well_formed(given: Any, field: str, code: str = "") -> str:
    """Returns a type's name, tidied, or raises `Invalid`. The name need not be in the catalogue."""
    if not _NAME.fullmatch(name := tidy(text(given, field, 255))):
        problem = "is not an event type, which has up to 100 letters, digits and . _ - : /"
        raise Invalid(field, f"{quoted(name)} {problem}", code)
    return name


def usable_name(given: Any, field: str, code: str = "") -> str:
    """Checks a name that an operator adds. Only the platform API takes the test's, for an app that has it already."""
    if (name := well_formed(given, field, code)).lower() == TEST_TYPE:
        raise Invalid(field, f"{TEST_TYPE} is reserved for the test of an endpoint", code)
    return name


@sql.transaction
def add(descriptions: Mapping[str, str]) -> list[str]:
    """Adds types, and returns the names that were new. A description that an operator wrote is kept."""
    added = []
    for given, description in descriptions.items():
        name = usable_name(given, "type")
        entry, created = EventType.objects.get_or_create(name__iexact=name, defaults={"name": name})
        if description and not entry.description:
            EventType.objects.filter(pk=entry.pk).update(description=description)
        if created:
            added.append(name)
    return added
