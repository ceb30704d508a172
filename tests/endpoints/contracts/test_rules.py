"""The rules that belong to one contract."""

import json

import pytest

from relay.endpoints import contracts
from relay.endpoints.models import Endpoint
from relay.endpoints.services import api_keys
from tests.endpoints.app import COMMAND

CHAT = ["message.created", "message.updated", "notification.message", "notification.mention"]
MEMBERS = [
    {"user_id": "sender", "kind": "user", "muted": False},
    {"user_id": "plain", "kind": "user", "muted": False},
    {"user_id": "plain"},
    {"user_id": "muted", "kind": "user", "muted": True},
    {"user_id": 7, "kind": "user", "muted": 1},
    {"user_id": "named", "kind": "user", "muted": False},
    {"user_id": "agent", "kind": "agent", "muted": False},
    {"user_id": "system", "kind": " System", "muted": False},
    {"user_id": "line", "kind": "line_bot", "muted": False},
]


def chat(sender="sender", **more):
    return {"channel_id": "c1", "message": {"id": 1, "sender_id": sender, **more}}


@pytest.fixture
def hills_body(app, receiver, engine):
    customer = app.customer("hills")
    customer.register(events=["release.live"])

    def send(data):
        app.publish(customer, "release.live", data)
        engine.run()
        return receiver.requests[-1].body

    return send


def test_hills_cuts_a_long_body_down_to_its_ids(hills_body):
    ids = {"id": 1, "release_id": "r1", "track_ids": [1, 2], "label": {"id": 4}}
    data = ids | {"label": {"id": 4, "name": "x"}, "paid": True, "tracks": [{"id": 1}], "notes": "é"}
    data["notes"] += "x" * (256_000 - len(hills_body(data)))
    assert json.loads(hills_body(data))["data"] == data
    data["notes"] += "x"
    assert json.loads(hills_body(data))["data"] == ids | {"truncated": True}


def test_hills_fits_even_when_the_ids_are_too_long(hills_body):
    body = hills_body({"track_ids": list(range(100_000)), "release_id": 1})
    assert json.loads(body)["data"] == {"release_id": 1, "truncated": True}


def test_tonetify_notifies_members(app, receiver, engine):
    customer = app.customer("tonetify", reference="t")
    customer.register(events=CHAT)
    data = chat(mentions=["7", "named", "sender", "agent", "stranger"])
    app.insert(customer, type="message.created", data=json.dumps(data), members=json.dumps(MEMBERS))
    app.publish(customer, "message.updated", data, members=MEMBERS)
    engine.run()
    common = {"tenant_id": "t", **data}
    expected = [
        {"event": "message.created", **common},
        {"event": "message.updated", **common},
        {"event": "notification.message", "recipient_user_id": "plain", **common},
        {"event": "notification.mention", "recipient_user_id": 7, **common},
        {"event": "notification.mention", "recipient_user_id": "named", **common},
    ]
    assert len(receiver.requests) == len(expected)
    assert all(body in [request.json for request in receiver.requests] for body in expected)


def test_notifications_that_would_swamp_the_database_are_refused(app):
    customer = app.customer("tonetify")
    hook = customer.register(events=CHAT)
    event = {"account_id": customer.id, "type": "message.created", "data": chat(text="x" * 500_000)}
    refused = app.expect(413, "POST", "/v1/events", event | {"members": [{"user_id": n} for n in range(20_000)]})
    assert refused["error"]["message"].startswith("members")
    assert hook.deliveries() == []


@pytest.mark.parametrize("sender", ["agent", "system", "line", 42, "42"])
def test_tonetify_sends_nothing_for_automations(app, receiver, engine, settings, sender):
    settings.RELAY_BOT_USER_IDS = ["42"]
    customer = app.customer("tonetify")
    customer.register(events=CHAT)
    app.platform_endpoint("/all")
    for name in CHAT:
        app.publish(customer, name, chat(sender, mentions=["named"]) | {"recipient_user_id": "named"}, members=MEMBERS)
    engine.run()
    assert receiver.requests == []


