"""Data that each release wrote opens after `migrate`, and its waiting work goes on. `record_data.py` made the data."""

import base64
import hmac
import json
import pkgutil
import re
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from django.contrib.auth.models import User
from django.contrib.contenttypes.models import ContentType
from django.db import connection, connections
from django.db.models import F
from django_q.models import OrmQ, Schedule

from relay.delivery.models import Attempt, Delivery, Pause, Queued, ReplayJob, State
from tests.endpoints.app import Caller
from tests.endpoints.platform_api.calls import ApiCaller
from tests.support.host import Host
from tests.support.killed_migrate import migrate_with_kills
from tests.support.site import SECRET

pytestmark = [pytest.mark.e2e, pytest.mark.mysql, pytest.mark.own_database]

DATABASE = "upgraded"
# `migrate` rewrites or removes these tables and columns. What they stand for is checked by using it.
REWRITTEN = {
    "auth_permission",
    "django_admin_log.object_repr",
    "django_content_type",
    "django_q_ormq",
    "django_q_schedule",
    "relay_alert_email",
    "relay_attempt.url",
    "relay_delivery.lane",
    "relay_endpoint.disabled_reason",
    "relay_link.friend",
    "relay_link.overwrites",
    "relay_notice",
    "relay_portal_sends",
    "relay_queue.lane",
    "relay_recovery",
}


class Release:
    """The recorded data, loaded into a database of its own and into the host's tables."""

    def __init__(self, version, site, receiver):
        recording = Path(__file__).parent / version / ("mariadb" if connection.mysql_is_mariadb else "mysql")
        self.version, self._site, self._receiver = version, site, receiver
        self._old_port = json.loads(recording.with_suffix(".json").read_text())["port"]
        self.facts = json.loads(self._read(recording.with_suffix(".json")))
        _, *parts = re.split(r"^-- database: (\w+)\n", self._read(recording.with_suffix(".sql")), flags=re.M)
        dumps = dict(zip(parts[::2], parts[1::2], strict=True))
        site.server.run(f"DROP DATABASE IF EXISTS {DATABASE}", f"CREATE DATABASE {DATABASE}")
        self._load(site.server, DATABASE, dumps.pop("relay"))
        for database, dump in dumps.items():
            self._load(site.host_server, database, dump)
        # A scan's key is a hash of the host's address, and this server has another port than the recorded one.
        address = f"127.0.0.1\\n{site.host_server.port}\\n"
        self.sql(f"UPDATE relay_scan SET identity = SHA2(CONCAT('{address}', layout), 256)")
        self.sql("UPDATE relay_open_range, relay_scan SET scan_id = identity WHERE source = 'callback_event'")

    def sql(self, statement):
        return self._site.server.run(f"USE {DATABASE}", statement)

    def columns(self):
        """Maps each table to its columns."""
        tables = {}
        found = "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = DATABASE()"
        for table, column in self.sql(found):
            tables.setdefault(table, []).append(column)
        return tables

    def rows(self, table, columns):
        return set(self.sql(f"SELECT `{'`, `'.join(columns)}` FROM {table}"))

    def _read(self, path):
        return path.read_text().replace(f"127.0.0.1:{self._old_port}", f"127.0.0.1:{self._receiver.port}")

    def _load(self, server, database, dump):
        server.run(f"USE {database}", "SET foreign_key_checks = 0", *dump.split(";\n")[:-1])


@pytest.fixture(params=["1.0.0", "1.1.0"])
def release(request, site, db, receiver, settings, monkeypatch):
    release = Release(request.param, site, receiver)
    settings.RELAY_CALLBACK_FLAG_COLUMN = None
    connections.close_all()
    monkeypatch.setitem(connection.settings_dict, "NAME", DATABASE)
    ContentType.objects.clear_cache()
    yield release
    connections.close_all()
    ContentType.objects.clear_cache()


