"""An event's ordering key reaches the engine, by every way of publishing, in the order of taking in."""

import pytest

import relay
from relay.endpoints.models import Endpoint, FanOutPart, OutboxRow, PublishedEvent
from relay.endpoints.publishing import fan_out, publisher
from tests.endpoints.platform_api.calls import Platform
from tests.endpoints.publishing.test_intake import CHAT, add_endpoints, finish, members
from tests.endpoints.publishing.test_ways_in import enqueue, event, post_batch


@pytest.fixture
def queued(monkeypatch):
    """The type and key of each delivery that is given to the engine, in order."""
    given, enqueue = [], fan_out.enqueue

    def record(deliveries):
        given.extend((new.event_type, new.ordering_key) for new in deliveries)
        return enqueue(deliveries)

    monkeypatch.setattr(fan_out, "enqueue", record)
    return given


def test_every_way_of_publishing_takes_a_key(app, queued):
    customer, platform = app.customer(reference="acme"), Platform(app.receiver)
    customer.register()
    ways = [
        lambda key: app.publish(customer, ordering_key=key),
        lambda key: post_batch(app, [event(customer, ordering_key=key)]),
        lambda key: platform.message(orderingKey=key),
        lambda key: relay.publish(customer.id, "order.paid", {}, ordering_key=key),
        lambda key: enqueue("acme", "order.paid", {}, ordering_key=key),
        lambda key: app.insert(customer, ordering_key=key),
    ]
    keys = {" Order-7\n": "Order-7", "order-7": "order-7", 7: "7", "🎉" * 255: "🎉" * 255, " ": "", None: ""}
    for publish in ways:
        for given in keys:
            publish(given)
        finish()
    assert [key for _, key in queued] == list(keys.values()) * len(ways)
    assert platform.get("/app/acme/msg")["data"][-1]["orderingKey"] == "Order-7"


@pytest.mark.parametrize("key", ["k" * 256, "a\x00b", ["a"], True])
def test_a_bad_key_is_refused_by_name(app, key):
    customer = app.customer(reference="acme")
    reply = app.expect(400, "POST", "/v1/events", event(customer, ordering_key=key))
    assert reply["error"]["message"].startswith("ordering_key: ")
    body = {"eventType": "order.paid", "payload": {}, "orderingKey": key}
    assert Platform(app.receiver).refused("POST", "/app/acme/msg", body).startswith("body.orderingKey")
    with pytest.raises(relay.Refusal, match="ordering_key"):
        enqueue("acme", "order.paid", {}, ordering_key=key)
    assert not OutboxRow.objects.exists()


def test_an_idempotency_key_is_not_reused_with_another_ordering_key(app):
    customer, header = app.customer(), {"Idempotency-Key": "k"}
    for status, key in ((202, "a"), (202, "a"), (409, "A"), (409, None)):
        app.expect(status, "POST", "/v1/events", event(customer, ordering_key=key), **header)


def test_fan_outs_derived_events_and_first_resends_keep_the_key(app, queued):
    customer = app.customer("tonetify")
    add_endpoints(customer, 1)
    app.publish(customer, "message.created", CHAT, members=members(2), ordering_key="small")
    app.publish(customer, "message.created", CHAT, members=members(150), ordering_key="large")
    app.publish(customer, "message.deleted", CHAT, ordering_key="large")
    assert FanOutPart.objects.exists()
    finish()
    add_endpoints(customer, 1)
    publisher.send_stored(PublishedEvent.objects.latest("pk"), Endpoint.objects.latest("pk"))
    assert queued == [
        ("message.created", "small"),
        *[("notification.message", "small")] * 2,
        ("message.created", "large"),
        *[("notification.message", "large")] * 150,
        ("message.deleted", "large"),
        ("notification.message", "large"),
    ]
