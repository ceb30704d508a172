"""An endpoint's template, from the APIs to the receiver."""

import json

from standardwebhooks import Webhook

from relay.delivery.models import Delivery
from relay.endpoints.models import FanOutPart
from relay.endpoints.publishing.intake.steps import Intake
from tests.endpoints.platform_api.calls import Platform
from tests.endpoints.publishing.test_intake import add_endpoints, finish

TEMPLATE = {"text": "Order {{data.order_id}}: {{type}}", "of": ["{{account}}", "{{id}}", "{{timestamp}}"]}


def test_it_is_applied_at_publishing_and_is_what_is_signed(app, receiver, engine):
    customer = app.customer(reference="acme")
    hook = customer.register("/chat", template=TEMPLATE)
    customer.register("/plain")
    event_id = app.publish(customer, occurred_at="2026-10-13T09:05:00Z")
    assert hook.patch(description="Chat")["template"] == TEMPLATE
    assert hook.patch(template={})["template"] is None
    engine.run()
    requests = {request.target: request for request in receiver.requests}
    body = Webhook(hook.secret).verify(requests["/chat"].body, dict(requests["/chat"].headers))
    assert body == {"text": "Order 7: order.paid", "of": ["acme", event_id, "2026-10-13T09:05:00Z"]}
    assert requests["/plain"].json["data"] == {"order_id": 7}


def test_the_platform_api_tests_and_raw_payloads(app, receiver, engine):
    platform = Platform(receiver)
    platform.application()
    assert platform.endpoint(template={"text": "{{type}} {{data}}"}, ordered=True)["template"]
    params = {"rawPayload": "<a/>", "headers": {"content-type": "text/xml"}}
    platform.message(payload={}, transformationsParams=params)
    platform.message(payload={"data": {"n": 1}})
    engine.run()
    sent = [(request.json["text"], request.headers["content-type"]) for request in receiver.requests]
    assert sent == [("order.paid <a/>", "application/json"), ('order.paid {"data":{"n":1}}', "application/json")]
    path = "/app/acme/endpoint/main"
    assert platform.refused("PATCH", path, '{"template": {"a": 1, "a": 2}}') == "body.template: has the key 'a' twice"
    assert platform.expect(200, "PATCH", path, {"template": None})["template"] is None


def test_it_sees_only_what_the_contract_would_send(app, receiver, engine):
    gateway = app.customer("zgateway")
    hook = gateway.register(template=["{{data.message_id}}", "{{data.cost}}", "{{type}}"])
    app.publish(gateway, "message.delivered", {"message_id": "m", "cost": 3})
    engine.run()
    hook.post("test")
    engine.run()
    assert [request.json[1:] for request in receiver.requests] == [[None, "message.delivered"], [None, "webhook.test"]]
    assert receiver.requests[0].json[0] == "m"


def test_a_result_that_is_too_large_fails_alone_and_can_be_retried_once_fixed(app, receiver, engine):
    customer = app.customer()
    hook = customer.register("/large", template=["{{data.a}}"] * 100)
    customer.register("/other")
    app.publish(customer, data={"a": "x" * 100_000})
    engine.run()
    (failed,) = hook.deliveries()
    assert (failed["status"], [request.target for request in receiver.requests]) == ("failed", ["/other"])
    hook.patch(template="{{data.a|text:3}}")
    hook.post(f"deliveries/{failed['id']}/retry")
    engine.run()
    assert receiver.requests[1].json == "xx…"


def test_large_results_are_built_one_in_a_step(app):
    customer = app.customer()
    for number in range(3):
        add_endpoints(customer, 1, template_json=json.dumps([number, *["{{data}}"] * 1000]))
    app.publish(customer, data={"a": "x" * 1000})
    assert (FanOutPart.objects.count(), Delivery.objects.count()) == (1, 0)
    assert (Intake().step(), Delivery.objects.count()) == (1, 1)
    finish()
    assert Delivery.objects.values("destination").distinct().count() == Delivery.objects.count() == 3
