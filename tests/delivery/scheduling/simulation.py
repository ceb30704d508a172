"""Runs the scheduler on a simulated clock, against receivers that take a set time to answer."""

import heapq
from collections import Counter, defaultdict, deque
from itertools import count

from relay.delivery.scheduling.records import Answer
from relay.delivery.scheduling.scheduler import Scheduler

TICK = 0.02
TIMEOUT = 15
MEGABYTE = 1024 * 1024


class Simulation:
    """Deliveries to a receiver that takes `TIMEOUT` get no answer. Nothing is retried."""

    def __init__(self, room, most_bytes=32 * MEGABYTE):
        self.scheduler, self.now = Scheduler(room, most_bytes), 0.0
        self.waits = defaultdict(list)
        """For each destination, how long its deliveries waited for their request to start."""
        self.held = Counter()
        """For each owner, the seconds of room that its requests have used."""
        self.most_in_flight, self.most_bytes = Counter(), 0
        self._receivers, self._backlogs = {}, defaultdict(deque)
        self._in_flight, self._bytes = Counter(), 0
        self._ends, self._sequence = [], count()

    def add(self, name, seconds, *, owner=None, backlog=0, size=500, background=False):
        self._receivers[name] = (seconds, owner or name, size, background)
        self.scheduler.add(name, owner or name)
        if backlog:
            self.publish(name, backlog)

    def set_speed(self, name, seconds):
        self._receivers[name] = (seconds, *self._receivers[name][1:])

    def publish(self, name, deliveries=1):
        note = self.scheduler.note_more_work if self._backlogs[name] else self.scheduler.note_arrival
        self._backlogs[name].extend([self.now] * deliveries)
        self.scheduler.set_due(name, background=self._receivers[name][3])
        note(name, self.now, kind=deliveries == 1)

    def left(self, name):
        return len(self._backlogs[name])

    def run(self, seconds):
        for _ in range(round(seconds / TICK)):
            self.now += TICK
            self._finish_ended()
            for name, grant in self.scheduler.grant(self.now, most=768, most_doubtful=48).items():
                self._start(name, grant)

    def _finish_ended(self):
        while self._ends and self._ends[0][0] <= self.now:
            ended, _, name, slot = heapq.heappop(self._ends)
            seconds, _, size, _ = self._receivers[name]
            self._in_flight[name] -= 1
            self._bytes -= size
            self.scheduler.finish(slot, Answer.NONE if seconds >= TIMEOUT else Answer.SUCCESS, ended)

    def _start(self, name, grant):
        seconds, owner, size, _ = self._receivers[name]
        backlog = self._backlogs[name]
        for _ in range(min(grant.requests, len(backlog))):
            if not (slot := self.scheduler.start(name, grant.tier, size)):
                break
            slot.sent_at = self.now
            self.waits[name].append(self.now - backlog.popleft())
            self.held[owner] += seconds
            self._in_flight[name] += 1
            self._bytes += size
            heapq.heappush(self._ends, (self.now + seconds, next(self._sequence), name, slot))
        self.most_in_flight[name] = max(self.most_in_flight[name], self._in_flight[name])
        self.most_in_flight["all"] = max(self.most_in_flight["all"], len(self._ends))
        self.most_bytes = max(self.most_bytes, self._bytes)
        if not backlog:
            self.scheduler.set_idle(name)
