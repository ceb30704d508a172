"""Shares a worker's room for requests among destinations, so that slow ones cannot crowd out the rest."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum
from math import ceil
from time import monotonic

from relay.transport import Result


class Standing(IntEnum):
    ANSWERING = 0
    UNKNOWN = 1
    SILENT_ONCE = 2
    """Its last request got no HTTP status: it timed out, or the connection failed."""
    SILENT = 3


SHARES = (1, 7 / 8, 1 / 2, 1 / 4)
"""How much of the room the destinations of each standing may use, together with all worse ones."""

FIRST_WINDOW, WIDEST_WINDOW = 4, 32

# A young request may still want the processor, whereas an older one only waits. More young ones than
# this add no speed, and lengthen the queue for the GIL that a newcomer has to join. Silence costs the
# connection, so destinations that fall silent together would otherwise all shake hands at once.
MOST_YOUNG = (768, 672, 48, 32)
YOUNG_SECONDS = 0.5
_FORGET_SECONDS = 600


@dataclass(slots=True)
class Window:
    size: int
    standing: Standing
    in_flight: int = 0
    served_at: float = 0


@dataclass(slots=True)
class Slot:
    window: Window
    standing: Standing
    opened_at: float
    young: bool = True


class Windows:
    """Only the dispatcher's thread uses it."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._windows: dict[str, Window] = {}
        self._open = [0] * len(Standing)
        self._young = [0] * len(Standing)
        self._by_age: deque[Slot] = deque()
        self._pruned_at = monotonic()

    @property
    def in_flight(self) -> int:
        return sum(self._open)

    def share_out(self, destinations: Collection[str], stalled: Collection[str]) -> dict[str, int]:
        """How many more requests each may start now. Whoever was served longest ago chooses first."""
        self._age(monotonic())
        rooms = [
            min(int(share * self._capacity) - sum(self._open[k:]), MOST_YOUNG[k] - sum(self._young[k:]))
            for k, share in enumerate(SHARES)
        ]
        # As room runs out every window narrows, which keeps some for destinations with nothing in flight.
        free = self._capacity - self.in_flight
        for name in destinations:
            if name not in self._windows:
                self._windows[name] = self._first_window(name in stalled, crowded=len(destinations) > free // 8)
        hungry = [(name, window) for name in destinations if (window := self._windows[name]).in_flight < window.size]
        hungry.sort(key=lambda pair: pair[1].served_at)
        portion = max(FIRST_WINDOW, ceil(rooms[0] / max(len(hungry), 1)))
        granted = {}
        for name, window in hungry:
            if rooms[0] <= 0:
                break
            width = min(window.size, max(1, free // WIDEST_WINDOW))
            if (count := min(width - window.in_flight, portion, *rooms[: window.standing + 1])) > 0:
                granted[name], window.served_at = count, monotonic()
                free -= count
                for k in range(window.standing + 1):
                    rooms[k] -= count
        return granted

    def open(self, destination: str) -> Slot:
        window = self._windows[destination]
        slot = Slot(window, window.standing, monotonic())
        window.in_flight += 1
        self._open[slot.standing] += 1
        self._young[slot.standing] += 1
        self._by_age.append(slot)
        return slot

    def close(self, slot: Slot, result: Result | None) -> None:
        """`result` is None if nothing was sent."""
        window = slot.window
        window.in_flight -= 1
        self._open[slot.standing] -= 1
        self._grow_up(slot)
        if result and result.status:
            widest = FIRST_WINDOW if result.status >= 300 else WIDEST_WINDOW
            window.size, window.standing = min(window.size + 1, widest), Standing.ANSWERING
        elif result:
            again = slot.standing >= Standing.SILENT_ONCE
            window.size, window.standing = 1, Standing.SILENT if again else Standing.SILENT_ONCE

    @staticmethod
    def _first_window(stalled: bool, *, crowded: bool) -> Window:
        return Window(1, Standing.SILENT_ONCE) if stalled else Window(1 if crowded else FIRST_WINDOW, Standing.UNKNOWN)

    def _grow_up(self, slot: Slot) -> None:
        if slot.young:
            slot.young = False
            self._young[slot.standing] -= 1

    def _age(self, now: float) -> None:
        while self._by_age and now - self._by_age[0].opened_at > YOUNG_SECONDS:
            self._grow_up(self._by_age.popleft())
        if now - self._pruned_at > _FORGET_SECONDS:
            cutoff, self._pruned_at = self._pruned_at, now
            self._windows = {name: w for name, w in self._windows.items() if w.in_flight or w.served_at > cutoff}