def test_tonetify_requires_each_types_keys(app):
    customer = app.customer("tonetify")
    required = {
        "message.": ["channel_id", "message"],
        "reaction.": ["channel_id", "reaction"],
        "member.": ["channel_id", "member"],
        "channel.": ["channel"],
        "cursor.": ["channel_id", "cursor"],
        "notification.": ["channel_id", "recipient_user_id", "message"],
    }
    assert len(contracts.TONETIFY.catalogue) == 14
    for name in contracts.TONETIFY.catalogue:
        needed = required[name[: name.index(".") + 1]]
        app.publish(customer, name, {key: {} for key in needed})
        for missing in needed:
            event = {"account_id": customer.id, "type": name, "data": {key: {} for key in needed if key != missing}}
            assert app.expect(400, "POST", "/v1/events", event)["error"]["message"].startswith(f"data.{missing}:")


def test_zgateway_has_one_endpoint_for_each_key(app, receiver):
    first = app.customer("zgateway")
    hook, second = first.register(), first.another_key()
    assert first.expect(409, "POST", "/v1/webhooks", {"url": receiver.url()})["error"]["code"] == "too_many"
    assert hook.post("roll-secret", expect=409)["error"]["code"] == "not_applicable"
    other = second.register()
    api_keys.revoke(COMMAND, first.key_row.pk)
    assert [each["enabled"] for each in second.get("/v1/webhooks")["data"]] == [False, True]
    assert second.expect(409, "PATCH", hook.path, {"enabled": True})["error"]["code"] == "key_revoked"
    assert (hook.secret, other.secret) == (first.key, second.key)


def test_zgateway_reports_failures_only_to_those_who_ask(app, receiver, engine):
    customer = app.customer("zgateway")
    plain = customer.register("/plain")
    asking = customer.another_key().register("/asking", events=["message.delivered", "message.failed"])
    assert plain.created["warnings"] == []
    assert "never look at `status`" in asking.created["warnings"][0]
    customer.expect(400, "PATCH", plain.path, {"events": ["order.paid"]})
    app.publish(customer, "message.failed", {"message_id": "m"})
    engine.run()
    assert [(request.target, request.json["status"]) for request in receiver.requests] == [("/asking", "FAILED")]
    for field, value in (
        ("message_id", None),
        ("status", "FAILED"),
        ("delivered_at", "soon"),
        ("to", {}),
        ("from", "x" * 1001),
    ):
        event = {"account_id": customer.id, "type": "message.delivered", "data": {"message_id": "m", field: value}}
        assert app.expect(400, "POST", "/v1/events", event)["error"]["message"].startswith(f"data.{field}:")


def test_zgateway_lists_messages_whether_or_not_they_were_reported(app):
    customer = app.customer("zgateway")
    reports = [("failed", "a", "Req"), ("failed", "A", "req"), ("delivered", "b", 12), ("delivered", "a", "Req")]
    for day, (status, message, request) in enumerate(reports, 1):
        data = {"message_id": message, "client_req_id": request, "tracking_id": "carrier"}
        app.publish(customer, f"message.{status}", data | {"delivered_at": f"2026-08-0{day}T00:00:00.000Z"})
    assert not Endpoint.objects.exists()

    def found(query):
        return "".join(each["message_id"] for each in customer.get(f"/api/v1/messages?{query}")["data"])

    assert (found(""), found("status=delivered"), found("status=FAILED")) == ("bAa", "ba", "A")
    assert found("from=2026-08-03T09:00:00+09:00") == found("from=2026-08-03") == "ba"
    assert [found(f"tracking_id={each}") for each in ("Req", "req", 12, "carrier", "%00")] == ["a", "A", "b", "", ""]
    page = customer.get("/api/v1/messages?limit=2")
    assert found(f"before={page['next_before']}") == "a"
    for field in ("status", "from", "before", "limit"):
        assert customer.expect(400, "GET", f"/api/v1/messages?{field}=x")["error"]["message"].startswith(field)
