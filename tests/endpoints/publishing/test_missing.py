"""Sending an endpoint the past events that it never got."""

from datetime import timedelta

import pytest
from svix.api import ReplayOut

from relay.delivery.models import Delivery, Lane, Queued
from relay.delivery.replays import replay_jobs
from relay.endpoints.errors import Conflict
from relay.endpoints.models import PublishedEvent
from relay.endpoints.publishing import missing, usage
from relay.endpoints.publishing.stored import content
from relay.endpoints.services import recoveries
from relay.endpoints.services.callers import Caller
from tests.endpoints.app import together
from tests.endpoints.platform_api.calls import Platform
from tests.endpoints.publishing.test_intake import CHAT, add_endpoints, finish, members

LONG_AGO = timedelta(days=100)


@pytest.fixture
def start(clock):
    def start(hook, **options):
        caller = Caller.of_key(hook.customer.key_row, "")
        return recoveries.start(caller, hook.id, clock() - LONG_AGO, past_events=True, **options)

    return start


def test_it_obeys_subscriptions_and_sends_nothing_twice(app, receiver, engine, clock, start, monkeypatch):
    monkeypatch.setattr(missing, "EVENTS_PER_STEP", 3)
    customer, eu = app.customer(), {"channels": ["eu"], "ordering_key": "k"}
    app.publish(customer, data={"n": 100}, **eu)
    clock.advance(days=31)
    app.publish(app.customer(), data={"n": 101}, **eu)
    app.publish(customer, "order.sent", {"n": 102}, **eu)
    app.publish(customer, data={"n": 103})
    content.delete(PublishedEvent.objects.get(uuid=app.publish(customer, data={"n": 104}, **eu)))
    customer.register("/old", events=["order.sent"]).post("test")
    app.expect(
        202,
        "POST",
        "/v1/events/batch",
        {"events": [{"account_id": customer.id, "type": "order.paid", "data": {"n": n}, **eu} for n in range(8)]},
    )
    hook = customer.register(
        "/new", events=["order.paid"], channels=["eu"], filter={"n": {"min": 2}}, template="{{data.n}}"
    )
    app.publish(customer, data={"n": 8}, channels=["eu"])
    caller = Caller.of_key(customer.key_row, "")
    counted = recoveries.preview(caller, hook.id, clock() - LONG_AGO, past_events=True)
    assert (counted.found, counted.is_partial) == (6, False)
    assert counted.remarks[0].startswith("With an ordering key: 6.")
    with pytest.raises(recoveries.CountChanged):
        start(hook, shown=5)
    job = start(hook, shown=6)
    with pytest.raises(Conflict, match="under way"):
        recoveries.start(caller, hook.id, clock() - LONG_AGO)
    engine.take_in()
    assert Queued.objects.filter(lane=Lane.BACKGROUND).count() == 6
    engine.run()
    assert recoveries.progress(caller, hook.id, job.pk)[1:] == (0, 6, {}, 0)
    assert start(hook).total == 0
    engine.run()
    assert [request.json for request in receiver.requests if request.target == "/new" and request.json != 8] == [
        *range(2, 8)
    ]
    assert usage.days().get(account_id=customer.id, day=usage.today()).deliveries == 7


@pytest.mark.parametrize("is_from_older_version", [False, True])
def test_what_the_rules_kept_back_stays_back(app, receiver, engine, start, is_from_older_version):
    customer = app.customer("tonetify")
    customer.register("/old").post("test")
    for sender in ("bot", "person"):
        data = {"channel_id": 1, "message": {"sender_id": sender}}
        app.publish(customer, "message.created", data, members=[{"user_id": "bot", "kind": "agent"}])
    if is_from_older_version:
        PublishedEvent.objects.update(withheld=None)
    start(customer.register("/new", events=["message.*", "webhook.*"]))
    engine.run()
    assert [each.json["message"] for each in receiver.requests if each.target == "/new"] == [{"sender_id": "person"}]


def test_during_a_fan_out_each_endpoint_gets_one_delivery(app, start):
    customer = app.customer("tonetify")
    older = customer.register()
    add_endpoints(customer, 1)
    app.publish(customer, "message.created", CHAT, members=members(150))
    newer = customer.register()
    assert (start(older).total, start(newer).total) == (0, 1)
    together(3, lambda number: replay_jobs.advance_all() if number else finish())
    replay_jobs.advance_all()
    sent = list(Delivery.objects.filter(event_type="message.created").values_list("destination", flat=True))
    assert len(sent) == len(set(sent)) == 3


def test_large_events_go_a_few_in_a_step_and_switching_off_stops_it(app, start):
    customer = app.customer()
    for _ in range(5):
        app.publish(customer, data={"a": "x" * 150_000})
    hook = customer.register()
    job = start(hook)
    for expected in (2, 4):
        replay_jobs.advance_all()
        assert Delivery.objects.count() == expected
    hook.patch(enabled=False)
    replay_jobs.advance_all()
    job.refresh_from_db()
    assert (job.stopped, job.queued, Delivery.objects.count()) == (True, 4, 4)


def test_both_apis_start_it(app, receiver, engine, clock):
    customer, since = app.customer("svix", reference="acme"), clock().isoformat()
    event_id = app.publish(customer)
    first, _ = customer.register("/first"), customer.register("/second", uid="second")
    assert first.post("replay-missing", {"since": since})["deliveries"] == 1
    first.post("replay-missing", {"since": since}, expect=409)
    reply = Platform(receiver).expect(202, "POST", "/app/acme/endpoint/second/replay-missing", {"since": since})
    assert ReplayOut.model_validate(reply).task == "endpoint.replay"
    engine.run()
    assert {each.target: each.headers["svix-id"] for each in receiver.requests} == {
        "/first": event_id,
        "/second": event_id,
    }
