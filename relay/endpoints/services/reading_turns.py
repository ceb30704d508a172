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

    @contextmanager
    def take(self) -> Iterator[None]:
        must_pause = self._pause() > 0
        with self._counting:
            if must_pause and self._requests >= _MOST_WHILE_SLOWED:
                raise TooManyCalls(_("Too many long pages were asked for at once. Try again in a second"), 1)
            self._requests += 1
        with self._reading:
            sleep(self._pause())
            started = monotonic()
            try:
                yield
            finally:
                counted = min(max(monotonic() - started - _FREE_SECONDS, 0), _MOST_COUNTED_SECONDS)
                self._paid_off_at = max(self._paid_off_at, started) + counted / _SHARE
                with self._counting:
                    self._requests -= 1

    def _pause(self) -> float:
        return max(self._paid_off_at - _ALLOWANCE_SECONDS - monotonic(), 0)


def take(caller: Caller, method: str | None) -> AbstractContextManager[None]:
    """Waits for the caller's turn, or raises `TooManyCalls`."""
    is_limited = caller.is_customer and method == "GET" and settings.RELAY_ACCOUNT_CALLS_PER_MINUTE
    return of_account(caller.own_account.pk).take() if is_limited else nullcontext()


@lru_cache(maxsize=1024)
def of_account(account_id: int) -> Turns:
    return Turns()
