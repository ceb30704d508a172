"""Decides whether an endpoint gets an event. It runs for every event and endpoint, so it uses no database."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from relay.endpoints import contracts
from relay.endpoints.subscriptions import filters
from relay.endpoints.subscriptions.filters import Condition


@dataclass(frozen=True, slots=True)
class TypeMatcher:
    """An endpoint's event types, in lower case. `order.*` is the prefix `order.`, and `*` is the empty prefix."""

    names: frozenset[str]
    prefixes: tuple[str, ...]

    @classmethod
    def of(cls, events: Sequence[str]) -> "TypeMatcher":
        lowered = [name.lower() for name in events]
        prefixes = tuple(name.removesuffix("*") for name in lowered if name.endswith("*"))
        return cls(frozenset(lowered), prefixes)

    def matches(self, event_type: str) -> bool:
        name = event_type.lower()
        return name in self.names or name.startswith(self.prefixes)


@dataclass(frozen=True, slots=True)
class Subscription:
    """Everything that narrows which events an endpoint gets."""

    types: TypeMatcher
    channels: frozenset[str]
    conditions: tuple[Condition, ...]

    def matches(self, event_type: str, channels: Collection[str], data: Any) -> bool:
        return self.listens_to(event_type, channels) and self.passes(data)

    def listens_to(self, event_type: str, channels: Collection[str]) -> bool:
        return self.types.matches(event_type) and not (self.channels and self.channels.isdisjoint(channels))

    def passes(self, data: Any) -> bool:
        """Applies the filter."""
        return not self.conditions or all(condition.holds(data) for condition in self.conditions)


def subscription(contract_name: str, events_json: str, channels_json: str, filter_json: str) -> Subscription:
    """Builds a subscription from an endpoint's contract and its columns `events`, `channels` and `filter_json`."""
    contract = contracts.installed().get(contract_name)
    only_types = tuple(contract.catalogue) if contract and contract.only_catalogue else None
    return _parse(only_types, events_json, channels_json, filter_json)


@lru_cache(maxsize=1024)
def _parse(only_types: tuple[str, ...] | None, events_json: str, channels_json: str, filter_json: str) -> Subscription:
    types = TypeMatcher.of(json.loads(events_json))
    if only_types is not None and any(types.prefixes):
        # A pattern must not bring in a type that the contract cannot carry.
        types = TypeMatcher.of([name for name in only_types if types.matches(name)])
    return Subscription(types, frozenset(json.loads(channels_json)), filters.load(filter_json))
