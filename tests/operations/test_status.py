import json
import time

import pytest
from django.db import connections
from prometheus_client.parser import text_string_to_metric_families

from relay import tasks
from relay.delivery.models import Counter, Worker
from relay.operations.monitoring import status
from tests.operations.history import add_deliveries, add_refused_outbox_row, add_worker, exhaust, publish_to, run
from tests.operations.outages import down
from tests.support.host import ago


@pytest.fixture
def scrape(db, client, settings):
    settings.RELAY_METRICS_TOKEN = "token"

    def scrape():
        text = client.get("/metrics", headers={"Authorization": "bearer token", "Host": "10.0.0.7:8000"}).text
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        return {(it.name, *(it.labels[name] for name in sorted(it.labels, reverse=True))): it.value for it in samples}

    return scrape


def test_metrics_and_status_tell_the_same(scrape, host, receiver, engine, clock):
    host.add_bot(1, line=receiver.url("/ok"))
    host.add_bot(2, line=receiver.url("/gone"))
    receiver.answers["/gone"] = 404
    host.add_callbacks(1, ["{}", "{}"])
    host.add_callbacks(2)
    publish_to(receiver.url(), {})
    exhaust(engine, clock)
    add_deliveries(4)
    host.add_tags(1, [1, 2], created_at=ago(minutes=10))
    add_worker()

    metrics = scrape()
    assert metrics["relay_workers_alive",] == 1
    assert metrics["relay_backlog", "callback_event"] == 4
    assert metrics["relay_unseen_rows", "tag_history"] == 2
    assert 600 <= metrics["relay_oldest_age_seconds", "tag_history"] < 700
    assert metrics["relay_attempts_total", "callback_event", "success"] == 2
    assert metrics["relay_attempts_total", "callback_event", "not_found"] == 3
    assert metrics["relay_attempts_total", "events", "success"] == 1
    assert metrics["relay_deliveries_total", "failed", "callback_event"] == 1
    assert metrics["relay_delay_seconds_bucket", "callback_event", "60.0"] == 3
    assert metrics["relay_delay_seconds_count", "callback_event"] == 3
    assert (metrics["relay_failing_destinations", "line"], metrics["relay_failing_destinations", "lme"]) == (1, 0)

    data = json.loads(run("relay_status", "--json"))
    assert [data["sources"]["callback_event"][name] for name in ("waiting", "delivered", "failed")] == [4, 2, 1]
    assert [(it["destination"], it["cause"]) for it in data["worst_destinations"]] == [("line:2", "not_found")]
    assert [problem["kind"] for problem in data["problems"]] == ["cluster"]
    assert "In 24 hours: 3 delivered, 1 failed." in run("relay_status")


def test_a_destination_that_is_still_retrying_is_among_the_worst(db, receiver, engine):
    receiver.default = 500
    _, destination = publish_to(receiver.url(), {})
    engine.run()
    (worst,) = json.loads(run("relay_status", "--json"))["worst_destinations"]
    assert (worst["destination"], worst["failed"], worst["retrying"], worst["cause"]) == (
        destination,
        0,
        1,
        "server_error",
    )


def test_a_count_that_stops_at_its_limit_says_so(db):
    add_deliveries(5)
    assert [(it.queued, it.more_queued) for it in status.read(3).backlogs[:2]] == [(3, True), (0, False)]


def test_they_answer_while_a_host_database_is_down(scrape, site, client):
    with down(site, "callback"):
        metrics = scrape()
        assert "CALLBACK_DATABASE_URL" in run("relay_status")
        assert json.loads(run("relay_status", "--json"))["sources"]["callback_event"]["unseen"] is None
        assert client.get("/healthz").status_code == 200
    assert (metrics["relay_source_up", "callback_event"], metrics["relay_source_up", "tag_history"]) == (0, 1)
    assert metrics["relay_database_up", "CALLBACK_DATABASE_URL"] == 0


@pytest.mark.mysql
def test_metrics_do_not_wait_for_a_database_that_hangs(scrape, site):
    with down(site, "callback", "silent"):
        started = time.monotonic()
        metrics = scrape()
        assert time.monotonic() - started < connections["callback"].settings_dict["OPTIONS"]["connect_timeout"]
    assert (metrics["relay_source_up", "callback_event"], metrics["relay_source_up", "tag_history"]) == (0, 1)
    assert metrics["relay_database_up", "CALLBACK_DATABASE_URL"] == 0


@pytest.mark.mysql
def test_a_locked_table_is_reported_as_too_slow(db):
    with connections["callback"].cursor() as cursor:
        cursor.execute("LOCK TABLES callback_event WRITE")
        try:
            now = status.read(seconds=1)
        finally:
            cursor.execute("UNLOCK TABLES")
    problems = {it.source: it.problem for it in now.backlogs if it.problem}
    assert problems == {"callback_event": "The database in CALLBACK_DATABASE_URL did not answer within 1 s."}
    assert not any(now.databases.values())


@pytest.mark.parametrize("flag", ["status_sync", None])
def test_rows_that_the_host_never_finishes(scrape, host, receiver, settings, request, flag):
    settings.RELAY_CALLBACK_FLAG_COLUMN = flag
    engine = request.getfixturevalue("engine")
    host.add_bot(1, line=receiver.url())
    engine.run()
    for host_status in (0, 1, 100, 101, 2):
        host.add_callbacks(1, status=host_status, created_at=ago(minutes=20))
    host.add_callbacks(1, status=0)
    engine.run()
    assert len(receiver.requests) == 1
    assert scrape()["relay_stuck_rows", "callback_event"] == 4
    assert "4 rows of callback_event are stuck" in run("relay_status")

    with connections["callback"].cursor() as cursor:
        cursor.execute("UPDATE callback_event SET status = 2")
    assert scrape()["relay_stuck_rows", "callback_event"] == 0


def test_our_faults_and_refused_rows_are_on_the_overview_and_in_the_metrics(scrape, operator):
    add_worker()
    Worker.objects.update(fault="Our DNS resolver fails for every name")
    Counter.objects.create(name=Counter.LOCAL_FAULTS, source="events", label="", shard=0, value=7)
    add_refused_outbox_row()

    metrics, page = scrape(), operator.get("/admin/").text
    assert metrics["relay_workers_faulty",] == metrics["relay_refused_outbox_rows",] == 1
    assert metrics["relay_local_faults_total", "events"] == 7
    assert "worker-1: Our DNS resolver fails for every name" in page
    assert "The outbox has 1 malformed row" in page


def test_with_no_channels_nothing_touches_the_host(scrape, settings):
    settings.RELAY_CHANNELS, settings.RELAY_ERROR_RETENTION = [], settings.RELAY_RETENTION
    for alias in ("host", "callback"):
        connections[alias].close()
    assert [key for key in scrape() if key[0] == "relay_backlog"] == [("relay_backlog", "events")]
    assert "No check failed" in run("relay_check")
    tasks.watch()
    tasks.remove_old()
    assert connections["host"].connection is connections["callback"].connection is None


def test_metrics_need_the_token(client, settings):
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404
    settings.RELAY_METRICS_TOKEN = "token"
    for given in ("", "Bearer", "Bearer other", "Bearer tökén", "Basic token"):
        assert client.get("/metrics", headers={"Authorization": given}).status_code == 401


def test_health_is_the_relays_own_database_by_any_name_and_scheme(db, site, client, settings):
    settings.SECURE_SSL_REDIRECT = True
    assert client.get("/healthz", headers={"Host": "10.0.0.7"}).text == "ok\n"
    with down(site, "default"):
        assert client.get("/healthz").status_code == 503
