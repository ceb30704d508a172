"""Keeps an account's long pages from taking a web process's threads and processor from other customers.

Its GETs run one at a time in each process, whose threads share one processor anyway. If it goes on asking for long
pages, it gets an eighth of the time, and only a few of its requests may wait for that.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache
from threading import Lock
from time import monotonic, sleep

from django.conf import settings
from django.utils.translation import gettext as _

from relay.endpoints.errors import TooManyCalls
from relay.endpoints.services.callers import Caller

_MOST_WHILE_SLOWED = 3
_SHARE = 1 / 8
_ALLOWANCE_SECONDS = 8
# A quick read counts for nothing, and a slow database must not stop a customer for long.
_FREE_SECONDS, _MOST_COUNTED_SECONDS = 0.01, 0.25


class Turns:
    """One account's reads in this process."""

    def __init__(self) -> None:
        self._reading, self._counting = Lock(), Lock()
        self._requests = 0
        """The one that is running, and those that wait."""
        self._paid_off_at = 0.0
        """When the time that it has used will be within its share."""
        self._has_paused = False
        """Whether the read that is running had to pause first."""

    @contextmanager
    def take(self) -> Iterator[None]:
        with self._counting:
            self._require_room(others=self._requests)
            self._requests += 1
        try:
            with self._reading:
                # Many may have come before it was slowed, and each of them would wait for all the pauses before it.
                self._require_room(others=self._requests - 1)
                yield from self._pause_and_read()
        finally:
            with self._counting:
                self._requests -= 1

    def _require_room(self, others: int) -> None:
        if others >= _MOST_WHILE_SLOWED and (self._has_paused or self._pause()):
            raise TooManyCalls(_("Too many long pages were asked for at once. Try again in a second"), 1)

    def _pause_and_read(self) -> Iterator[None]:
        pause = self._pause()
        self._has_paused = pause > 0
        sleep(pause)
        started = monotonic()
        try:
            yield
        finally:
            counted = min(max(monotonic() - started - _FREE_SECONDS, 0), _MOST_COUNTED_SECONDS)
            self._paid_off_at = max(self._paid_off_at, started) + counted / _SHARE
            self._has_paused = False

    def _pause(self) -> float:
        return max(self._paid_off_at - _ALLOWANCE_SECONDS - monotonic(), 0)


def take(caller: Caller, method: str | None) -> AbstractContextManager[None]:
    """Waits for the caller's turn, or raises `TooManyCalls`."""
    is_limited = caller.is_customer and method == "GET" and settings.RELAY_ACCOUNT_CALLS_PER_MINUTE
    return of_account(caller.own_account.pk).take() if is_limited else nullcontext()


@lru_cache(maxsize=1024)
def of_account(account_id: int) -> Turns:
    return Turns()
