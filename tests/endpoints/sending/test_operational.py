"""Operational webhooks and the early warning, as the app's receiver and the customer's inbox see them."""

from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from svix.webhooks import Webhook

from relay.delivery.models import Attempt, Queued
from relay.delivery.queue import controls
from relay.delivery.records import outages
from relay.endpoints.models import Endpoint, PublishedEvent, ReportedOutage
from relay.endpoints.sending import outages as outage_reports
from relay.endpoints.subscriptions import registry


@pytest.fixture
def listen(app, receiver, engine):
    """Registers an operational endpoint. Returns a function that gives the events which have newly arrived there."""

    def listen(*types):
        receiver.answers["/ops"] = 200
        created = registry.create(None, {"url": receiver.url("/ops"), "events": list(types)}, operational=True)

        def heard():
            engine.run_jobs()
            engine.run()
            arrived = receiver.to("/ops")
            receiver.requests[:] = [request for request in receiver.requests if request.target != "/ops"]
            for request in arrived:
                Webhook(created.secret).verify(request.body, dict(request.headers))
            return [(request.json["type"], request.json["data"]) for request in arrived]

        return heard

    return listen


@pytest.fixture
def any_time(monkeypatch):
    """The verifier refuses a timestamp from the tests' clock, once that has moved."""
    monkeypatch.setattr(Webhook, "verify", lambda *_: None)


def types(events):
    return [name for name, _ in events]


def retry_now(engine, hook):
    controls.retry_now(Queued.objects.filter(destination=f"endpoint:{hook.id}"))
    engine.run()


def test_an_endpoints_life_arrives_in_order(app, listen):
    heard, customer = listen(), app.customer(reference="shop")
    hook = customer.register(uid="billing")
    hook.patch(description="New")
    for enabled in (True, False, False, True):
        hook.patch(enabled=enabled)
    hook.post("roll-secret", expect=200)
    customer.expect(204, "DELETE", hook.path)
    app.publish(customer)
    events = heard()
    assert types(events) == [
        f"endpoint.{each}" for each in ["created", "updated", "disabled", "enabled", "updated", "deleted"]
    ]
    ids = {"appId": f"app_{customer.id}", "appUid": "shop", "endpointId": f"ep_{hook.id}", "endpointUid": "billing"}
    assert (events[0][1], events[2][1]) == (ids, ids | {"trigger": "manual", "failSince": None})


def test_a_change_that_is_rolled_back_is_not_reported(app, receiver, listen):
    heard, customer = listen(), app.customer()
    with transaction.atomic():
        registry.create(customer.account, {"url": receiver.url()})
        assert PublishedEvent.objects.count() == 1
        transaction.set_rollback(True)
    assert heard() == []


def test_an_endpoint_that_switches_itself_off(app, receiver, engine, clock, listen, mailoutbox, any_time):
    customer = app.customer()
    hook, heard = customer.register(), listen()
    receiver.default = 410
    event = app.publish(customer)
    engine.run()
    found = dict(heard())
    assert found.keys() == {"message.attempt.exhausted", "endpoint.disabled"}
    assert (found["endpoint.disabled"]["trigger"], found["message.attempt.exhausted"]["msgId"]) == ("automatic", event)
    attempt = found["message.attempt.exhausted"]["lastAttempt"]
    assert (attempt["id"], attempt["responseStatusCode"]) == (f"atmpt_{Attempt.objects.get(http_status=410).pk}", 410)
    clock.advance(hours=1)
    assert heard() == []
    hook.patch(enabled=True)
    assert (types(heard()), len(mailoutbox)) == (["endpoint.enabled"], 1)


def test_a_message_that_keeps_failing_and_then_arrives(app, receiver, engine, listen):
    customer = app.customer()
    hook, heard = customer.register(), listen("message.*")
    app.publish(customer)
    after_each_attempt = []
    for status in (500, 500, 500, 500, 500, 200):
        receiver.default = status
        retry_now(engine, hook)
        after_each_attempt.append(types(heard()))
    assert after_each_attempt == [[], [], [], ["message.attempt.failing"], [], ["message.attempt.recovered"]]


