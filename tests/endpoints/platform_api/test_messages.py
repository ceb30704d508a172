from datetime import timedelta

import pytest

from relay.endpoints import housekeeping
from relay.endpoints.models import Account, PublishedEvent, Scope
from tests.endpoints.app import nested
from tests.endpoints.platform_api.calls import Platform

MESSAGES = "/app/acme/msg"
MAIN = "/app/acme/endpoint/main"


@pytest.fixture(autouse=True)
def acme(platform):
    return platform.application()


def test_numbers_and_text_arrive_and_read_back_as_they_were_sent(platform, engine, receiver):
    platform.endpoint()
    payload = '{"big":12345678901234567890123,"exact":0.10000000000000000001,"名前":"山田"}'
    created = platform.call("POST", MESSAGES, f'{{"eventType":"not.in.catalogue","payload":{payload}}}')
    engine.run()
    (request,) = receiver.requests
    assert (request.body.decode(), request.headers["svix-id"]) == (payload, created.json()["id"])
    for response in (created, platform.call("GET", MESSAGES), platform.call("GET", f"{MAIN}/msg")):
        assert payload in response.content.decode()


def test_an_event_id_is_unique_within_its_application(platform):
    platform.application("other")
    first = platform.message(eventId="e-1")
    assert platform.message("other", eventId="e-1")["id"] != platform.message(eventId="E-1")["id"]
    conflict = platform.expect(409, "POST", MESSAGES, {"eventType": "a", "payload": {}, "eventId": "e-1"})
    assert (conflict["code"], conflict["detail"][:8]) == ("conflict", "eventId:")
    assert platform.get(f"{MESSAGES}/e-1") == platform.get(f"{MESSAGES}/{first['id']}/") == first


@pytest.mark.parametrize(
    ("fields", "place"),
    [
        ({"eventType": ""}, "eventType"),
        ({"eventType": "a" * 101}, "eventType"),
        ({"payload": "text"}, "payload"),
        ({"payload": None}, "payload"),
        ({"eventId": ""}, "eventId"),
        ({"eventId": "e" * 257}, "eventId"),
        ({"tags": list("abcdef")}, "tags"),
        ({"channels": ["c" * 300]}, "channels"),
        ({"deliverAt": "2030-01-01T00:00:00Z"}, "deliverAt"),
        ({"transformationsParams": {"rawPayload": "x", "headers": {"content-type": ""}}}, "transformationsParams"),
        ({"payloadRetentionPeriod": 0}, "payloadRetentionPeriod"),
        ({"payloadRetentionPeriod": 2, "payloadRetentionHours": 1}, "payloadRetentionHours"),
        ({"channel": "jp"}, "channel"),
        ({"application": {"name": " "}}, "application.name"),
        ({"application": {"name": "New", "uid": "another"}}, "application.uid"),
    ],
)
def test_a_refused_message_names_its_field_and_stores_nothing(platform, fields, place):
    body = {"eventType": "order.paid", "payload": {}, "application": {"name": "New"}} | fields
    assert platform.refused("POST", "/app/new/msg", body).startswith(f"body.{place}:")
    assert (PublishedEvent.objects.count(), Account.objects.count()) == (0, 1)


def test_a_payload_has_limits_of_size_and_depth(platform):
    def body(payload):
        return f'{{"eventType":"a","payload":{payload}}}'

    platform.expect(202, "POST", MESSAGES, body(nested(64)))
    assert "64" in platform.refused("POST", MESSAGES, body(nested(65)))
    assert "64" in platform.refused("POST", MESSAGES, body(nested(100_000)))
    assert platform.expect(413, "POST", MESSAGES, body(f'{{"a":"{"x" * 2**20}"}}'))["code"] == "too_large"


def test_a_message_creates_its_application_on_first_use(platform, receiver):
    body = {"eventType": "order.paid", "payload": {}, "application": {"name": "New", "uid": "new"}}
    publisher = Platform(receiver, scopes=[Scope.PUBLISH])
    publisher.expect(403, "POST", "/app/new/msg", body)
    platform.expect(404, "POST", "/app/new/msg", body | {"application": None})
    platform.expect(202, "POST", "/app/new/msg", body)
    publisher.expect(202, "POST", "/app/new/msg", body | {"application": {"name": "Other"}})
    assert (platform.get("/app/new")["name"], len(platform.ids("/app/new/msg"))) == ("New", 2)


def test_an_endpoint_with_channels_gets_only_messages_that_share_one(platform, engine, receiver):
    platform.endpoint("all")
    platform.endpoint("some", channels=["jp", "vn"])
    for number, channels in enumerate([None, ["us"], ["us", "jp"]]):
        platform.message(channels=channels, payload={"n": number})
    engine.run()
    assert (len(receiver.to("/all")), [request.json for request in receiver.to("/some")]) == (3, [{"n": 2}])


