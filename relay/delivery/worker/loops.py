"""A thread that repeats one step and outlasts database outages."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from math import inf
from time import monotonic, sleep
from typing import NamedTuple

from django.core.exceptions import ImproperlyConfigured
from django.db import Error, connections, reset_queries

from relay.delivery.worker import sessions
from relay.delivery.worker.leases import TERM, Leases

logger = logging.getLogger(__name__)

_SHORTEST_WAIT_SECONDS = 0.005
_RETRY_SECONDS = 0.5
_REPEAT_SECONDS = 60


class _Failure(NamedTuple):
    error: Exception
    message: str
    since: float


class LoopErrors:
    """What the loops cannot do at present. Many meet the same outage, so each message is logged once a minute."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._current: dict[str, _Failure] = {}
        self._logged_at: dict[str, float] = {}
        self.is_stopping = False
        """A worker that is stopping leaves out steps, so the end of an error is then no recovery."""

    def current(self) -> list[str]:
        with self._lock:
            return sorted({failure.message for failure in self._current.values()})

    def of(self, job: str) -> Exception | None:
        failure = self._current.get(job)
        return failure.error if failure else None

    def failing_for(self, seconds: float) -> set[str]:
        """Returns the jobs that have had no success for that long."""
        with self._lock:
            return {job for job, failure in self._current.items() if monotonic() - failure.since >= seconds}

    def report(self, job: str, error: Exception) -> None:
        expected = isinstance(error, Error)
        message = " ".join(str(error).split())[:300] if expected else f"{job} raised {type(error).__name__}"
        with self._lock:
            now = monotonic()
            self._current[job] = _Failure(error, message, self._current[job].since if job in self._current else now)
            self._logged_at = {text: at for text, at in self._logged_at.items() if now - at < _REPEAT_SECONDS}
            if message in self._logged_at:
                return
            self._logged_at[message] = now
        logger.error("%s (in %s; trying again)", message, job, exc_info=None if expected else error)

    def forget(self, job: str) -> None:
        """Drops a job's error without calling that a recovery."""
        with self._lock:
            self._current.pop(job, None)

    def clear(self, job: str) -> None:
        with self._lock:
            recovered = self._current.pop(job, None) and not self._current
        if recovered and not self.is_stopping:
            logger.info("Everything is working again")


class Loop(threading.Thread):
    """Calls `step` again and again: at once if it returned True, and otherwise after `interval`.

    `wakeup` and `next_step_at` can bring a step forward, but not closer to the last one than `shortest_gap`. With
    `leases`, only the worker that holds the job's lease runs it. Every one of `checks` runs before each step.
    """

    def __init__(
        self,
        job: str,
        step: Callable[[], bool],
        interval: timedelta,
        errors: LoopErrors,
        *,
        checks: Sequence[Callable[[], None]] = (),
        leases: Leases | None = None,
        wakeup: threading.Event | None = None,
        next_step_at: Callable[[], float] = lambda: inf,
        shortest_gap: timedelta = timedelta(),
    ) -> None:
        super().__init__(name=job, daemon=True)
        self.idle = False
        """Whether the last step succeeded and left nothing to do."""
        self.steps = 0
        self.fatal: ImproperlyConfigured | None = None
        self._step, self._interval, self._errors = step, interval.total_seconds(), errors
        self._checks, self._leases = checks, leases
        self._wakeup, self._next_step_at = wakeup or threading.Event(), next_step_at
        self._shortest_gap = shortest_gap.total_seconds()
        self._stopping = False
        self._pinged_at = self._failed_at = 0.0

    def stop(self) -> None:
        self._stopping = True
        self._wakeup.set()

    def run(self) -> None:
        while not self._stopping and not self.fatal:
            started = monotonic()
            self._wakeup.clear()
            more = self._try_step()
            self.steps += 1
            if not more and not self._stopping:
                self._wait(started)
        self._release()

    def _wait(self, last_step_at: float) -> None:
        next_step_at = min(last_step_at + self._interval, self._next_step_at())
        self._wakeup.wait(max(next_step_at - monotonic(), _SHORTEST_WAIT_SECONDS))
        if (too_early := last_step_at + self._shortest_gap - monotonic()) > 0 and not self._stopping:
            sleep(too_early)

    def _try_step(self) -> bool:
        try:
            if monotonic() - self._pinged_at > sessions.PING_SECONDS:
                sessions.keep_alive()
                self._pinged_at = monotonic()
            reset_queries()
            for check in self._checks:
                check()
            is_ours = not self._leases or self._leases.holds(self.name)
            more = is_ours and self._step()
        except ImproperlyConfigured as error:
            self.fatal = error
            return True
        except Exception as error:
            self.idle, self._failed_at = False, monotonic()
            self._errors.report(self.name, error)
            self._release()
            sleep(_RETRY_SECONDS)
            return True
        self.idle = not more
        if is_ours or monotonic() - self._failed_at > TERM.total_seconds():  # giving up a lease is no recovery
            self._errors.clear(self.name)
        return more

    def _release(self) -> None:
        """Gives up the job's lease and the thread's connections."""
        with suppress(Error):
            if self._leases:
                self._leases.give_up(self.name)
        with suppress(Error):
            connections.close_all()