def test_an_outage_is_reported_once_and_so_is_its_end(app, receiver, engine, clock, listen, mailoutbox, any_time):
    customer = app.customer("tonetify")
    hook, heard = customer.register("/hook?token=hush"), listen("endpoint.failing", "endpoint.recovered")

    def outage():
        receiver.default = 503
        hook.post("test")
        assert heard() == []
        for _ in range(4):
            retry_now(engine, hook)
        clock.advance(minutes=14)
        assert heard() == []
        clock.advance(minutes=1)
        ((name, failing),) = heard()
        assert (name, failing["cause"], failing["responseStatusCode"]) == ("endpoint.failing", "unavailable", 503)
        hook.patch(url=receiver.url(f"/hook?token=hush{len(mailoutbox)}{clock().microsecond}"))
        assert heard() == []
        receiver.default = 200
        hook.post("test")
        engine.run()
        ((name, recovered),) = heard()
        assert (name, recovered["failSince"], recovered["missed"]) == ("endpoint.recovered", failing["failSince"], 1)
        clock.advance(seconds=1)

    outage()
    outage()
    assert len(mailoutbox) == 1
    clock.advance(days=1)
    outage()
    assert [mail.to for mail in mailoutbox] == [["ops@acme.test"]] * 2
    assert "overloaded or under maintenance" in mailoutbox[0].body
    assert "hush" not in mailoutbox[0].body


def test_the_warning_needs_no_listener_and_leads_to_the_portal(app, receiver, engine, clock, settings, mailoutbox):
    settings.RELAY_PORTAL_RETURN_URL = "https://app.example.com/hooks"
    app.customer(language="ja").register().post("test")
    receiver.default = 404
    engine.run()
    clock.advance(minutes=15)
    for _ in range(2):
        engine.run_jobs()
    (mail,) = mailoutbox
    assert mail.subject.endswith("への送信が失敗しています")
    assert ("POST" in mail.body, "\n  https://app.example.com/hooks\n" in mail.body) == (True, True)


def test_a_bots_outage(host, receiver, engine, clock, listen, any_time):
    heard = listen("bot.*")
    host.add_bot(7, line=receiver.url())
    receiver.default = 500
    host.add_callbacks(7)
    for _ in range(4):
        engine.run()
        clock.advance(minutes=5)
    ((name, failing),) = heard()
    assert (name, failing["botId"], failing["channel"], failing["cause"]) == ("bot.failing", 7, "line", "server_error")
    receiver.default = 200
    host.add_callbacks(7)
    engine.run()
    assert [(name, data["botId"], data["missed"]) for name, data in heard()] == [("bot.recovered", 7, 1)]


def test_an_operational_endpoints_own_failures_cause_nothing(app, receiver, engine, clock, listen, any_time):
    heard = listen()
    receiver.answers["/ops"] = 500
    app.customer().register()
    for _ in range(9):
        assert set(types(heard())) <= {"endpoint.created"}
        clock.advance(hours=13)
    assert (PublishedEvent.objects.count(), Queued.objects.count()) == (1, 0)


def test_many_endpoints_that_fail_together_are_reported_once_each(app, clock, listen, monkeypatch):
    monkeypatch.setattr(outage_reports, "_BATCH", 40)
    account, since = app.customer(email="").account, clock() - timedelta(minutes=15)
    Endpoint.objects.bulk_create(Endpoint(account=account, events=["*"], failing_since=since) for _ in range(100))
    outages.record(
        [outages.AttemptEnd(since, each.destination, "timeout", None, "") for each in Endpoint.objects.all()]
    )
    heard = listen()
    assert len({data["endpointId"] for _, data in heard()}) == PublishedEvent.objects.count() == 100
    assert (heard(), outage_reports.purge(clock())) == ([], 0)
    for endpoint in Endpoint.objects.all():
        outages.forget(endpoint.destination)
    assert (outage_reports.purge(clock()), ReportedOutage.objects.count()) == (100, 0)


def test_a_success_does_no_work_for_any_of_this(app, engine, listen):
    customer = app.customer()
    customer.register()
    listen()
    app.publish(customer)
    with CaptureQueriesContext(connection) as queries:
        engine.send()
    statements = [str(query["sql"]) for query in queries]
    assert any("relay_outage" in each for each in statements)
    assert [each for each in statements if "AND e.operational" in each or "relay_reported_outage" in each] == []
