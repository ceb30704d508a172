"""What a channel answers when it is asked where a destination's deliveries go: a route, a hold or a drop."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from relay.delivery.models import State
from relay.delivery.policy import Policy
from relay.transport import Credentials


class Message(NamedTuple):
    """What a signer is told about the attempt that it signs."""

    delivery_id: str
    event_type: str
    body: bytes
    attempt: int
    at: datetime
    event_id: str = ""
    """As given in `NewDelivery.event_id`."""


@dataclass(frozen=True)
class Route:
    """The URL, signer, retry policy and limits for a destination's next attempts."""

    url: str
    sign: Callable[[Message], Mapping[str, str]]
    """Returns the request's headers. It runs on a sender thread, so it must not use a database."""
    policy: Policy
    rate_limit: float | None = None
    """The most requests a second, across all workers."""
    failure_limit: int | None = None
    """The number of failed attempts in a row at which the channel switches the destination off."""
    failures: int = 0
    """The failed attempts in a row so far. It matters only with a `failure_limit`."""
    allow_http: bool = False
    """Whether the URL may be plain `http://`, where the settings allow that."""
    credentials: Credentials | None = None
    logged_url: str | None = None
    """The URL to keep with each attempt, if the channel shows one there."""
    test_type: str | None = None
    """The event type of a test, whose reply is kept even after a success."""
    ordered: bool = False
    """Whether all of the destination's deliveries share one ordering key."""
    catches_up: bool = False
    """Whether it asks for catching up, in a channel whose policy leaves that to each destination."""


@dataclass(frozen=True)
class Hold:
    """Keeps the deliveries without using an attempt. The channel is asked again after `recheck`."""

    reason: str
    recheck: timedelta


@dataclass(frozen=True)
class Drop:
    """Ends the deliveries without sending them."""

    state: State
    cause: str
    detail: str


Verdict = Route | Hold | Drop
