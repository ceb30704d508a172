"""Conditions on an event's data, such as `{"order.currency": ["JPY", "VND"], "total": {"min": 100}}`."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

from django.utils.translation import gettext as _

from relay.endpoints.errors import Invalid
from relay.endpoints.formats import exact_json
from relay.endpoints.formats.exact_json import Verbatim
from relay.endpoints.formats.values import quoted
from relay.endpoints.subscriptions import json_fields

MAX_CONDITIONS = 20
MAX_VALUES = 100
MAX_PATH_LENGTH = 200

_OPERATORS = frozenset({"min", "max", "prefix"})


@dataclass(frozen=True, slots=True)
class Condition:
    """What the value at one path must be. Every part that is set must hold."""

    path: tuple[str, ...]
    one_of: frozenset[Hashable] | None = None
    minimum: Decimal | None = None
    maximum: Decimal | None = None
    prefix: str | None = None

    def holds(self, data: Any) -> bool:
        """A path goes through lists, so it can lead to several values. One that meets the condition is enough."""
        found = [data]
        for key in self.path:
            found = [value[key] for value in _flattened(found) if isinstance(value, dict) and key in value]
        return any(map(self._is_met_by, _flattened(found)))

    def _is_met_by(self, value: Any) -> bool:
        if self.one_of is not None:
            return _comparable(value) in self.one_of
        if self.prefix is not None:
            return isinstance(value, str) and value.startswith(self.prefix)
        if (number := _number(value)) is None:
            return False
        return (self.minimum is None or number >= self.minimum) and (self.maximum is None or number <= self.maximum)


def load(filter_json: str) -> tuple[Condition, ...]:
    """Reads a filter as `clean` stored it."""
    if not filter_json:
        return ()
    return tuple(_condition(path, rule) for path, rule in exact_json.loads(filter_json.encode(), "filter").items())


def from_text(text: str) -> Any:
    """Reads the JSON that someone typed into a form. Blank text is no filter."""
    try:
        return json_fields.from_text(text, "filter")
    except Invalid as invalid:
        raise (_not_an_object() if invalid.code == "invalid_json" else invalid) from None


def clean(given: Any) -> str:
    """Checks a filter and returns the JSON to store, which is empty for no filter."""
    if given is None or given in ({}, []):  # PHP writes an empty object as []
        return ""
    if not isinstance(given, dict):
        raise _not_an_object()
    if len(given) > MAX_CONDITIONS:
        raise _invalid(_("can have at most %(limit)d conditions") % {"limit": MAX_CONDITIONS})
    rules = {}
    for given_path, rule in given.items():
        if (path := _clean_path(given_path)) in rules:
            raise json_fields.repeated(path, "filter")
        _condition(path, rule)
        rules[path] = rule
    return json_fields.to_stored(rules, "filter")


def _clean_path(given: str) -> str:
    keys = [key.strip() for key in given[: MAX_PATH_LENGTH + 1].split(".")]
    if len(given) > MAX_PATH_LENGTH or not all(keys) or not "".join(keys).isprintable():
        problem = _("%(path)s is not a path like order.currency, of up to %(limit)d characters")
        raise _invalid(problem % {"path": quoted(given), "limit": MAX_PATH_LENGTH})
    return ".".join(keys)


def _condition(path: str, rule: Any) -> Condition:
    if isinstance(rule, dict):
        return _operator_condition(path, rule)
    values = rule if isinstance(rule, list) else [rule]
    if not 1 <= len(values) <= MAX_VALUES:
        problem = _("the list for %(path)s must have 1 to %(limit)d values")
        raise _invalid(problem % {"path": quoted(path), "limit": MAX_VALUES})
    one_of = frozenset(map(_comparable, values))
    if None in one_of:
        problem = _("the values for %(path)s must be strings, numbers, true, false or null")
        raise _invalid(problem % {"path": quoted(path)})
    return Condition(tuple(path.split(".")), one_of)


def _operator_condition(path: str, rule: Mapping[str, Any]) -> Condition:
    keys, named = tuple(path.split(".")), {"path": quoted(path)}
    if not rule or not rule.keys() <= _OPERATORS or ("prefix" in rule and len(rule) > 1):
        problem = _("the object for %(path)s takes min and max, or else prefix. Write a nested path as a.b")
        raise _invalid(problem % named)
    if "prefix" in rule:
        if not isinstance(rule["prefix"], str):
            raise _invalid(_("the prefix for %(path)s must be a string") % named)
        return Condition(keys, prefix=rule["prefix"])
    if any(_number(bound) is None for bound in rule.values()):
        raise _invalid(_("min and max for %(path)s must be numbers") % named)
    minimum, maximum = _number(rule.get("min")), _number(rule.get("max"))
    if minimum is not None and maximum is not None and minimum > maximum:
        raise _invalid(_("min is above max for %(path)s, so nothing could match") % named)
    return Condition(keys, minimum=minimum, maximum=maximum)


def _flattened(values: Iterable[Any]) -> Iterator[Any]:
    """Yields the values, with the members of each list in its place."""
    for value in values:
        if isinstance(value, list):
            yield from _flattened(value)
        else:
            yield value


def _comparable(value: Any) -> Hashable | None:
    """Returns a key under which 1 equals 1.0, but neither true nor "1". None for an object or a list."""
    if isinstance(value, str):
        return value
    if value is None or isinstance(value, bool):
        return (value,)  # on its own, Python would take True for 1
    return _number(value)


def _number(value: Any) -> Decimal | None:
    if isinstance(value, bool) or not isinstance(value, int | Verbatim | float | Decimal):
        return None
    try:
        number = Decimal(str(value))
    except InvalidOperation:  # an exponent of more than 18 digits
        return None
    return number if number.is_finite() else None


def _not_an_object() -> Invalid:
    return _invalid(_("must be a JSON object, such as %(example)s") % {"example": '{"paid": true}'})


def _invalid(problem: str) -> Invalid:
    return Invalid("filter", problem)
