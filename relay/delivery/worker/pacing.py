"""Keeps senders from starting more than the processor can serve.

Python runs one thread at a time. Past the point where it is fully used, each further request in flight only makes the
others slower, and needs a thread and a connection of its own.
"""

import threading
from time import monotonic, sleep

_BUSY_LAG_SECONDS = 0.0005
_MEASURE_EVERY_SECONDS = 0.002


class ProcessorLoad:
    """Tells whether threads are queueing for the interpreter, by how long it takes to get it back."""

    def __init__(self) -> None:
        self._is_high, self._measured_at = False, 0.0

    def is_high(self) -> bool:
        now = monotonic()
        if now - self._measured_at > _MEASURE_EVERY_SECONDS:
            self._is_high, self._measured_at = True, now  # for other threads, until the answer is known
            sleep(0)
            self._is_high = monotonic() - now > _BUSY_LAG_SECONDS
        return self._is_high


class StartLimit:
    """Limits the threads that have just started something. After a short time they only wait for the network."""

    def __init__(self, load: ProcessorLoad, *, most_if_busy: int, most: int) -> None:
        self._load, self._most_if_busy, self._most = load, most_if_busy, most
        self._counts_until: dict[int, float] = {}

    def has_room(self) -> bool:
        if len(self._counts_until) >= self._most_if_busy:
            self._forget_old()
        started = len(self._counts_until)
        return started < self._most_if_busy or (started < self._most and not self._load.is_high())

    def start(self, seconds: float) -> None:
        """Counts this thread for `seconds`, or until it calls `end`."""
        self._counts_until[threading.get_ident()] = monotonic() + seconds

    def end(self) -> None:
        self._counts_until.pop(threading.get_ident(), None)

    def _forget_old(self) -> None:
        now = monotonic()
        for thread, until in self._counts_until.copy().items():
            if until <= now:
                self._counts_until.pop(thread, None)
