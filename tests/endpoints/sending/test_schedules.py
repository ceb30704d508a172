"""Retries and switching off, on a clock that the tests move."""

from datetime import timedelta

import pytest

from relay.delivery.models import Queued
from relay.delivery.queue import controls
from relay.endpoints import contracts, housekeeping
from relay.endpoints.models import PublishedEvent
from relay.endpoints.subscriptions import switches
from relay.models import QueuedEmail
from relay.operations.mail import queue as queue_email
from tests.endpoints.app import run_housekeeping
from tests.support.waiting import unused_port

M, H = 60, 3600
SCHEDULES = {
    "standard": (15, [5, 5 * M, 30 * M, 2 * H, 5 * H, 10 * H, 14 * H, 20 * H, 24 * H]),
    "hills": (10, [M, 5 * M, 30 * M, 2 * H, 12 * H, 12 * H, 12 * H]),
    "tonetify": (5, [10, M, 5 * M, 30 * M]),
    "zgateway": (30, [1, 5, 30, 2 * M, 10 * M]),
}


def next_wait(hook):
    waiting = Queued.objects.get(destination=f"endpoint:{hook.id}")
    return (waiting.due_at - waiting.delivery.attempt_set.latest("pk").started_at).total_seconds()


def fail(app, customer, engine, times):
    app.insert(customer, times)
    engine.run()
    run_housekeeping()


@pytest.mark.parametrize("contract", SCHEDULES)
def test_each_schedule(app, receiver, engine, clock, contract):
    timeout, waits = SCHEDULES[contract]
    assert contracts.named(contract).policy.timeout == timedelta(seconds=timeout)
    hook = app.customer(contract).register(events=["release.live"] if contract == "hills" else None)
    receiver.default = 500
    hook.post("test")
    engine.run()
    for wait in waits:
        took = hook.deliveries()[0]["duration_ms"] / 1000
        assert next_wait(hook) - took == pytest.approx(wait, abs=0.1 + (wait * 0.1 if contract == "standard" else 0))
        clock.advance(seconds=next_wait(hook))
        engine.run()
    assert len(receiver.requests) == len(waits) + 1
    assert len({request.body for request in receiver.requests}) == 1
    assert (hook.statuses(), hook.get()["enabled"], hook.get()["failure_count"]) == (["failed"], True, len(waits) + 1)
    if contract == "hills":
        assert [request.headers["X-Hills-Attempt"] for request in receiver.requests] == list("12345678")


@pytest.mark.parametrize(
    ("contract", "status", "asked", "wait"),
    [
        ("standard", 429, 600, 600),
        ("svix", 429, "600.0", 600),
        ("svix", 503, "nan", 5),
        ("standard", 503, 10**7, 24 * H),
        ("standard", 500, 600, 5),
        ("hills", 429, 600, 60),
    ],
)
def test_retry_after(app, receiver, engine, contract, status, asked, wait):
    hook = app.customer(contract).register(events=["order.paid"])
    receiver.default = lambda request: request.reply(status, {"Retry-After": asked})
    hook.post("test")
    engine.run()
    assert next_wait(hook) == pytest.approx(wait, abs=4)


def test_hills_switches_off_at_the_twentieth_failure_in_a_row(app, receiver, engine, mailoutbox, monkeypatch):
    monkeypatch.setattr("relay.delivery.scheduling.limits.probe_gap", lambda *_: timedelta())
    customer = app.customer("hills")
    hook = customer.register("/hook?token=hush", events=["order.paid"])
    for status, times, count in ((500, 19, 19), (200, 1, 0), (500, 19, 19)):
        receiver.default = status
        fail(app, customer, engine, times)
        assert (hook.get()["enabled"], hook.get()["failure_count"], mailoutbox) == (True, count, [])
    fail(app, customer, engine, 1)
    assert (hook.get()["enabled"], hook.get()["failure_count"]) == (False, 20)
    assert hook.get()["disabled_reason"] == "20 attempts in a row failed"
    assert (hook.statuses().count("failed"), Queued.objects.count(), len(receiver.requests)) == (39, 0, 40)
    (mail,) = mailoutbox
    assert mail.to == ["ops@acme.test"]
    assert "20 attempts" in mail.body
    assert "hush" not in mail.body
    revived = hook.patch(enabled=True)
    assert (revived["failure_count"], revived["disabled_at"], revived["disabled_reason"]) == (0, None, None)


def test_standard_switches_off_on_410(app, receiver, engine, mailoutbox):
    customer = app.customer()
    hook = customer.register()
    receiver.default = 410
    fail(app, customer, engine, 30)
    assert (hook.get()["enabled"], hook.statuses(), len(mailoutbox)) == (False, ["failed"] * 30, 1)


@pytest.mark.parametrize("contract", ["tonetify", "zgateway"])
def test_the_others_never_switch_off(app, receiver, engine, clock, contract):
    hook = app.customer(contract).register()
    receiver.default = 410
    for _ in range(21):
        hook.post("test")
    engine.run()
    clock.advance(days=6)
    engine.run()
    housekeeping.every_minute()
    assert hook.get()["enabled"]


