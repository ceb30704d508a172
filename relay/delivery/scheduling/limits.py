"""The rules for which of a destination's deliveries may be sent now: priority, rate and failures."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from math import floor
from typing import NamedTuple

from relay.delivery.models import Lane

_RATE_CREDIT = timedelta(seconds=0.1)
_IDLE_AFTER = timedelta(seconds=1)
_LONGEST_PROBE_GAP_SECONDS = 10


class Candidate(NamedTuple):
    """A delivery that is due."""

    delivery: int
    lane: int
    size: int
    has_key: bool = False


def serving_order(lane: int) -> tuple[bool, int]:
    """A sort key. Retries go before untried deliveries, and background work goes last."""
    return lane == Lane.BACKGROUND, -lane


def live_first(candidates: Sequence[Candidate]) -> Sequence[Candidate]:
    """Leaves out background work, unless there is nothing else."""
    return [candidate for candidate in candidates if candidate.lane != Lane.BACKGROUND] or candidates


def allowed_by_rate(rate: float, next_request_at: datetime | None, now: datetime) -> int:
    """Returns how many requests may start now."""
    start = _rate_start(next_request_at, now)
    return floor((now - start).total_seconds() * rate) + 1 if start <= now else 0


def next_request_time(rate: float, next_request_at: datetime | None, now: datetime, started: int) -> datetime:
    return _rate_start(next_request_at, now) + timedelta(seconds=started / rate)


def _rate_start(next_request_at: datetime | None, now: datetime) -> datetime:
    """A worker that comes a little late may make up for it. A destination that was idle has saved nothing up."""
    if next_request_at is None or now - next_request_at > _IDLE_AFTER:
        return now
    return max(next_request_at, now - _RATE_CREDIT)


def most_in_flight(failure_limit: int, failures: int) -> int:
    """Even if all of these fail together, they bring the destination only half way to being switched off."""
    return max(failure_limit // 2 - failures, 1)


def probe_gap(failure_limit: int, failures: int) -> timedelta:
    """Returns the time between requests. Past half of the limit it doubles with each failure, up to 10 s."""
    past_half = failures - failure_limit // 2
    if past_half < 0 or not failures:
        return timedelta()
    return timedelta(seconds=min(2 ** min(past_half, 10), _LONGEST_PROBE_GAP_SECONDS))
