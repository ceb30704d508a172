"""Reads and writes the limits that all workers share for a destination: pauses, Retry-After, and the pace."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from relay.delivery import clock, sql
from relay.delivery.models import Pause, Throttle


class Pace(NamedTuple):
    """The earliest times for a destination's next request."""

    next_request_at: datetime | None
    next_probe_at: datetime | None


def hold_back(until_by_destination: Mapping[str, datetime]) -> None:
    """Keeps requests from these destinations until the given times. A longer wait that is stored already stays."""
    rows = [(destination, sql.stamp(until)) for destination, until in sorted(until_by_destination.items())]
    sql.insert("relay_throttle", "destination, held_until", rows, sql.or_keep_greater("held_until"))


def blocked(destinations: Sequence[str]) -> dict[str, datetime | None]:
    """Returns those that may get no request now: until a time if they are held back, and with None if paused."""
    rows = sql.select(
        f"SELECT destination, held_until, 0 FROM relay_throttle WHERE destination IN ({sql.marks(destinations)})"
        " AND held_until > %s UNION ALL SELECT destination, NULL, 1 FROM relay_pause ORDER BY 3",
        [*destinations, sql.stamp(clock.now())],
    )
    found = {destination: until and sql.aware(until) for destination, until, _ in rows}
    if Pause.EVERYTHING in found:
        return dict.fromkeys(destinations)
    return {destination: found[destination] for destination in destinations if destination in found}


def lock(destinations: Collection[str]) -> dict[str, Pace]:
    """Keeps other workers from claiming for these destinations until the caller's transaction ends."""
    names = sorted(destinations)
    sql.insert("relay_throttle", "destination", [(name,) for name in names], sql.or_update(["destination"]))
    rows = sql.select(
        "SELECT destination, next_request_at, next_probe_at FROM relay_throttle"
        f" WHERE destination IN ({sql.marks(names)})",
        names,
    )
    return {name: Pace(request and sql.aware(request), probe and sql.aware(probe)) for name, request, probe in rows}


def save(paces: Mapping[str, Pace]) -> None:
    rows = [(name, *(time and sql.stamp(time) for time in pace)) for name, pace in sorted(paces.items())]
    sql.insert("relay_throttle", f"destination, {', '.join(Pace._fields)}", rows, sql.or_update(Pace._fields))


def lift(destination: str) -> None:
    """Ends every wait of a destination, as when it gets another URL."""
    Throttle.objects.filter(destination=destination).update(held_until=None, next_request_at=None, next_probe_at=None)
