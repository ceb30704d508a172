"""Checks for the values of an account's fields. Each returns the value to store, or raises `Invalid`."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from relay.endpoints import contracts
from relay.endpoints.errors import Invalid
from relay.endpoints.formats import values
from relay.endpoints.formats.values import keyword, text
from relay.endpoints.models import Account
from relay.endpoints.subscriptions.fields import clean_metadata, clean_text, clean_throttle_rate
from relay.text import tidy

MAX_ENDPOINT_CAP = 32_767


def checked(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the values to store for these fields of an account."""
    return {name: _CHECKS[name](value) for name, value in fields.items()}


def _name(given: Any) -> str:
    if not (name := clean_text("" if given is None else given, "name", 200)):
        raise Invalid("name", _("cannot be empty"))
    return name


def _reference(given: Any) -> str:
    if isinstance(given, str):  # for the translated messages of any other name
        clean_text(given, "reference", values.MAX_REFERENCE_LENGTH)
    return "" if given is None else values.reference(given, "reference")


def _contract(given: Any) -> str:
    if (name := keyword(text(given, "contract", 100))) not in contracts.installed():
        raise Invalid("contract", _("must be one of %(choices)s") % {"choices": ", ".join(contracts.installed())})
    return name


def _language(given: Any) -> str:
    """Reads a language tag. One with a region that we do not have, such as `ja-JP`, gives its language."""
    if not (tag := keyword(text(given or "", "language", 35)).replace("_", "-")):
        return ""
    available = [code for code, _name in settings.LANGUAGES]
    for code in (tag, re.sub("-.*", "", tag)):
        if code in available:
            return code
    raise Invalid("language", _("must be one of %(choices)s") % {"choices": ", ".join(available)})


def _by_model_validators(field: str) -> Callable[[Any], str]:
    def check(given: Any) -> str:
        value = tidy(text(given or "", field, 254))
        try:
            Account._meta.get_field(field).run_validators(value)  # type: ignore[union-attr]
        except ValidationError as error:
            raise Invalid(field, error.messages[0]) from None
        return value

    return check


def _endpoint_cap(given: Any) -> int:
    if isinstance(given, bool) or not isinstance(given, int) or not 0 <= given <= MAX_ENDPOINT_CAP:
        raise Invalid("endpoint_cap", _("must be a whole number from 0 to %(limit)d") % {"limit": MAX_ENDPOINT_CAP})
    return given


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "name": _name,
    "reference": _reference,
    "email": _by_model_validators("email"),
    "language": _language,
    "contract": _contract,
    "brand": _by_model_validators("brand"),
    "endpoint_cap": _endpoint_cap,
    "throttle_rate": clean_throttle_rate,
    "metadata": clean_metadata,
}
