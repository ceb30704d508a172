"""What counts as a stall. The worker's watch runs in the test's thread, on a clock that the test moves."""

from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.db import OperationalError

from relay.delivery import network
from relay.delivery.integration.registry import active_channels
from relay.delivery.models import Queued
from relay.delivery.queue import claims, controls
from relay.delivery.records import throttles
from relay.delivery.worker import loops, progress
from relay.delivery.worker.dispatcher import Dispatcher
from relay.delivery.worker.heartbeat import Heartbeat
from relay.delivery.worker.leases import Leases
from relay.delivery.worker.loops import LoopErrors
from relay.operations import alerts
from tests.operations.history import run
from tests.support.host import ago, numbered


class IdleWorker:
    """A worker that has a heartbeat, and does no work unless the test does it."""

    def __init__(self, clock, client, monkeypatch):
        self._clock, self._client, self._seconds, self.errors = clock, client, 0, LoopErrors()
        for module in (progress, loops):
            monkeypatch.setattr(module, "monotonic", lambda: self._seconds)
        dispatchers = [Dispatcher(channel, network.client(), 16) for channel in active_channels().values()]
        self._heartbeat = Heartbeat(dispatchers, self.errors)

    def health_after(self, seconds, meanwhile=lambda: None):
        for _ in range(seconds // 10):
            self._seconds += 10
            self._clock.advance(seconds=10)
            meanwhile()
            self._heartbeat.progress.step()
        self._heartbeat.beat()
        answer = self._client.get("/healthz")
        assert answer.status_code == (200 if answer.text == "ok\n" else 503)
        return answer.text.strip()


@pytest.fixture
def worker(host, receiver, clock, client, monkeypatch):
    host.add_bot(1, line=receiver.url(), lme=receiver.url())
    return IdleWorker(clock, client, monkeypatch)


def test_work_that_is_due_and_does_not_move(worker, host, engine):
    assert worker.health_after(60) == "ok"
    host.add_callbacks(1)
    assert worker.health_after(20) == "ok"
    assert worker.health_after(10) == "Its worker reports no error. Restart the worker (intake of callback_event)."
    engine.take_in()
    assert worker.health_after(30).endswith("(dispatch of line).")
    engine.send()
    assert worker.health_after(10) == "ok"


def test_a_backlog_that_other_workers_move_is_no_stall(worker, host, engine):
    def others_work():
        assert Leases("other").holds("intake of callback_event")
        host.add_callbacks(1)
        engine.run()
        host.add_callbacks(1)
        engine.take_in()
        host.add_callbacks(1)
        worker.errors.report("dispatch of line", OperationalError("Only this worker cannot reach the host"))

    assert worker.health_after(60, others_work) == "ok"


def test_work_that_has_something_to_wait_for_is_no_stall(worker, host, receiver, engine, clock, settings):
    settings.RELAY_LME_RETRY, receiver.default = timedelta(hours=1), 503
    host.add_tags(1, action=1)
    engine.run()
    host.add_tags(1, action=2)  # it waits for its key, behind a retry
    engine.run()
    for bot in (2, 3, 4):
        host.add_bot(bot, line=receiver.url())
        host.add_callbacks(bot, numbered(2))
    controls.pause("line:2")
    throttles.hold_back({"line:3": clock() + timedelta(hours=1)})
    throttles.save({"line:4": throttles.Pace(None, clock() + timedelta(hours=1))})
    engine.take_in()
    assert worker.health_after(60) == "ok"
    controls.resume("line:2")
    assert claims.claim([Queued.objects.filter(destination="line:2")[0].pk], timedelta(seconds=100))
    assert worker.health_after(60) == "ok"  # the second waits for a slow receiver's answer to the first
    assert worker.health_after(70).endswith("(dispatch of line).")


def test_a_job_that_keeps_failing(worker):
    worker.errors.report("write-back 1 of line", OperationalError(1142, "INSERT denied to user 'relay'@'10.0.0.7'"))
    assert worker.health_after(20) == "ok"
    assert worker.health_after(10) == "It keeps failing, and the worker's log has the error (write-back 1 of line)."


def test_without_a_worker_only_waiting_work_is_a_stall(host, receiver, engine, clock, client):
    host.add_bot(1, line=receiver.url(), lme=receiver.url())
    host.add_callbacks(1)
    engine.take_in()
    assert client.get("/healthz").status_code == 200
    clock.advance(minutes=1)
    host.add_tags(1, created_at=ago(minutes=1))
    assert client.get("/healthz").text == "No worker is running it (dispatch of line, intake of tag_history).\n"
    assert client.get("/readyz").status_code == 200


def test_a_restored_snapshot_is_told_until_all_is_redone(db, clock, settings, mailoutbox):
    settings.RELAY_ALERT_EMAILS = ["ops@example.com"]
    assert "Nothing is known to be missing" in run("relay_restored")
    with pytest.raises(CommandError, match="in the future"):
        run("relay_restored", "--to", "2999-01-01")
    run("relay_restored", "--to", "2020-12-01 03:00")
    assert "between 2020-12-01 03:00:00 JST and" in run("relay_restored", "--to", "1h")  # the earlier loss stays
    alerts.check()
    assert "[webhook-relay] The database went back in time" in [email.subject for email in mailoutbox]
    run("relay_restored", "--done")
    assert "went back" not in run("relay_status")
