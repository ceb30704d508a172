"""Bulk replays, as workers run them."""

from datetime import timedelta

import pytest

from relay.delivery.models import Queued
from relay.delivery.replays import replay_jobs
from relay.delivery.replays.replay_jobs import Failures
from tests.support.host import DELIVERED, FAILED, numbered


@pytest.fixture
def job(host, receiver, engine, clock, settings, monkeypatch):
    """A job for seven failures, which takes three steps."""
    monkeypatch.setattr(replay_jobs, "BATCH", 3)
    settings.RELAY_LME_RETRY = timedelta()
    receiver.default = 500
    host.add_bot(1, line=receiver.url())
    host.add_callbacks(1, numbered(7))
    engine.run()
    receiver.requests.clear()
    return replay_jobs.create(Failures(clock() - timedelta(hours=1), clock() + timedelta(hours=1)), by="operator")


def test_each_failure_is_replayed_once_and_the_job_reports_how_it_went(host, receiver, engine, job):
    receiver.default = lambda request: request.reply(503 if request.json["n"] == 4 else 200)
    engine.run()
    job.refresh_from_db()
    results = replay_jobs.results(job)
    assert (job.total, job.queued, results.waiting, results.delivered) == (7, 7, 0, 6)
    assert (results.failed_again, host.flags()) == ({"unavailable": 1}, [DELIVERED] * 4 + [FAILED] + [DELIVERED] * 2)
    assert len(host.errors()) == 7


def test_a_job_does_not_chase_what_fails_again(receiver, engine, job):
    while replay_jobs.advance_all():
        engine.send()
        engine.write_back()
    job.refresh_from_db()
    assert (job.queued, len(receiver.requests)) == (7, 7 * 3)


def test_a_stopped_job_queues_no_more(job):
    replay_jobs.advance_all()
    assert replay_jobs.stop(job.pk)
    assert not replay_jobs.advance_all()
    job.refresh_from_db()
    assert (Queued.objects.count(), replay_jobs.results(job).waiting) == (3, 3)
