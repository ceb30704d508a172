"""The rules for order, priority, rate and failures."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from relay.delivery.models import Lane
from relay.delivery.scheduling import limits
from relay.delivery.scheduling.limits import Candidate

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def test_background_work_waits_while_live_work_is_due():
    live, background = Candidate(1, Lane.FRESH, 0), Candidate(2, Lane.BACKGROUND, 0)
    assert limits.live_first([live, background]) == [live]
    assert limits.live_first([background]) == [background]


@pytest.mark.parametrize("rate", [0.5, 1, 10, 250])
def test_a_rate_is_kept_by_callers_that_come_at_random_times(rate):
    chance, now, next_request_at, started = random.Random(3), NOW, None, 0
    while now < NOW + timedelta(seconds=100):
        if allowed := limits.allowed_by_rate(rate, next_request_at, now):
            next_request_at = limits.next_request_time(rate, next_request_at, now, allowed)
            started += allowed
        now += timedelta(seconds=chance.uniform(0, 0.08))
    assert started == pytest.approx(100 * rate, abs=1, rel=0.01)


def test_an_idle_destination_saves_up_no_requests():
    assert limits.allowed_by_rate(100, NOW - timedelta(hours=1), NOW) == 1


@pytest.mark.parametrize(("failure_limit", "seconds"), [(10, 15), (20, 60), (50, 200)])
def test_a_short_outage_cannot_reach_a_limit_of_failures(failure_limit, seconds):
    """Every request that is allowed starts, and fails at once."""
    failures, elapsed = 0, timedelta()
    while failures < failure_limit:
        elapsed += limits.probe_gap(failure_limit, failures)
        failures += limits.most_in_flight(failure_limit, failures)
    assert elapsed > timedelta(seconds=seconds)
