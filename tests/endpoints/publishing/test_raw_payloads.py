"""A raw payload arrives byte for byte, with its content type."""

import pytest
from svix.webhooks import Webhook

from relay.delivery.models import Delivery
from relay.endpoints.models import Endpoint, PublishedEvent
from relay.endpoints.publishing import publisher
from tests.endpoints.app import Caller, nested
from tests.endpoints.platform_api.calls import Platform

SPACED = '\ufeff{ "total": 1.50,\r\n "note": "\\u65e5本語", "total": 2 }'
XML = "<order>日本語\x00</order>"


@pytest.fixture
def platform(app):
    platform = Platform(app.receiver)
    platform.application()
    return platform


def message(text, content_type=None):
    headers = {} if content_type is None else {"headers": {"Content-Type": content_type}}
    return {"eventType": "order.paid", "payload": {}, "transformationsParams": {"rawPayload": text, **headers}}


@pytest.mark.parametrize("by_worker", [False, True])
def test_the_bytes_and_their_type_reach_the_receiver(platform, receiver, engine, monkeypatch, by_worker):
    platform.endpoint(ordered=True)
    if by_worker:
        monkeypatch.setattr("relay.endpoints.publishing.batch.STEP_WEIGHT", 0)
    given = [(SPACED, None), (XML, "application/xml; charset=utf-8"), ("", "text/plain"), ("[1, 2]", None)]
    shown = [platform.message(**message(*each))["payload"] for each in given]
    engine.run()
    sent = [(request.body.decode(), request.headers["content-type"]) for request in receiver.requests]
    assert sent == [(text, content_type or "application/json") for text, content_type in given]
    secret = platform.get("/app/acme/endpoint/main/secret")["key"]
    Webhook(secret).verify(receiver.requests[3].body, dict(receiver.requests[3].headers))
    assert shown == [{"total": 2, "note": "日本語"}, {"raw": XML}, {"raw": ""}, {"raw": "[1, 2]"}]
    assert platform.ids("/app/acme/msg", "payload") == shown[::-1]
    log = Caller(platform.customer().key)
    assert [
        each["payload"] for each in log.get(f"/v1/webhooks/{Endpoint.objects.get().pk}/deliveries")["data"]
    ] == shown[::-1]


def test_a_first_resend_has_the_same_bytes(platform, receiver, engine):
    platform.message(**message(XML, "text/xml"))
    platform.endpoint()
    publisher.send_stored(PublishedEvent.objects.get(), Endpoint.objects.get())
    engine.run()
    assert [(each.body, each.headers["content-type"]) for each in receiver.requests] == [(XML.encode(), "text/xml")]


def test_filters_apply_where_the_bytes_are_json(platform, receiver, engine):
    platform.endpoint(filter={"total": 2})
    for text in (SPACED, '[{"total": 2}]', '{"total": 3}', "total=2"):
        platform.message(**message(text))
    engine.run()
    assert {request.body.decode() for request in receiver.requests} == {SPACED, '[{"total": 2}]'}


def test_other_contracts_take_a_json_object_and_refuse_the_rest(app, platform, receiver, engine):
    platform.application("shop", contract="standard")
    platform.endpoint(app="shop")
    platform.message("shop", **message(SPACED, "text/plain"))
    refusal = platform.refused("POST", "/app/shop/msg", message(XML))
    assert refusal.startswith(
        "body.transformationsParams.rawPayload: must be a JSON object, since the contract standard"
    )
    app.platform_endpoint("/all")
    platform.message(**message(XML))
    engine.run()
    (request,) = receiver.requests
    assert (request.json["data"], request.headers["content-type"]) == (
        {"total": 2, "note": "日本語"},
        "application/json",
    )
    assert Delivery.objects.latest("pk").cause == "unbuildable"


def test_what_cannot_be_sent_is_refused(platform):
    other_header = message("a") | {"transformationsParams": {"rawPayload": "a", "headers": {"X-A": "1"}}}
    for body, problem in (
        (message("a", "text/plain\r\nX-A: 1"), "content type"),
        (message("a", "plain"), "content type"),
        (message("\ud800"), "surrogate"),
        (message({"a": 1}), "string"),
        (message(nested(65)), "nested deeper"),
        (other_header, "only content-type"),
    ):
        refusal = platform.refused("POST", "/app/acme/msg", body)
        assert refusal.startswith("body.transformationsParams")
        assert problem in refusal
    assert not PublishedEvent.objects.exists()
