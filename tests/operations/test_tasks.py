import signal
from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.utils import timezone
from django_q.models import OrmQ, Schedule, Task

from relay import tasks
from relay.delivery.integration.registry import active_channels
from relay.delivery.integration.routes import Drop
from relay.delivery.models import Delivery, Queued, State, Tally
from relay.delivery.queue import controls
from relay.delivery.replays import replay_jobs
from relay.delivery.replays.replay import replay
from relay.operations import cluster
from tests.operations.history import add_deliveries, add_errors, publish_to, run
from tests.operations.outages import down
from tests.support.host import ago
from tests.support.waiting import wait_until


def all_failures(clock):
    return replay_jobs.Failures(clock() - timedelta(days=1), clock())


def test_retention_removes_only_what_is_old_and_finished(host, clock):
    add_deliveries(450, cause="dns")
    kept = add_deliveries()
    add_errors(host)
    clock.advance(days=29)
    kept += add_deliveries(cause="dns")
    clock.advance(days=1, minutes=1)
    tasks.remove_old()
    assert sorted(Delivery.objects.values_list("pk", flat=True)) == kept
    assert [tally.value for tally in Tally.objects.all()] == [1, 1]
    assert len(host.errors()) == 1


def test_error_rows_go_only_if_asked(host, settings):
    settings.RELAY_ERROR_RETENTION = timedelta(days=90)
    add_errors(host, 600, occurred_at=ago(days=91))
    add_errors(host, bot_id=2, occurred_at=ago(days=89))
    tasks.remove_old()
    assert [error[0] for error in host.errors()] == [2]


def test_retention_goes_on_for_the_channels_whose_database_is_up(site, host, receiver, engine, clock):
    host.add_bot(1, line=receiver.url(), lme=receiver.url())
    host.add_callbacks(1)
    host.add_tags(1)
    engine.run()
    kept = [Delivery.objects.get(source="callback_event").pk]
    clock.advance(days=31)
    with down(site, "callback"):
        tasks.remove_old()
    assert list(Delivery.objects.values_list("pk", flat=True)) == kept


def test_the_count_is_of_those_that_are_failed_now(db, clock):
    replaying, *_ = add_deliveries(3, cause="dns")
    add_deliveries(cause="switched_off")
    replay([replaying], active_channels())
    controls.drop(add_deliveries(2), Drop(State.SKIPPED, "switched_off", ""))
    controls.cancel(add_deliveries())
    assert all_failures(clock).by_cause() == {"dns": 2, "switched_off": 1}


def test_a_job_that_two_run_or_that_is_dropped_replays_each_once(db, clock, monkeypatch):
    monkeypatch.setattr(replay_jobs, "BATCH", 4)
    add_deliveries(18, cause="dns")
    job = replay_jobs.create(all_failures(clock), "test")
    one, other = replay_jobs.steps(job.pk), replay_jobs.steps(job.pk)
    assert [next(one), next(other), next(one)] == [4, 4, 4]
    while replay_jobs.advance_all():
        pass
    job.refresh_from_db()
    assert (job.queued, job.not_ready, bool(job.finished_at)) == (18, 0, True)
    assert set(Delivery.objects.values_list("replays", flat=True)) == {1}


def test_a_job_outlives_an_outage_of_the_host(host, receiver, engine, site, clock):
    host.add_bot(1, lme=receiver.url())
    host.add_tags(1, line_user_id=99)
    engine.run()
    host.insert("line_user", [{"id": 99, "line_id": "U99"}])
    job = replay_jobs.create(all_failures(clock), "test")
    with down(site, "host"):
        replay_jobs.advance_all()
    job.refresh_from_db()
    assert (bool(job.trouble), job.finished_at) == (True, None)
    replay_jobs.advance_all()
    assert Queued.objects.count() == 1


def test_the_real_cluster_runs_each_scheduled_task(relay):
    from django_q.scheduler import scheduler

    scheduler()  # the cluster's own would wait half a minute
    assert Schedule.objects.filter(next_run__gt=timezone.now()).count() == 2
    process = relay.spawn("manage.py", "qcluster")
    try:
        wait_until(lambda: not OrmQ.objects.exists())
    finally:
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
    assert cluster.is_running()
    assert not Task.objects.exists()


def test_the_command_counts_asks_and_replays(db, monkeypatch):
    chosen = add_deliveries(3, cause="bad_url")
    (other,) = add_deliveries(1, "line:2", "dns")
    arguments = ("relay_replay", "--since", "１h", "--bot", "1", "--cause", "Bad-URL")
    assert "3 deliveries failed between" in run(*arguments, "--dry-run")
    monkeypatch.setattr("builtins.input", lambda _: "")
    with pytest.raises(CommandError, match="Nothing was replayed"):
        run(*arguments)
    assert not Queued.objects.exists()
    assert "3 deliveries queued again" in run(*arguments, "--yes")
    assert sorted(Queued.objects.values_list("pk", flat=True)) == chosen
    monkeypatch.setattr("builtins.input", lambda _: " Yes")
    assert "1 delivery queued again" in run("relay_replay", Delivery.objects.get(pk=other).uuid.upper())


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "Give either"),
        (["--since", "soon"], "is not a time"),
        (["--since", "1h", "--until", "2h"], "must be before"),
        (["--since", "1h", "--bot", "x"], "is not a destination"),
        (["--since", "1h", "--cause", "x"], "invalid choice"),
        (["0" * 32], "There is no delivery"),
        (["0" * 32, "--bot", "1"], "Give either"),
    ],
)
def test_the_command_names_what_is_wrong(db, arguments, complaint):
    with pytest.raises(CommandError, match=complaint):
        run("relay_replay", *arguments)


def test_retention_goes_on_when_a_host_table_cannot_be_read(host, receiver, engine, clock, settings):
    host.add_bot(1, line=receiver.url())
    host.add_callbacks(1)
    publish_to(receiver.url(), {})
    engine.run()
    clock.advance(days=31)
    settings.RELAY_CALLBACK_FLAG_COLUMN = "renamed"
    tasks.remove_old()
    assert list(Delivery.objects.values_list("source", flat=True)) == ["callback_event"]