def test_standard_switches_off_after_five_days_without_a_success(app, receiver, engine, clock, mailoutbox):
    customer = app.customer()
    failing, idle = customer.register(events=["order.paid"]), customer.register(events=["order.sent"])
    receiver.default = 500
    for span, enabled in (({}, True), ({"days": 4, "hours": 23}, True), ({"hours": 1}, False)):
        clock.advance(**span)
        fail(app, customer, engine, 1)
        housekeeping.every_minute()
        assert failing.get()["enabled"] is enabled
    assert failing.get()["disabled_reason"] == "No attempt succeeded for 5 days"
    assert (idle.get()["enabled"], len(mailoutbox)) == (True, 1)


@pytest.mark.parametrize(("quiet_days", "stays_on"), [(5, False), (9, False), (10, True), (60, True)])
def test_the_five_days_need_a_failure_at_each_end(app, receiver, engine, clock, quiet_days, stays_on):
    customer = app.customer()
    hook = customer.register()
    receiver.default = 500
    fail(app, customer, engine, 1)
    controls.cancel([Queued.objects.get().pk])
    clock.advance(days=quiet_days)
    engine.run_jobs()
    assert hook.get()["enabled"]
    fail(app, customer, engine, 1)
    assert hook.get()["enabled"] is stays_on


@pytest.mark.parametrize(
    ("contract", "status", "asked", "outcome", "stays_on"),
    [
        ("svix", 500, "abort-message", "failed", True),
        ("svix", 200, "abort-message", "succeeded", True),
        ("svix", 500, " Disable", "failed", False),
        ("svix", 200, "disable", "succeeded", False),
        ("svix", 500, "other", "pending", True),
        ("standard", 500, "disable", "pending", True),
    ],
)
def test_a_reply_can_stop_the_sending(app, receiver, engine, mailoutbox, contract, status, asked, outcome, stays_on):
    customer = app.customer(contract, email="", metadata={"svix.email": " it@acme.test"})
    hook = customer.register()
    receiver.default = lambda request: request.reply(status, {"Webhook-Delivery": asked})
    fail(app, customer, engine, 1)
    assert (hook.statuses(), hook.get()["enabled"]) == ([outcome], stays_on)
    assert [mail.to for mail in mailoutbox] == ([] if stays_on else [["it@acme.test"]])


def test_svix_names_the_type_and_spreads_its_retries(app, receiver, engine):
    customer = app.customer("svix")
    customer.register()
    receiver.default = 500
    fail(app, customer, engine, 20)
    assert {request.headers["svix-event-type"] for request in receiver.requests} == {"order.paid"}
    waits = [(each.due_at - each.delivery.attempted_at).total_seconds() for each in Queued.objects.all()]
    assert 3.9 < min(waits) < max(waits) - 0.5 < 5.6


def test_the_e_mail_outlasts_a_mail_server_that_is_down(app, receiver, engine, clock, settings, mailoutbox):
    customer, working = app.customer(), settings.EMAIL_BACKEND
    customer.register()
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", unused_port()
    receiver.default = 410
    fail(app, customer, engine, 1)
    assert QueuedEmail.objects.count() == 1
    settings.EMAIL_BACKEND = working
    clock.advance(minutes=5)
    housekeeping.every_minute()
    assert (len(mailoutbox), QueuedEmail.objects.count()) == (1, 0)


def test_a_bad_address_holds_up_no_other_e_mail(app, mailoutbox):
    for recipient in ("two\nlines@acme.test", "ops@acme.test"):
        queue_email(recipient, "Off", ["Off"])
    housekeeping.every_minute()
    assert [mail.to for mail in mailoutbox] == [["ops@acme.test"]]


def test_operators_hear_of_a_platform_endpoint(app, receiver, engine, settings, mailoutbox):
    settings.RELAY_ALERT_EMAILS = ["operators@relay.test"]
    app.platform_endpoint("/")
    receiver.default = 410
    fail(app, app.customer(), engine, 1)
    assert [mail.to for mail in mailoutbox] == [["operators@relay.test"]]


def test_the_rest_of_a_long_backlog_is_swept(app, engine, monkeypatch):
    monkeypatch.setattr(switches, "_ENDED_AT_ONCE", 2)
    customer = app.customer()
    hook, other = customer.register(), customer.register()
    app.insert(customer, 7)
    engine.take_in()
    hook.patch(enabled=False)
    housekeeping.every_minute()
    assert (hook.statuses(), other.statuses()) == (["failed"] * 7, ["pending"] * 7)


def test_retention_keeps_events_that_still_have_deliveries(app, clock):
    with_endpoint, without = app.customer(), app.customer("zgateway")
    with_endpoint.register()
    kept = app.publish(with_endpoint)
    app.publish(without, "message.delivered", {"message_id": "old"})
    clock.advance(days=31)
    recent = app.publish(without, "message.delivered", {"message_id": "new"})
    list(housekeeping.purge(clock() - timedelta(days=30)))
    assert set(PublishedEvent.objects.values_list("uuid", flat=True)) == {kept, recent}
    assert [each["message_id"] for each in without.get("/api/v1/messages")["data"]] == ["new"]
