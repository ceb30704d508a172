"""Managing endpoints."""

import pytest

from relay.delivery.models import Delivery
from relay.endpoints.api.root import api
from relay.endpoints.models import ApiKey, Endpoint
from relay.endpoints.services import api_keys
from tests.endpoints.app import COMMAND, Caller, together

BODIES = {"replay-missing": {"since": "2026-01-01"}, "PATCH": {"enabled": False}, "recover": {"since": "2020-01-01"}}


def operations(endpoint, delivery):
    """Every operation in the OpenAPI document, so that a new one cannot be left out."""
    for template, methods in api.get_openapi_schema()["paths"].items():
        for method in map(str.upper, methods):
            body = BODIES.get(method) or BODIES.get(template.rpartition("/")[2])
            yield template, (method, template.format(id=endpoint, delivery_id=delivery), body)


def test_an_endpoints_life(app, receiver):
    customer = app.customer()
    hook = customer.register("/a", description=" Orders 🎉 ")
    shown = hook.get()
    assert hook.created == shown | {"secret": hook.secret}
    assert hook.secret.startswith("whsec_")
    assert shown == shown | {
        "url": receiver.url("/a"),
        "description": "Orders 🎉",
        "events": ["*"],
        "enabled": True,
        "failure_count": 0,
        "disabled_at": None,
        "disabled_reason": None,
    }
    assert customer.get("/v1/webhooks") == {"data": [shown]}
    changed = hook.patch(url=f" {receiver.url('/b')}\n", events=["order.sent", "Order.Sent"])
    assert changed["updated_at"] != shown["updated_at"] == shown["created_at"]
    expected = shown | {"url": receiver.url("/b"), "events": ["order.sent"], "updated_at": changed["updated_at"]}
    assert changed == expected == hook.patch()
    assert hook.patch(enabled=False)["disabled_at"]
    assert hook.patch(description=None)["enabled"] is False
    assert customer.expect(204, "DELETE", hook.path) is None
    assert customer.expect(404, "GET", hook.path)["error"]["code"] == "not_found"


def test_the_catalogue(app):
    assert app.customer().get("/v1/webhooks/events")["data"] == [
        {"name": "order.paid", "description": "An order was paid."},
        {"name": "order.sent", "description": ""},
    ]


@pytest.mark.parametrize(
    ("contract", "types"), [("tonetify", ["message.created"]), ("zgateway", ["message.delivered"])]
)
def test_default_types(app, contract, types):
    assert app.customer(contract).register().get()["events"] == types


def test_hills_must_be_given_types(app, receiver):
    customer = app.customer("hills")
    for events in ({}, {"events": []}, {"events": ["*"]}):
        refused = customer.expect(400, "POST", "/v1/webhooks", {"url": receiver.url(), **events})
        assert refused["error"]["message"].startswith("events")


def test_bad_fields_are_named_and_change_nothing(app, receiver):
    customer, port = app.customer(), receiver.port
    hook = customer.register()
    urls = [f"https://10.0.0.5:{port}/", f"https://db.internal.test:{port}/", f"http://127.0.0.1:{port}/"]
    bad = {
        "url": [*urls, "https://a.test:1/", "", 5, receiver.url("/\0"), receiver.url("/\ud800"), "x" * 5000],
        "description": [5, "x" * 501, "\0", "\ud800"],
        "events": ["order.paid", ["no.such"], ["WEBHOOK.TEST"], [5], ["\ud800"]],
        "enabled": ["maybe"],
        "account_id": [1],
    }
    for field, values in bad.items():
        for value in values:
            for method, path in (("POST", "/v1/webhooks"), ("PATCH", hook.path)):
                error = customer.expect(400, method, path, {"url": receiver.url("/new"), field: value})["error"]
                assert error["message"].startswith(field)
                assert (error["code"] == "invalid_url") == (field == "url")
    assert customer.expect(400, "POST", "/v1/webhooks")["error"] == {
        "code": "invalid_url",
        "message": "url: is required",
    }
    assert [hook.created] == [each | {"secret": hook.secret} for each in customer.get("/v1/webhooks")["data"]]


def test_a_url_is_checked_again_when_it_is_sent_to(app, receiver, engine, settings):
    hook = app.customer().register()
    hook.post("test")
    settings.RELAY_ALLOWED_NETWORKS = []
    engine.run()
    assert (receiver.connections, hook.deliveries()[0]["error"]) == (0, "CONNECT_FAILED")


def test_the_cap_holds_under_concurrent_requests(app, receiver):
    customer = app.customer()
    for _ in range(17):
        customer.register()
    answers = together(8, lambda _: customer.call("POST", "/v1/webhooks", {"url": receiver.url()}))
    assert sorted(answer.status_code for answer in answers) == [201] * 3 + [409] * 5
    assert {answer.json()["error"]["code"] for answer in answers if answer.status_code == 409} == {"too_many"}
    customer.account.endpoint_cap = 21
    customer.account.save()
    customer.register()
    assert Endpoint.objects.count() == 21


def test_no_key_reaches_another_accounts_data(app, engine):
    owner, stranger = app.customer("zgateway"), app.customer("zgateway")
    hook, own = owner.register("/private"), stranger.register()
    platform = app.platform_endpoint("/private")
    app.publish(owner, "message.delivered", {"message_id": "private"})
    engine.run()
    delivery = hook.deliveries()[0]["id"]
    before = (list(Endpoint.objects.values()), list(Delivery.objects.values()))
    for endpoint in (hook.id, platform.pk):
        for template, request in operations(endpoint, delivery):
            answer = stranger.call(*request)
            assert b"private" not in answer.content
            assert answer.status_code == 404 or "{id}" not in template
    own.post(f"deliveries/{delivery}/retry", expect=404)
    stranger.expect(400, "GET", f"{own.path}/deliveries?before={delivery}")
    assert before == (list(Endpoint.objects.values()), list(Delivery.objects.values()))


def test_each_operation_needs_its_scope(app):
    customer = app.customer()
    reader, writer = customer.another_key("webhooks:read"), customer.another_key("webhooks:write")
    api_keys.revoke(COMMAND, customer.key_row.pk)
    for template, request in operations(1, "x"):
        allowed = app if template.startswith("/v1/events") else reader if request[0] == "GET" else writer
        for caller in (app, reader, writer):
            assert (caller.call(*request).status_code == 403) == (caller is not allowed)
        for caller in (customer, Caller(""), Caller("é"), Caller(reader.key.swapcase())):
            assert caller.expect(401, *request)["error"]["code"] == "unauthorized"


def test_keys_and_secrets_are_not_stored_as_text(app):
    customer = app.customer("zgateway")
    customer.register()
    secret = app.customer().register().secret
    stored = str([*ApiKey.objects.values(), *Endpoint.objects.values()])
    assert not any(text[10:] in stored for text in (app.key, customer.key, secret))


def test_errors_that_no_view_gives_have_the_same_shape(app):
    customer = app.customer()
    for path in ("/v1/nothing", "/v1/webhooks/abc", f"/v1/webhooks/{10**30}", "/v1/webhooks/-1"):
        assert customer.expect(404, "DELETE", path)["error"]["code"] == "not_found"
    assert customer.expect(405, "PUT", "/v1/webhooks")["error"]["code"] == "method_not_allowed"
    assert customer.expect(400, "GET", "/api/v1/messages?" + "a=1&" * 2000)["error"]["code"] == "invalid_request"
