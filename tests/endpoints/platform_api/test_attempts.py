from datetime import timedelta

import pytest

from relay.delivery.models import Attempt, Queued
from relay.delivery.queue import claims
from tests.support.receiver import reset

OF_MESSAGE = "/app/acme/attempt/msg/e"
OF_ENDPOINT = "/app/acme/attempt/endpoint/main"


@pytest.fixture(autouse=True)
def main(platform):
    platform.application()
    return platform.endpoint()


def test_each_attempt_keeps_its_url_reply_and_trigger(platform, engine, receiver, clock, main):
    receiver.answers["/main"] = lambda request: request.reply(500, body="壊れた".encode() + b"\xff")
    message = platform.message(eventId="e")
    engine.run()
    platform.expect(200, "PATCH", "/app/acme/endpoint/main", {"url": receiver.url("/new")})
    clock.advance(seconds=10)
    engine.run()
    platform.expect(202, "POST", "/app/acme/msg/e/endpoint/main/resend")
    engine.run()
    attempts = platform.get(OF_MESSAGE)["data"]
    names = ("url", "responseStatusCode", "statusText", "response", "triggerType")
    assert [tuple(each[name] for name in names) for each in attempts] == [
        (receiver.url("/new"), 200, "success", "", 1),
        (receiver.url("/new"), 200, "success", "", 0),
        (receiver.url("/main"), 500, "fail", "壊れた\ufffd", 0),
    ]
    assert {(each["msgId"], each["endpointId"]) for each in attempts} == {(message["id"], main["id"])}
    assert attempts == platform.get(OF_ENDPOINT)["data"]
    assert attempts[2] == platform.get(f"/app/acme/msg/e/attempt/{attempts[2]['id']}")
    assert platform.ids(f"{OF_ENDPOINT}?with_content=false", "response") == [""] * 3


def test_an_attempt_with_no_reply_says_why(platform, engine, receiver):
    receiver.default = reset
    platform.message(eventId="e")
    engine.run()
    (attempt,) = platform.get(f"{OF_ENDPOINT}?status_code_class=0&status=2")["data"]
    assert (attempt["responseStatusCode"], attempt["response"]) == (0, Attempt.objects.get().detail)
    assert attempt["response"]


def test_a_reply_is_deleted_alone_or_with_its_message(platform, engine, receiver):
    receiver.default = lambda request: request.reply(400, body=b"private")
    platform.endpoint("second")
    platform.message(eventId="e")
    engine.run()
    platform.expect(204, "DELETE", f"/app/acme/msg/e/attempt/{platform.ids(OF_MESSAGE)[0]}/content")
    assert platform.ids(OF_MESSAGE, "response") == ["", "private"]
    platform.expect(204, "DELETE", "/app/acme/msg/e/content")
    assert platform.ids(OF_MESSAGE, "response") == ["", ""]


def test_a_messages_attempts_are_filtered_and_leave_out_those_of_operators(platform, app, engine, receiver, main):
    app.platform_endpoint("/audit")
    second = platform.endpoint("second")
    receiver.answers["/second"] = 404
    platform.message(eventId="e", tags=["t"])
    platform.message(eventId="another")
    engine.run()
    both = {main["id"], second["id"]}
    for query, expected in {
        "": both,
        "tag=t&event_types=order.paid": both,
        "channel=none": set(),
        "endpoint_id=second": {second["id"]},
        "status=0": {main["id"]},
        "status_code_class=400": {second["id"]},
        "before=2001-01-01T00:00:00Z": set(),
    }.items():
        assert set(platform.ids(f"{OF_MESSAGE}?{query}", "endpointId")) == expected, query
    statuses = [
        platform.call("GET", f"/app/acme/msg/e/attempt/atmpt_{each.pk}").status_code for each in Attempt.objects.all()
    ]
    assert sorted(statuses) == [200, 200, 404, 404, 404, 404]


def test_a_message_is_being_sent_only_until_its_claim_expires(platform, clock):
    def seen():
        path = "/app/acme/endpoint/main"
        listed = [len(platform.ids(f"{path}/msg?status={status}")) for status in (1, 3)]
        return platform.ids(f"{path}/msg", "statusText"), listed, platform.get(f"{path}/stats")["sending"]

    platform.message()
    claims.claim([Queued.objects.get().pk], timedelta(seconds=40))
    assert seen() == (["sending"], [0, 1], 1)
    clock.advance(seconds=41)
    assert seen() == (["pending"], [1, 0], 0)
