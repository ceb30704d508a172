"""A shared job runs in one worker at a time."""

import pytest

from relay.delivery.models import Lease
from relay.delivery.worker import leases
from relay.delivery.worker.leases import TERM, Leases


@pytest.fixture
def wait(db, clock, monkeypatch):
    """Moves both the database's clock and the monotonic one."""
    monotonic = [0.0]
    monkeypatch.setattr(leases, "monotonic", lambda: monotonic[0])

    def wait(seconds):
        monotonic[0] += seconds
        clock.advance(seconds=seconds)

    return wait


def test_a_holder_keeps_its_job_for_as_long_as_it_asks(wait):
    first, second = Leases("first"), Leases("second")
    for _ in range(10):
        assert (first.holds("job"), second.holds("job")) == (True, False)
        wait(1.5)


def test_a_frozen_holder_loses_its_job_and_learns_that(wait):
    first, second = Leases("first"), Leases("second")
    assert first.holds("job")
    wait(TERM.total_seconds() + 1)
    assert (second.holds("job"), first.holds("job")) == (True, False)


def test_a_stuck_job_passes_on_while_the_worker_keeps_its_others(wait):
    first, second = Leases("first"), Leases("second")
    assert all(map(first.holds, ["stuck", "running"]))
    for _ in range(8):
        wait(1.1)
        assert first.holds("running")
    assert (second.holds("stuck"), second.holds("running")) == (True, False)


def test_a_job_that_is_given_up_goes_to_another_worker_first(wait):
    first, second = Leases("first"), Leases("second")
    assert first.holds("job")
    first.give_up("job")
    assert (first.holds("job"), second.holds("job")) == (False, True)


def test_a_lease_whose_row_a_restore_removed_is_made_again(wait):
    first = Leases("first")
    assert first.holds("job")
    Lease.objects.all().delete()
    wait(1.1)
    assert (first.holds("job"), Leases("second").holds("job")) == (True, False)
