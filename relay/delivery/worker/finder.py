"""Polls the queue for work that has fallen due, once for all of a worker's channels."""

from collections.abc import Callable, Collection
from datetime import timedelta
from time import monotonic

from relay.delivery import clock
from relay.delivery.queue import due
from relay.delivery.queue.announcements import DueLane, News

# A row gets its due time a little before it is committed, so each poll looks back by this much.
_OVERLAP = timedelta(seconds=0.5)
_LONGEST_GAP = timedelta(seconds=5)
_FULL_SEARCH_SECONDS, _SLOWEST_FULL_SEARCH_SECONDS = 1, 10
_SHARE_FOR_FULL_SEARCHES = 0.02


class DueFinder:
    """Most polls ask only for what is new. A full search now and then finds what was committed very late."""

    def __init__(self, report: Callable[[Collection[DueLane], News], None]) -> None:
        self._report = report
        self._polled_at = clock.now()
        self._next_full_search = 0.0

    def find_due(self) -> None:
        now, started = clock.now(), monotonic()
        if started >= self._next_full_search or abs(now - self._polled_at) > _LONGEST_GAP:
            lanes = due.all_lanes(now)
            pause = (monotonic() - started) / _SHARE_FOR_FULL_SEARCHES
            self._next_full_search = started + min(max(pause, _FULL_SEARCH_SECONDS), _SLOWEST_FULL_SEARCH_SECONDS)
            self._report(lanes, News.STILL_DUE)
            if not lanes:
                self._polled_at = now
                return
        self._report(due.new_lanes(max(self._polled_at, now - _LONGEST_GAP) - _OVERLAP, now), News.FELL_DUE)
        self._polled_at = now