def test_the_upgrade_from_the_release(release, receiver, engine, clock, client, settings):
    """It is one test, since loading and migrating is what takes the time."""
    recorded_at = datetime.fromisoformat(release.facts["time"])
    clock.advance(seconds=(recorded_at - clock()).total_seconds())
    migrate_and_compare_tables(release)
    clock.advance(seconds=(recorded_at - clock()).total_seconds())  # or a slow `migrate` would outlast the claims
    assert not Attempt.objects.exclude(destination=F("delivery__destination")).exists()
    check_accounts(release.facts)
    if release.version != "1.0.0":
        check_platform(release.facts["platform"])
    check_people(release.facts, client)
    check_tasks()
    check_waiting_work(release, receiver, engine, clock, settings)


def migrate_and_compare_tables(release):
    old = {
        table: [column for column in columns if f"{table}.{column}" not in REWRITTEN]
        for table, columns in release.columns().items()
        if table not in REWRITTEN
    }
    before = {table: release.rows(table, columns) for table, columns in old.items()}
    waiting_mail = release.rows("relay_notice", ["recipient", "subject", "text"])
    assert migrate_with_kills(most_writes=250 if release.version == "1.0.0" else 80)
    assert waiting_mail
    assert waiting_mail <= release.rows("relay_email", ["recipient", "subject", "text"])
    changed = {table: rows - release.rows(table, old[table]) for table, rows in before.items()}
    assert {table: rows for table, rows in changed.items() if rows} == {}


def check_accounts(facts):
    for endpoint in facts["endpoints"].values():
        customer, path = Caller(endpoint["key"]), f"/v1/webhooks/{endpoint['read']['id']}"
        assert contains(customer.get(path), endpoint["read"])
        assert contains(customer.get(f"{path}/deliveries")["data"], endpoint["log"])
    app, first = Caller(facts["platform_key"]), facts["idempotent"]
    key = {"Idempotency-Key": first["key"]}
    assert app.expect(202, "POST", "/v1/events", first["event"], **key)["id"] == first["id"]
    app.expect(409, "POST", "/v1/events", first["event"] | {"data": {"n": 2}}, **key)


def check_platform(facts):
    app = ApiCaller(facts["key"])
    for path, answer in facts["read"].items():
        assert contains(app.get(path), {name: value for name, value in answer.items() if "terator" not in name}), path
    assert app.expect(201, "POST", "/app", facts["created"], **{"Idempotency-Key": "once"}) == facts["reply"]
    links = {name: ApiCaller(token) for name, token in facts["links"].items()}
    secret = "/app/acme/endpoint/svix/secret"
    assert links["open"].get(secret) == facts["read"][secret]
    links["read_only"].get("/app/acme/endpoint/svix")
    links["read_only"].expect(403, "GET", secret)
    links["over"].expect(401, "GET", "/app/acme/endpoint/svix")


