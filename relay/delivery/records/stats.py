"""Keeps the running totals, in the transactions that change what they count."""

import collections
import random
from bisect import bisect_left
from datetime import datetime, timedelta

from relay.delivery import sql
from relay.delivery.models import Counter, State, Tally

# Workers that share a row would commit one after another.
_SHARD = random.randrange(16)
_DELAY_LABELS = tuple(map(str, Counter.DELAY_BOUNDS))


class StatsBuffer:
    """Collects changes to the totals, and writes them with two statements."""

    def __init__(self) -> None:
        self._tallies: collections.Counter[tuple[datetime, str, str, str]] = collections.Counter()
        self._counters: collections.Counter[tuple[str, str, str]] = collections.Counter()

    def attempted(self, source: str, cause: str) -> None:
        self._counters[Counter.ATTEMPTS, source, cause] += 1

    def local_fault(self, source: str) -> None:
        self._counters[Counter.LOCAL_FAULTS, source, ""] += 1

    def waited(self, source: str, delay: timedelta) -> None:
        seconds = max(delay.total_seconds(), 0)
        self._counters[Counter.DELAY, source, _DELAY_LABELS[bisect_left(Counter.DELAY_BOUNDS, seconds)]] += 1
        self._counters[Counter.DELAY_SUM, source, ""] += round(seconds * 1000)

    def finished(self, source: str, destination: str, state: str, at: datetime) -> None:
        self._counters[Counter.FINISHED, source, str(state)] += 1
        self._tally(source, destination, state, at, 1)

    def delivered_at_first_attempt(self, source: str, at: datetime, count: int) -> None:
        """Counts many deliveries as `attempted` and `finished` would."""
        self._counters[Counter.ATTEMPTS, source, ""] += count
        self._counters[Counter.FINISHED, source, State.DELIVERED.value] += count
        self._tally(source, Tally.ALL, State.DELIVERED, at, count)

    def take_back(self, source: str, destination: str, state: str, at: datetime) -> None:
        """Takes back an earlier end, which a replay has replaced or which is erased."""
        self._tally(source, destination, state, at, -1)

    def save(self) -> None:
        tallies = [(sql.stamp(hour), *key, _SHARD, value) for (hour, *key), value in self._tallies.items()]
        sql.add_up("relay_tally", "hour, source, destination, state, shard", tallies)
        counters = [(*key, _SHARD, value) for key, value in self._counters.items()]
        sql.add_up("relay_counter", "name, source, label, shard", counters)

    def _tally(self, source: str, destination: str, state: str, at: datetime, step: int) -> None:
        hour = at.replace(minute=0, second=0, microsecond=0)
        self._tallies[hour, source, Tally.ALL, str(state)] += step
        if state == State.FAILED:
            self._tallies[hour, source, destination, str(state)] += step
