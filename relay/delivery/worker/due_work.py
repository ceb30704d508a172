"""Remembers which of a channel's destinations have work that is due, and tells the scheduler."""

from collections import defaultdict, deque
from collections.abc import Collection
from math import inf
from time import monotonic

from relay.delivery import sql
from relay.delivery.integration.channel import Channel, number_of
from relay.delivery.models import Lane
from relay.delivery.queue.announcements import DueLane, News
from relay.delivery.records import outages
from relay.delivery.scheduling import limits
from relay.delivery.scheduling.priority_queue import PriorityQueue
from relay.delivery.scheduling.scheduler import Scheduler

_DESTINATIONS_PER_QUERY = 1000


class DueWork:
    """Any thread may call `report`. Only the dispatcher's thread calls the rest."""

    def __init__(self, channel: Channel, scheduler: Scheduler) -> None:
        self._channel, self._scheduler = channel, scheduler
        self._reports: deque[tuple[Collection[DueLane], News]] = deque()
        self._lanes: dict[str, set[int]] = {}
        self._deferred: PriorityQueue[str] = PriorityQueue()
        """Destinations whose work is due but cannot be sent, by the time at which to look again."""

    def has_unknown_work(self) -> bool:
        """Returns whether a report that is not yet taken names work that the scheduler does not know to be due."""
        return any(self._names_unknown_work(*report) for report in self._reports.copy())

    def next_look_at(self) -> float:
        return self._deferred.first()[1] if self._deferred else inf

    def report(self, lanes: Collection[DueLane], news: News) -> bool:
        """Takes lanes in which something is due. Returns whether the dispatcher should wake up for them."""
        self._reports.append((lanes, news))
        return self._names_unknown_work(lanes, news)

    def refresh(self) -> None:
        """Passes reports and ended deferrals on to the scheduler."""
        while self._reports:
            self._take(*self._reports[0])
            self._reports.popleft()  # only now, since a database error must not lose the report
        while self.next_look_at() <= monotonic():
            self.resume(self._deferred.first()[0])

    def lanes_of(self, name: str) -> list[int]:
        return sorted(self._lanes[name], key=limits.serving_order)

    def remove(self, name: str, lane: int) -> None:
        """Notes that a lane has nothing more that is due."""
        self._lanes[name].discard(lane)
        if self._lanes[name]:
            self._set_due(name)
        else:
            del self._lanes[name]
            self._scheduler.set_idle(name)

    def defer(self, name: str, seconds: float) -> None:
        """Leaves a destination alone for a while, or until something new falls due for it."""
        if name in self._lanes:
            self._deferred.put(name, monotonic() + seconds)
            self._scheduler.set_idle(name)

    def resume(self, name: str) -> None:
        if name in self._deferred:
            self._introduce([] if self._scheduler.knows(name) else [name])
            self._set_due(name)
        self._deferred.remove(name)

    def _names_unknown_work(self, lanes: Collection[DueLane], news: News) -> bool:
        is_new = news is not News.STILL_DUE
        return any(lane not in self._lanes.get(name, ()) or (is_new and name in self._deferred) for name, lane in lanes)

    def _take(self, lanes: Collection[DueLane], news: News) -> None:
        added = defaultdict(set)
        for name, lane in lanes:
            if lane not in self._lanes.get(name, ()):
                added[name].add(lane)
            elif news is not News.STILL_DUE:
                self.resume(name)
                self._scheduler.note_more_work(name, monotonic(), kind=news)
        self._introduce([name for name in added if not self._scheduler.knows(name)])
        for name, new_lanes in added.items():
            self._lanes.setdefault(name, set()).update(new_lanes)
            self._deferred.remove(name)
            self._set_due(name)
            self._scheduler.note_arrival(name, monotonic(), kind=news)

    def _introduce(self, names: list[str]) -> None:
        """Gives the scheduler each destination's owner, and whether it is known to time out."""
        for batch in sql.batches(names, _DESTINATIONS_PER_QUERY):
            owners = self._channel.owners([number_of(name) for name in batch])
            timing_out = outages.timing_out(batch)
            for name in batch:
                self._scheduler.add(name, owners.get(number_of(name), name), slow=name in timing_out)

    def _set_due(self, name: str) -> None:
        background = self._lanes[name] == {Lane.BACKGROUND}
        self._scheduler.set_due(name, background=background)