def contains(new, old):
    """Whether an answer of the API is the old one, apart from fields that were added."""
    if isinstance(old, dict):
        return all(name in new and contains(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(contains, new, old))
    return new == old


def check_people(facts, client):
    for name, permissions in facts["permissions"].items():
        assert set(permissions) <= User.objects.get(username=name).get_all_permissions()
    assert client.post("/admin/login/", {"username": "operator", "password": facts["password"]}).status_code == 302
    one_of_each_kind = {(it.state, it.source): it.pk for it in Delivery.objects.all()}.values()
    pages = {
        "": "",
        "admin/logentry/": "order.refunded",
        "delivery/pause/": "operator",
        "relay/replayjob/": "operator",
        "relay/replayjob/1/change/": "operator",
        "endpoints/outboxrow/1/change/": "not JSON",
        "endpoints/account/": "株式会社 gone",
        f"endpoints/endpoint/{facts['endpoints']['gone']['read']['id']}/change/": "/hook/gone",
        **{f"delivery/delivery/{pk}/change/": Delivery.objects.get(pk=pk).uuid for pk in one_of_each_kind},
    }
    for page, text in pages.items():
        response = client.get(f"/admin/{page}", follow=True)
        assert (page, response.status_code, text in response.text) == (page, 200, True)


def check_tasks():
    scheduled = set(Schedule.objects.values_list("func", flat=True))
    assert {"relay.tasks.watch", "relay.tasks.remove_old"} <= scheduled
    queued = {task.func() for task in OrmQ.objects.all()}
    assert all(callable(pkgutil.resolve_name(function)) for function in scheduled | queued)


def check_waiting_work(release, receiver, engine, clock, settings):
    """Takes the steps that the release took after the dump was made, and expects the same requests."""
    facts, host = release.facts, Host(friends=0)
    stored_ids = set(Delivery.objects.values_list("uuid", flat=True))

    def expect_requests(recorded):
        engine.run()
        requests, receiver.requests = receiver.requests, []
        sent = Counter(summary(it.target, it.headers, it.body.decode(), stored_ids) for it in requests)
        assert sent == Counter(summary(it["target"], it["headers"], it["body"], stored_ids) for it in recorded)
        check_signatures(facts, requests)
        for target in facts.get("in_order", ()):
            bodies = [it.body.decode() for it in requests if it.target == target]
            assert bodies == [it["body"] for it in recorded if it["target"] == target]

    clock.advance(minutes=10)
    expect_requests(facts["first"])
    check_half_done_jobs(facts)
    expect_requests([])
    assert {request["target"] for request in facts["then"]} >= {"/lme/held", "/line/paused", "/hook/paused"}
    Pause.objects.all().delete()
    settings.LARAVEL_PREVIOUS_KEYS = [facts["app_key"].encode()]
    host.sql("UPDATE callback_event SET status = 2")
    clock.advance(minutes=30)
    expect_requests(facts["then"])
    assert not Queued.objects.exists()
    assert {table: host.flags(table) for table in facts["flags"]} == facts["flags"]
    assert list(map(list, host.errors())) == facts["errors"]
    assert release.sql("SELECT data FROM relay_outbox") == [("not JSON",)]
    if "caught_up" in facts:
        settings.RELAY_LME_CATCH_UP = timedelta(hours=24)
        for _ in range(4):
            clock.advance(minutes=16)
            engine.run_jobs()
            engine.run()
        expect_requests(facts["caught_up"])


def check_half_done_jobs(facts):
    """A replay and a recovery had each queued two of five deliveries. All five of each are now sent, once."""
    recorded = Counter(request["target"] for request in facts["first"])
    assert (recorded["/line/failed"], recorded["/hook/recovering"]) == (5, 5)
    recovering = f"endpoint:{facts['endpoints']['recovering']['read']['id']}"
    for destination in ("line:1", recovering):
        states = Delivery.objects.filter(destination=destination).values_list("state", flat=True)
        assert list(states) == [State.DELIVERED] * 5
    assert not ReplayJob.objects.filter(finished_at=None).exists()


def summary(target, headers, body, stored_ids):
    """Work that was not yet taken in gets a new id, so only its target can be compared."""
    if target.endswith("/unseen") or target == "/line/delivered":
        return target
    return target, body, frozenset((name, value) for name, value in headers.items() if value in stored_ids)


def check_signatures(facts, requests):
    for request in requests:
        if request.target.startswith("/lme/"):
            assert request.is_signed_with(SECRET)
        elif request.target == "/hook/waiting":
            signed = f"{request.headers['webhook-id']}.{request.headers['webhook-timestamp']}.".encode() + request.body
            secrets = (facts["endpoints"]["waiting"]["secret"], facts["old_secret"])
            digests = [hmac.digest(base64.b64decode(it.removeprefix("whsec_")), signed, "sha256") for it in secrets]
            assert request.headers["webhook-signature"].split() == [
                f"v1,{base64.b64encode(it).decode()}" for it in digests
            ]
