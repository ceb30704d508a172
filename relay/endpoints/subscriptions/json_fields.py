"""Reads the settings of an endpoint that hold JSON of the customer's own: its filter and its template."""

from collections.abc import Mapping
from typing import Any

from django.utils.translation import gettext as _

from relay.endpoints.errors import Invalid
from relay.endpoints.formats import exact_json
from relay.endpoints.formats.values import quoted
from relay.endpoints.templating import template

MAX_BYTES = 16 * 1024
_FIELDS = ("filter", "template")


def from_text(text: str, field: str) -> Any:
    """Reads the JSON that someone typed into a form. Blank text gives None."""
    encoded = text.strip().encode(errors="backslashreplace")
    if not encoded:
        return None
    if len(encoded) > 4 * MAX_BYTES:  # room for indentation
        raise _too_large(field)
    try:
        value = exact_json.loads(encoded, field)
    except Invalid as invalid:
        if invalid.code != "invalid_json":
            raise
        raise Invalid(field, _("is not valid JSON. Check its quotes, commas and brackets"), invalid.code) from None
    if (key := exact_json.repeated_key(encoded)) is not None:
        raise repeated(key, field)
    return value


def check_request(body: Mapping[str, Any], raw: bytes) -> None:
    """Refuses a repeated key in these fields of a request. `body` is what was parsed from `raw`."""
    for field in _FIELDS:
        if field in body and (key := exact_json.repeated_key(raw, within=field)) is not None:
            raise repeated(key, field)


def clean_template(given: Any) -> str:
    """Checks a template and returns the JSON to store, which is empty for no template."""
    if given is None or given in ({}, [], ""):  # PHP writes an empty object as []
        return ""
    stored = to_stored(given, "template")
    template.load(stored)
    return stored


def to_stored(value: Any, field: str) -> str:
    """Returns the compact JSON to store, or raises `Invalid` if it is too large."""
    stored = exact_json.dumps(value, field)
    if len(stored) > MAX_BYTES:
        raise _too_large(field)
    return stored.decode()


def repeated(key: str, field: str) -> Invalid:
    return Invalid(field, _("has the key %(key)s twice") % {"key": quoted(key)})


def _too_large(field: str) -> Invalid:
    return Invalid(field, _("can have at most %(limit)d bytes") % {"limit": MAX_BYTES})
