"""What a kind of webhook gives the engine: sources of new work, routes for its destinations, and write-back.

A destination is named `<channel>:<number>`, such as `line:12`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from relay.delivery.models import Delivery, State
from relay.delivery.policy import Policy


class Message(NamedTuple):
    """What a signer is told of the attempt that is about to leave."""

    delivery_id: str
    event_type: str
    body: bytes
    attempt: int
    at: datetime


@dataclass(frozen=True)
class Route:
    """Send there."""

    url: str
    sign: Callable[[Message], Mapping[str, str]]
    """Gives the request's headers. It runs on a sender thread, so it must not use a database."""
    policy: Policy


@dataclass(frozen=True)
class Hold:
    """Keep the deliveries, using none of their attempts, and ask again after `recheck`."""

    reason: str
    recheck: timedelta


@dataclass(frozen=True)
class Drop:
    """End the deliveries without sending them."""

    state: State
    cause: str
    detail: str


Verdict = Route | Hold | Drop


class Outcome(NamedTuple):
    """One attempt, as it is settled. `cause` is empty for a success."""

    destination: int
    at: datetime
    http_status: int | None
    cause: str


class Report(NamedTuple):
    """A finished delivery that is still to be written back."""

    delivery: int
    destination: int
    source: str
    reference: int
    event_type: str
    state: str
    cause: str
    http_status: int | None
    finished_at: datetime


WriteBack = Callable[[Sequence[Report]], Collection[int]]
"""Writes reports out and returns the deliveries it had to leave for later. It may be given any report again."""


class Unbuildable(Exception):
    """A source row cannot be turned into a request. The message tells operators why."""


@dataclass(frozen=True)
class Unseen:
    """The rows of a source that are not yet taken in."""

    count: int = 0
    """Counted up to the limit that was asked for."""
    oldest: datetime | None = None


class Source(ABC):
    name: str

    @abstractmethod
    def take_in(self) -> int:
        """Queues some new work and returns how many rows it dealt with. Two workers may run it at once."""

    @abstractmethod
    def unseen(self, limit: int) -> Unseen: ...

    def verify(self) -> None:  # noqa: B027
        """Raises `ImproperlyConfigured` if the source cannot work as it is set up."""

    def awaits_baseline(self) -> bool:
        return False


class Channel(ABC):
    name: str
    sources: Sequence[Source] = ()
    write_backs: Sequence[WriteBack] = ()
    """Stages that each report passes through in turn. They run apart, as they may need different databases."""

    @abstractmethod
    def resolve(self, destinations: Collection[int]) -> Mapping[int, Verdict]:
        """A verdict for each destination, from settings read now."""

    def verify(self) -> None:  # noqa: B027
        """Raises `ImproperlyConfigured` if the channel cannot work as it is set up."""

    def settled(self, outcomes: Sequence[Outcome]) -> None:  # noqa: B027
        """Hears of attempts exactly once, in the transaction that settles them."""

    def rebuild(self, delivery: Delivery) -> bytes:
        """The body for a delivery that could not be built before."""
        raise Unbuildable(delivery.detail)

    def still_needed(self, deliveries: Collection[int]) -> Collection[int]:
        """Those of these finished deliveries that retention must keep."""
        return ()

    def forget(self, deliveries: Collection[int]) -> None:  # noqa: B027
        """Removes the channel's own records of deliveries, in the transaction that removes them."""


def destination_name(channel: str, number: int) -> str:
    return f"{channel}:{number}"


def channel_of(destination: str) -> str:
    return destination.partition(":")[0]


def number_of(destination: str) -> int:
    return int(destination.partition(":")[2])
