"""Keeps senders from starting more than the processor can serve, since Python runs one thread at a time."""

import threading
from time import monotonic


class StartLimit:
    """Limits the threads that have just started something. After `seconds` they only wait for the network."""

    def __init__(self, most: int, seconds: float) -> None:
        self._most, self._seconds = most, seconds
        self._counts_until: dict[int, float] = {}

    def has_room(self) -> bool:
        if len(self._counts_until) >= self._most:
            self._forget_old()
        return len(self._counts_until) < self._most

    def start(self) -> None:
        """Counts this thread until its time is over, or it calls `end`."""
        self._counts_until[threading.get_ident()] = monotonic() + self._seconds

    def end(self) -> None:
        self._counts_until.pop(threading.get_ident(), None)

    def _forget_old(self) -> None:
        now = monotonic()
        for thread, until in self._counts_until.copy().items():
            if until <= now:
                self._counts_until.pop(thread, None)
