"""An event's payload is stored once, and stays readable for as long as the event is kept."""

import json
from datetime import timedelta

import pytest

from relay.delivery.history import retention
from relay.delivery.integration.registry import all_channels
from relay.delivery.models import Body, Delivery
from relay.endpoints.models import EventLabel, PublishedEvent
from relay.endpoints.publishing.stored import content, stored_events
from tests.endpoints.platform_api.calls import Platform

DATA = {"note": "山田 \ud800 " * 20, "total": 1.5}


def stored_payloads():
    events = stored_events.load(list(PublishedEvent.objects.order_by("pk").values_list("pk", flat=True)))
    return [event.data and json.loads(event.data) for event in events]


@pytest.mark.parametrize("data", [DATA, {"long": "x" * 300_000}], ids=["short", "long"])
@pytest.mark.parametrize("contract", ["standard", "svix", "hills", "tonetify"])
def test_every_reader_gets_the_payload(app, receiver, engine, contract, data):
    customer, platform = app.customer(contract, reference="acme"), Platform(receiver)
    customer.register("/first", events=["order.paid"])
    key = {"Idempotency-Key": "k"}
    first = platform.expect(202, "POST", "/app/acme/msg", {"eventType": "order.paid", "payload": data}, **key)
    assert platform.expect(202, "POST", "/app/acme/msg", {"eventType": "order.paid", "payload": {}}, **key) == first
    assert first == platform.get(f"/app/acme/msg/{first['id']}") == platform.get("/app/acme/msg")["data"][0]
    assert first["payload"] == data
    is_in_body = contract != "tonetify" and (contract != "hills" or data is DATA)
    assert (len(PublishedEvent.objects.get().data) == 0) == is_in_body
    later = customer.register("/later", events=["order.paid"])
    platform.expect(202, "POST", f"/app/acme/msg/{first['id']}/endpoint/ep_{later.id}/resend")
    engine.run()
    assert receiver.requests[0].body == receiver.requests[1].body
    content.delete(PublishedEvent.objects.get())
    assert (stored_payloads(), Body.objects.count()) == ([None], 0)


def test_retention_gives_the_payload_back_to_an_event_that_stays(app, receiver, engine, clock):
    customer = app.customer()
    first = customer.register("/first")
    customer.register("/down", events=["order.sent"], template="{{type}}")
    receiver.answers["/down"] = 500
    for event_type in ("order.paid", "order.sent", "order.sent"):
        app.publish(customer, event_type, DATA, channels=["eu"])
    engine.run()
    customer.expect(204, "DELETE", first.path)
    assert stored_payloads() == [DATA] * 3
    PublishedEvent.objects.filter(pk=PublishedEvent.objects.latest("pk").pk).update(data=None)
    clock.advance(days=31)
    assert sum(retention.remove_finished(clock() - timedelta(days=30), all_channels())) == 3
    assert stored_payloads() == [DATA, None]
    assert (Delivery.objects.count(), EventLabel.objects.count()) == (2, 2)
