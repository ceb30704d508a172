"""Postpones the flag "taken" in a burst, so that a row which is delivered within moments is written only once."""

import threading
from collections import deque
from collections.abc import Collection
from time import monotonic
from typing import NamedTuple

_WAIT_SECONDS = 1
# If intake stalls, its reading of a row grows too old to show that the id has not been given to a new row.
_TRUSTED_SECONDS = 2
_WRITE_BACK_SEEN_SECONDS = 2


class _Step(NamedTuple):
    """The rows that one step of intake has stored."""

    at: float
    ids: Collection[int]
    unfinished: set[int]
    """Those that write-back has not taken over."""


class PostponedFlags:
    """The rows of one table that have a delivery and no flag yet. Intake and write-back share it between threads.

    A crash loses nothing: the next scan finds the links and sets the flags.
    """

    def __init__(self) -> None:
        self.ids: set[int] = set()
        """The rows of all steps that are not yet due. Only intake uses this."""
        self._lock = threading.Lock()
        self._steps: deque[_Step] = deque()
        self._written_back_at = float("-inf")

    def would_pay(self) -> bool:
        """Whether write-back runs in this worker. In another, it would have to read such rows again."""
        return monotonic() - self._written_back_at < _WRITE_BACK_SEEN_SECONDS

    def add(self, ids: Collection[int]) -> None:
        self.ids.update(ids)
        with self._lock:
            self._steps.append(_Step(monotonic(), ids, set(ids)))

    def pop_due(self, *, everything: bool) -> set[int]:
        """Returns the rows that must now be flagged as taken."""
        due = set[int]()
        with self._lock:
            while self._steps and (everything or monotonic() - self._steps[0].at >= _WAIT_SECONDS):
                step = self._steps.popleft()
                self.ids.difference_update(step.ids)
                due |= step.unfinished
        return due

    def take_over(self, ids: Collection[int]) -> set[int]:
        """Returns those of the finished rows that have no flag yet. The caller gives them their final one."""
        self._written_back_at = now = monotonic()
        finished, found = set(ids), set[int]()
        with self._lock:
            for step in self._steps:
                if now - step.at < _TRUSTED_SECONDS:
                    own = step.unfinished & finished
                    step.unfinished.difference_update(own)
                    found |= own
        return found
