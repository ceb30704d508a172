"""Cuts a large fan-out into parts, each small enough for one step of a worker. `fan_out_steps` carries them out.

Work is measured as a weight: a delivery weighs 1, and so does each 4 KiB of data or of a template's result.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import accumulate, groupby
from typing import Any, NamedTuple

from relay.delivery import sql
from relay.delivery.records.bodies import LARGEST_BODY
from relay.endpoints.contracts import Event, Member
from relay.endpoints.errors import TooLarge
from relay.endpoints.formats.exact_json import dumps, loads_stored
from relay.endpoints.publishing.fan_out import Target

STEP_WEIGHT = 100
MAX_DERIVED_BYTES = 128 * 1024 * 1024
_BYTES_PER_WEIGHT = 4096
_ABSENT = object()


class Part(NamedTuple):
    """A piece of a fan-out that fits one step."""

    weight: int
    derived: bytes | None
    """Derived events, as `unpack` reads them. If None, the part sends the published event itself."""


class Plan(NamedTuple):
    """The parts of one event's fan-out. Endpoints with an id above `last_endpoint` are newer than the event."""

    parts: Sequence[Part]
    last_endpoint: int
    members: bytes | None


def weight_of(deliveries: int, size: int) -> int:
    """Returns the weight of creating this many deliveries of data with this size in bytes."""
    return max(deliveries, 1) + size // _BYTES_PER_WEIGHT


def count_for_one_step(weights: Sequence[int]) -> int:
    """Returns how many of the first weights fit one step. One always does."""
    return max(sum(total <= STEP_WEIGHT for total in accumulate(weights)), 1)


def delivery_weights(targets: Sequence[Target], size: int) -> list[int]:
    """Returns the weight of each delivery of data with this size. Those without a template share their body."""
    return [weight_of(1, target.template.likely_size(size)) if target.template else 1 for target in targets]


def cut_derived(event: Event, size: int, derived: Sequence[Event], weights: Mapping[str, int]) -> list[Part]:
    """Packs derived events into parts. `size` is the event's data's, and `weights` weigh each type's deliveries."""
    if not derived:
        return []
    total_bytes = len(derived) * size
    weight_of_one = weight_of(max(weights.values()), size)
    # A contract may give its events far more data than the published one has.
    first_bytes = len(_pack(event, derived[:1]))
    events_in_a_part = max(STEP_WEIGHT // (weight_of_one + first_bytes // _BYTES_PER_WEIGHT), 1)
    parts = []
    for events in sql.batches(derived, events_in_a_part):
        for count, packed in _pack_within_limit(event, events):
            total_bytes += len(packed)
            if total_bytes > MAX_DERIVED_BYTES:
                raise TooLarge(f"members: {len(derived):,} notifications of this size would come to more than 128 MiB")
            parts.append(Part(count * weight_of_one + len(packed) // _BYTES_PER_WEIGHT, packed))
    return parts


def unpack(event: Event, packed: bytes) -> list[Event]:
    """Returns the events that `cut_derived` packed. They still have the id of the event that they derive from."""
    return [
        event._replace(
            type=group["type"],
            occurred_at=datetime.fromisoformat(group["occurred_at"]),
            data={key: own[key] if key in own else event.data[key] for key in group["keys"]},
        )
        for group in loads_stored(packed)
        for own in group["own_values"]
    ]


def pack_members(members: Sequence[Member]) -> bytes | None:
    return dumps(list(map(list, members))) if members else None


def unpack_members(packed: bytes) -> list[Member]:
    return [Member(*member) for member in loads_stored(packed)]


def insert(plans: Sequence[tuple[int, int, Plan]]) -> None:
    """Stores the parts of each (account id, event key, plan), in order."""
    rows = [
        (account_id, key, *part, plan.members if number == len(plan.parts) else None, 0, plan.last_endpoint)
        for account_id, key, plan in plans
        for number, part in enumerate(plan.parts, 1)
    ]
    columns = "account_id, event_id, weight, derived, members, after_endpoint, last_endpoint"
    sql.insert("relay_fan_out", columns, rows)


def _pack(event: Event, derived: Sequence[Event]) -> bytes:
    return dumps(list(_groups(event, derived)))


def _pack_within_limit(event: Event, derived: Sequence[Event]) -> Iterator[tuple[int, bytes]]:
    """Packs the events together or, if that is too much for one step, one by one. Yields each pack with its count."""
    packed = _pack(event, derived)
    if len(derived) > 1 and len(packed) > STEP_WEIGHT * _BYTES_PER_WEIGHT:
        for each in derived:
            yield from _pack_within_limit(event, [each])
    elif len(packed) > LARGEST_BODY:
        raise TooLarge(f"The contract's rules derived an event of more than {LARGEST_BODY:,} bytes")
    else:
        yield len(derived), packed


def _groups(event: Event, derived: Sequence[Event]) -> Iterator[dict[str, Any]]:
    """Describes runs of similar events. A value that they share with `event`, such as a long message, is left out."""
    shared = event.data
    for (event_type, occurred_at, keys), run in groupby(derived, lambda e: (e.type, e.occurred_at, tuple(e.data))):
        own_values = [
            {key: value for key, value in each.data.items() if shared.get(key, _ABSENT) is not value} for each in run
        ]
        yield {"type": event_type, "occurred_at": occurred_at, "keys": list(map(str, keys)), "own_values": own_values}
