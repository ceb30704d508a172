"""What the scheduler remembers about owners, destinations and requests."""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from relay.delivery.scheduling.priority_queue import PriorityQueue
from relay.delivery.scheduling.room import Tier

SLOW_SECONDS = 1
_FORGIVEN_SECONDS = 3
_INSTANT_SECONDS = 0.002
FIRST_WINDOW, WIDEST_WINDOW = 4, 32
_WIDEST_INSTANT_WINDOW = 128
"""An instant receiver would wait for the next claim most of the time. Senders still start at most WIDEST_WINDOW."""


class Answer(Enum):
    """How a request ended."""

    SUCCESS = "success"
    ERROR_STATUS = "error status"
    NONE = "no answer"
    NOT_SENT = "not sent"


@dataclass(eq=False, slots=True)
class Owner:
    """A customer."""

    in_flight: int = 0
    next_turn: float = 0
    """Among owners with equally many requests in flight, the earliest goes first."""
    waiting: dict[Tier, PriorityQueue["Destination"]] = field(default_factory=lambda: defaultdict(PriorityQueue))


@dataclass(eq=False, slots=True)
class Destination:
    """One receiver, as this worker has seen it."""

    name: str
    owner: Owner
    speed: Tier
    """QUICK, UNTRIED or SLOW."""
    window: int
    """The most requests that may be claimed for it."""
    in_flight: int = 0
    next_turn: float = 0
    is_due: bool = False
    is_background: bool = False
    came_alone: bool = False
    """It has just got new work, and not as one of a crowd."""
    waits_in: Tier | None = None
    last_was_slow: bool = False
    shortest_request: float | None = None
    sending: set[int] = field(default_factory=set)
    """The deliveries that threads are sending now."""

    @property
    def is_instant(self) -> bool:
        """Whether it answers so soon that a request's time is mostly our own work."""
        return self.speed is Tier.QUICK and (self.shortest_request or _INSTANT_SECONDS) < _INSTANT_SECONDS

    @property
    def tier(self) -> Tier:
        """The tier of its next request."""
        if self.speed is Tier.SLOW:
            return Tier.SLOW
        if self.is_background:
            return Tier.BACKGROUND
        if self.came_alone:
            return Tier.EXPRESS if self.speed is Tier.QUICK else Tier.NEWCOMER
        return self.speed

    def learn(self, answer: Answer, seconds: float) -> None:
        """Adjusts the speed and the window to how a request went."""
        self.shortest_request = min(seconds, self.shortest_request or seconds)
        is_forgiven = seconds < _FORGIVEN_SECONDS and not self.last_was_slow
        self.last_was_slow = answer is Answer.NONE or seconds >= SLOW_SECONDS
        if answer is Answer.NONE:
            self.speed, self.window = Tier.SLOW, 1
            return
        if seconds < SLOW_SECONDS:
            self.speed = Tier.QUICK
        else:  # one late answer may be our own doing, and must not put a receiver behind all dead ones
            self.speed = Tier.UNTRIED if is_forgiven else Tier.SLOW
        widest = _WIDEST_INSTANT_WINDOW if self.is_instant else WIDEST_WINDOW
        self.window = min(self.window + 1, widest if answer is Answer.SUCCESS else FIRST_WINDOW)


@dataclass(eq=False, slots=True)
class Slot:
    """The room that one request holds."""

    destination: Destination
    tier: Tier
    size: int
    sent_at: float | None = None
    """Set when a thread starts the request. Time spent waiting for that thread is not the receiver's."""
    is_finished: bool = False


class Grant(NamedTuple):
    """Permission for a destination to start some requests."""

    requests: int
    tier: Tier