@pytest.mark.parametrize(("field", "unit"), [("payloadRetentionHours", "hours"), ("payloadRetentionPeriod", "days")])
def test_content_is_kept_only_for_as_long_as_the_message_asks(platform, engine, clock, field, unit):
    platform.endpoint()
    platform.message(eventId="short", **{field: 2})
    engine.run()
    clock.advance(**{unit: 1})
    housekeeping.erase_some()
    assert platform.get(f"{MESSAGES}/short")["payload"] == {"n": 1}
    clock.advance(**{unit: 1})
    assert platform.get(f"{MESSAGES}/short")["payload"] == {"expired": True}
    housekeeping.erase_some()
    assert PublishedEvent.objects.get().data is None
    platform.expect(409, "POST", f"{MESSAGES}/short/endpoint/main/resend")


def test_a_repeated_request_does_not_bring_deleted_content_back(platform):
    request = ("POST", MESSAGES, {"eventType": "a", "payload": {"card": "4242"}})
    first = platform.expect(202, *request, **{"Idempotency-Key": "k"})
    platform.expect(204, "DELETE", f"{MESSAGES}/{first['id']}/content")
    assert platform.expect(202, *request, **{"Idempotency-Key": "k"}) == first | {"payload": {"expired": True}}


def test_an_event_from_the_other_api_is_a_message(platform, app, acme):
    event = app.expect(202, "POST", "/v1/events", {"account": "acme", "type": "order.paid", "data": {"n": 5}})
    assert platform.get(f"{MESSAGES}/{event['id']}")["payload"] == {"n": 5}
    assert platform.get(f"{MESSAGES}?with_content=false")["data"][0]["payload"] == {}


def test_a_message_shows_its_status_at_each_endpoint(platform, engine, receiver, clock):
    for uid in ("main", "failing", "off"):
        platform.endpoint(uid, disabled=uid == "off")
    platform.endpoint("unsubscribed", eventTypes=["order.sent"])
    receiver.answers["/failing"] = 500
    platform.message(eventId="e")
    engine.run()
    listed = {each["uid"]: each for each in platform.get(f"{MESSAGES}/e/endpoint")["data"]}
    statuses = {uid: (each["statusText"], each["nextAttempt"] is not None) for uid, each in listed.items()}
    assert statuses == {"main": ("success", False), "failing": ("sending", True), "off": ("fail", False)}
    nothing = dict.fromkeys(("success", "pending", "sending", "fail", "canceled", "partial"), 0)
    for uid, (status, _) in statuses.items():
        assert platform.get(f"/app/acme/endpoint/{uid}/stats") == nothing | {status: 1}
    assert platform.get(f"{MAIN}/stats?until={(clock() - timedelta(hours=1)):%FT%TZ}") == nothing


def test_resending_reaches_an_endpoint_that_is_newer_than_the_message(platform, engine, receiver):
    message = platform.message()
    platform.endpoint()
    for _ in range(2):
        assert platform.expect(202, "POST", f"{MESSAGES}/{message['id']}/endpoint/main/resend") == {}
        engine.run()
    assert [request.headers["svix-id"] for request in receiver.requests] == [message["id"]] * 2


def test_an_example_goes_to_one_endpoint(platform, engine, receiver):
    platform.endpoint(eventTypes=["order.sent"])
    platform.endpoint("other")
    example = {"eventType": "order.paid"}
    assert "no example" in platform.refused("POST", f"{MAIN}/send-example", example)
    platform.expect(200, "PATCH", "/event-type/order.paid", {"schemas": {"1": {"examples": [{"n": 0}, {"n": 1}]}}})
    for fields in ({}, {"exampleIndex": 1}, {"payload": {"n": 2}}):
        platform.expect(200, "POST", f"{MAIN}/send-example", example | fields)
        engine.run()
    assert [(request.target, request.json["n"]) for request in receiver.requests] == [("/main", n) for n in range(3)]
    assert "exampleIndex" in platform.refused("POST", f"{MAIN}/send-example", example | {"exampleIndex": 2})
    platform.customer().expect(403, "POST", f"{MAIN}/send-example", example | {"payload": {}})


def test_a_message_for_a_disabled_endpoint_is_not_sent_by_enabling_it(platform, engine):
    platform.endpoint(disabled=True)
    platform.message()
    platform.expect(200, "PATCH", "/app/acme/endpoint/main", {"disabled": False})
    engine.run()
    assert (platform.ids("/app/acme/endpoint/main/msg", "statusText"), platform.receiver.requests) == (["fail"], [])
