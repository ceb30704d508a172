"""Servers that answer, but do not take what a worker writes. Each stall is told with its cause, and ends by itself."""

from email import message_from_bytes

import pytest
from django.db import OperationalError, connection, connections

from relay.delivery import sql
from relay.delivery.health import database_faults
from relay.delivery.models import Worker
from relay.delivery.records import bodies
from tests.console.browsing import OVERVIEW, words
from tests.e2e.moving.processes import start_hurried_worker
from tests.endpoints.app import App
from tests.support.host import DELIVERED, FAILED, TAGS, numbered
from tests.support.waiting import wait_until

pytestmark = pytest.mark.mysql


def new_connections():
    """Each request of a real server checks its connections. Django's test client switches that off."""
    connections.close_all()


def test_a_read_only_database_is_told_without_a_write(site, host, receiver, relay, client, mail_server, settings):
    mail_url = "smtp://{}:{}".format(*mail_server.server_address)
    relay.env |= {"EMAIL_URL": mail_url, "RELAY_ALERT_EMAILS": "ops@example.com"}
    settings.RELAY_METRICS_TOKEN = "token"
    host.add_bot(1, line=receiver.url())
    start_hurried_worker(relay)
    wait_until(Worker.objects.exists)
    cause = "The database in DATABASE_URL is read-only"
    with site.server.set_globally("read_only", 1):
        assert not connection.is_usable()
        email = message_from_bytes(wait_until(lambda: mail_server.received)[0])
        assert (email["Subject"], cause in email.get_payload()) == ("[webhook-relay] Work has stopped", True)
        for path in ("/healthz", "/readyz", "/admin/login/"):
            answer = client.post(path, {"username": "ann", "password": "secret"})
            assert (answer.status_code, cause in answer.text) == (503, True), path
        metrics = client.get("/metrics", headers={"Authorization": "Bearer token"}).text
        assert 'relay_stalled_jobs{cause="read_only"} 1.0' in metrics
    host.add_callbacks(1)
    wait_until(lambda: host.flags() == [DELIVERED] and client.get("/healthz").status_code == 200)
    assert len(mail_server.received) == 1


def test_only_a_table_that_is_never_written_may_be_on_a_replica(site, db, monkeypatch):
    new_connections()
    monkeypatch.setitem(connections["callback"].settings_dict, "MAY_BE_REPLICA", True)
    with site.host_server.set_globally("read_only", 1):
        assert sql.select("SELECT COUNT(*) FROM callback_event", using="callback")[0] == (0,)
        assert not connections["callback"].is_usable()  # it may be a former primary, so the address is followed again
        with pytest.raises(OperationalError, match="HOST_DATABASE_URL is read-only"):
            sql.select("SELECT 1", using="host")


def test_a_full_table_is_named_everywhere(site, host, receiver, relay, client, operator, monkeypatch):
    """The server's own error for a full tablespace comes from a trigger, since no test can fill a shared disk."""
    monkeypatch.setattr(database_faults, "_full_at", {})
    app = App(receiver)
    (customer := app.customer()).register()
    host.add_bot(1, line=receiver.url())
    host.add_callbacks(1)
    error = "SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1114, MESSAGE_TEXT = \"The table 'relay_body' is full\""
    site.server.run(f"CREATE TRIGGER relay.full BEFORE INSERT ON relay.relay_body FOR EACH ROW {error}")
    cause = "The database in DATABASE_URL has run out of disk space"
    try:
        start_hurried_worker(relay)
        wait_until(lambda: client.get("/healthz").status_code == 503)
        assert client.get("/healthz").text == f"{cause} (intake of callback_event).\n"
        assert f"Work has stopped. {cause}" in words(operator.get(OVERVIEW))
        assert client.get("/readyz").status_code == 200
        event = {"account_id": customer.id, "type": "order.paid", "data": {}}
        assert "disk space" in app.expect(503, "POST", "/v1/events", event)["error"]["message"]
        assert "web requests" in client.get("/healthz").text
    finally:
        site.server.run("DROP TRIGGER relay.full")
    wait_until(lambda: host.flags() == [DELIVERED] and not Worker.objects.get().stalls)


@pytest.fixture
def small_packets(site, db):
    with site.server.set_globally("max_allowed_packet", 64 * 1024):
        new_connections()
        bodies.largest.cache_clear()
        yield
    new_connections()
    bodies.largest.cache_clear()


def test_small_packets_fail_only_what_cannot_fit(host, receiver, engine, small_packets):
    host.add_bot(1, line=receiver.url("/line"), lme=receiver.url("/lme"))
    host.add_callbacks(1, ['"' * 25_000] * 8 + ["x" * 50_000] + numbered(500))
    host.add_tags(1, range(1, 5001))
    app = App(receiver)
    (customer := app.customer()).register("/hook")
    app.insert(customer, data='{"text": "%s"}' % ("x" * 50_000))
    for _ in range(8):
        app.insert(customer, data='{"text": "%s"}' % ("x" * 25_000))
    event = {"account_id": customer.id, "type": "order.paid", "data": {"text": "x" * 80_000}}
    app.expect(413, "POST", "/v1/events", event)
    engine.run()
    assert host.flags() == [DELIVERED] * 8 + [FAILED] + [DELIVERED] * 500
    assert (set(host.flags(TAGS)), len(receiver.to("/hook"))) == ({DELIVERED}, 8)
