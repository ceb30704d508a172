"""Requests as the stock clients, newer ones and browsers make them."""

import gzip
import json
from datetime import timedelta
from urllib.parse import quote

import pytest
from django.test import Client

from relay.delivery.models import Queued
from relay.delivery.queue import claims
from relay.endpoints.services import endpoints
from relay.endpoints.services.callers import Caller

MESSAGES, MAIN = "/app/acme/msg", "/app/acme/endpoint/main"


@pytest.fixture(autouse=True)
def acme(platform):
    platform.application()
    platform.endpoint()


def test_an_unknown_field_is_ignored_unless_it_is_a_misspelling(platform):
    platform.expect(200, "PATCH", MAIN, {"fromANewerClient": 1, "id": "ep_1"})
    for name in ("filter_types", "FilterTypes", "eventType", "channel", "filters"):
        assert platform.refused("PATCH", MAIN, {name: ["order.paid"]}).startswith(f"body.{name}:")
    oauth = {"tokenUrl": "https://auth.test/", "clientId": "a", "clientSecret": "b", "audience": "c"}
    assert platform.refused("PATCH", MAIN, {"oauth": oauth}).startswith("body.oauth.audience:")


def test_an_empty_list_has_an_iterator(platform):
    assert platform.get(MESSAGES) == {"data": [], "iterator": "", "prevIterator": None, "done": True}


def test_a_page_of_another_site_can_call_only_this_api(platform):
    asks = {"Origin": "https://app.test", "Access-Control-Request-Method": "POST"}
    for path in (MESSAGES, MAIN, "/no-such-route"):
        preflight = Client().options(f"/api/v1{path}", headers=asks)
        assert (preflight.status_code, preflight["Access-Control-Allow-Origin"]) == (204, "*")
        assert "Authorization" in preflight["Access-Control-Allow-Headers"]
        for response in (platform.call("GET", path), Client().get(f"/api/v1{path}")):
            assert response["Access-Control-Allow-Origin"] == "*"
            assert "Access-Control-Allow-Credentials" not in response
    assert "Access-Control-Allow-Origin" not in Client().options("/v1/webhooks", headers=asks)


def test_a_compressed_request_is_limited_by_its_unpacked_size(platform, app):
    def send(content, encoding="gzip"):
        return platform.call("POST", MESSAGES, content, **{"Content-Encoding": encoding}).status_code

    packed = gzip.compress(json.dumps({"eventType": "order.paid", "payload": {"n": 1}}).encode())
    assert [send(packed, " GZIP"), send(packed[:-9]), send(b"{}"), send(packed, "br")] == [202, 422, 422, 422]
    assert send(gzip.compress(b" " * 20_000_000, 1)) == 413
    event = json.dumps({"account": "acme", "type": "order.paid", "data": {}}).encode()
    app.expect(202, "POST", "/v1/events", gzip.compress(event), **{"Content-Encoding": "gzip"})


@pytest.mark.parametrize("spell", [str, lambda name: quote(name, safe="")], ids=["plain", "encoded"])
def test_an_event_id_with_slashes_works_on_every_route(platform, engine, spell):
    message, name = platform.message(eventId="gid://shop/Order/7"), spell("gid://shop/Order/7")
    engine.run()
    assert platform.get(f"{MESSAGES}/{name}")["id"] == message["id"]
    assert platform.ids(f"{MESSAGES}/{name}/endpoint", "uid") == ["main"]
    (attempt,) = platform.ids(f"/app/acme/attempt/msg/{name}")
    platform.expect(204, "DELETE", f"{MESSAGES}/{name}/attempt/{attempt}/content")
    platform.expect(202, "POST", f"{MESSAGES}/{name}/endpoint/main/resend")
    platform.expect(204, "DELETE", f"{MESSAGES}/{name}/content")


def test_deleted_content_cancels_a_delivery_even_in_flight_and_that_is_no_success(platform, engine, clock):
    waiting, in_flight = (platform.message()["id"] for _ in range(2))
    claims.claim([Queued.objects.latest("pk").pk], timedelta(seconds=40))
    for message in (waiting, in_flight):
        platform.expect(204, "DELETE", f"{MESSAGES}/{message}/content")
    clock.advance(seconds=41)
    engine.run()
    assert platform.ids(f"{MAIN}/msg?expanded_statuses=true", "status") == [4, 4]
    assert platform.ids(f"{MAIN}/msg?status=2", "status") == [2, 2]
    assert platform.ids(f"{MAIN}/msg?status=0") == []
    assert platform.ids(f"{MESSAGES}/{waiting}/endpoint", "status") == [2]


def test_a_deleted_endpoints_attempts_stay_with_their_message(platform, app, engine):
    of_platform, message = app.platform_endpoint("/platform"), platform.message()
    engine.run()
    (own,) = platform.ids("/app/acme/endpoint")
    platform.expect(204, "DELETE", MAIN)
    endpoints.delete(Caller.of_command(), of_platform.pk)
    assert platform.ids(f"/app/acme/attempt/msg/{message['id']}", "endpointId") == [own]


def test_the_ping_needs_no_type_and_an_app_may_have_its_own_test_type(platform, engine, receiver):
    platform.expect(200, "POST", f"{MAIN}/send-example", {"eventType": "svix.ping"})
    engine.run()
    assert "reserved" in platform.refused("PATCH", MAIN, {"eventTypes": ["webhook.test"]})
    platform.expect(201, "POST", "/event-type", {"name": "webhook.test"})
    platform.expect(200, "PATCH", MAIN, {"eventTypes": ["webhook.test"]})
    platform.message(eventType="webhook.test")
    engine.run()
    assert [request.json for request in receiver.requests] == [{"success": True}, {"n": 1}]


def test_an_ed25519_secret_is_named_as_not_supported(platform):
    assert "ed25519" in platform.refused("POST", f"{MAIN}/secret/rotate", {"key": "whsk_" + "QUJD" * 21})
