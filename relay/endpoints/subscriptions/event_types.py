"""Checks the event types that an endpoint subscribes to: names in the catalogue, patterns like `order.*`, or `*`."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from django.utils.translation import gettext as _

from relay.endpoints.contracts import EVERY_TYPE, Contract
from relay.endpoints.errors import Invalid
from relay.endpoints.formats.values import quoted
from relay.endpoints.models import EventType
from relay.endpoints.subscriptions.catalogue import TEST_TYPE
from relay.endpoints.subscriptions.matching import TypeMatcher
from relay.endpoints.subscriptions.operational_types import OperationalType
from relay.text import tidy

MAX_TYPES = 1000

_MAX_TYPED_LENGTH = 255
_PATTERN = re.compile(r"\w[\w.:/-]{0,97}[.:/]\*", re.ASCII)


def clean(given: Any, contract: Contract, *, platform: bool = False, current: Collection[str] = ()) -> list[str]:
    """Returns the types to store. Giving none means the contract's default.

    A type in `current` is always accepted, since it may have been archived or deleted meanwhile.
    """
    if given is None or given == []:
        if not contract.default_types:
            raise _invalid(_("must name at least one event type"))
        return list(contract.default_types)
    if not isinstance(given, list) or not all(isinstance(name, str) for name in given):
        raise _invalid(_("must be a list of strings"))
    if len(given) > MAX_TYPES:
        raise _invalid(_("can have at most %(limit)d event types") % {"limit": MAX_TYPES})
    in_use = EventType.objects.filter(archived=False).values_list("name", flat=True)
    catalogue = {name.lower(): name for name in in_use}
    names = [name if name in current else _clean_one(name, catalogue) for name in given]
    if EVERY_TYPE in names and not (platform or EVERY_TYPE in contract.default_types or EVERY_TYPE in current):
        raise _invalid(_("must name its event types, since this contract does not allow * for all of them"))
    if contract.only_catalogue:
        _require_contract_types(names, contract)
    return [EVERY_TYPE] if EVERY_TYPE in names else list(dict.fromkeys(names))


def clean_operational(given: Any) -> list[str]:
    """Returns the types to store for an operational endpoint. Giving none means all of them."""
    if given is None or given == []:
        return [EVERY_TYPE]
    if not isinstance(given, list) or not all(isinstance(name, str) for name in given):
        raise _invalid(_("must be a list of strings"))
    names = [tidy(name[:_MAX_TYPED_LENGTH]).lower() for name in given]
    for name in names:
        if not any(map(TypeMatcher.of([name]).matches, OperationalType)):
            raise _invalid(_("can hold only %(names)s") % {"names": ", ".join(OperationalType)})
    return list(dict.fromkeys(names))


def warnings(events: list[str], contract: Contract) -> list[str]:
    """Returns what the contract tells those who subscribe to these types."""
    types = TypeMatcher.of(events)
    return [warning for name, warning in contract.warnings.items() if types.matches(name)]


def _clean_one(given: str, catalogue: Mapping[str, str]) -> str:
    name = tidy(given) if len(given) <= _MAX_TYPED_LENGTH else ""
    if name == EVERY_TYPE or _PATTERN.fullmatch(name):
        return name
    if "*" in name:
        raise _invalid(_("%(name)s is not a pattern like order.*") % {"name": quoted(name)})
    if name.lower() == TEST_TYPE and TEST_TYPE not in catalogue:
        raise _invalid(_("%(name)s is reserved for the test of an endpoint") % {"name": TEST_TYPE})
    if name.lower() not in catalogue:
        raise _invalid(_("%(name)s is not in the catalogue of event types") % {"name": quoted(name or given)})
    return catalogue[name.lower()]


def _require_contract_types(names: list[str], contract: Contract) -> None:
    for name in names:
        if name == EVERY_TYPE or not any(map(TypeMatcher.of([name]).matches, contract.catalogue)):
            raise _invalid(_("can hold only %(names)s") % {"names": ", ".join(contract.catalogue)})


def _invalid(problem: str) -> Invalid:
    return Invalid("events", problem, "invalid_events")
