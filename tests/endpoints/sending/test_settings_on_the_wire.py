"""What an endpoint's settings do, as a receiver sees it."""

import base64
import hmac
from io import StringIO

import pytest
import standardwebhooks
import stripe
from django.core.management import call_command
from svix.webhooks import Webhook

from relay.delivery.models import Attempt, Outage, Queued
from relay.endpoints.models import Account
from relay.endpoints.sending import routes

SECRET = "whsec_" + base64.b64encode(bytes(range(230, 256))).decode()
TYPES = {
    "standard": "order.paid",
    "svix": "order.paid",
    "hills": "release.live",
    "tonetify": "channel.closed",
    "zgateway": "message.delivered",
}
DATA = {"channel": "c1", "message_id": "m-1", "to": 100}


def verify(contract, request, secret):
    body, headers = request.body, dict(request.headers)
    if contract == "zgateway":
        return headers["X-Zgateway-Signature"] == hmac.digest(secret.encode(), body, "sha256").hex()
    if contract in ("hills", "tonetify"):
        signature = headers.get("X-Hills-Signature") or headers["X-Tonetify-Relay-Signature"]
        return stripe.WebhookSignature.verify_header(body.decode(), signature, secret)
    (Webhook if contract == "svix" else standardwebhooks.Webhook)(secret).verify(body, headers)
    return True


@pytest.mark.parametrize("contract", TYPES)
def test_the_settings_work_under_every_contract(app, receiver, engine, contract):
    customer, event_type = app.customer(contract), TYPES[contract]
    customer.register(
        secret=SECRET,
        events=[event_type.partition(".")[0] + ".*"],
        channels=["eu"],
        filter={"to": {"min": 100}},
        headers={"authorization": "Bearer hush", "accept": "text/plain", "X-Team": "{id}"},
        throttle_rate=50,
        ordered=True,
    )
    app.publish(customer, event_type, DATA, channels=["us"])
    app.publish(customer, event_type, DATA | {"to": 99}, channels=["eu"])
    app.publish(customer, event_type, DATA, channels=["eu"])
    engine.run()
    (request,) = receiver.requests
    assert verify(contract, request, SECRET)
    sent = [request.headers.get_all(name) for name in ("Authorization", "Accept", "X-Team")]
    assert sent == [["Bearer hush"], ["text/plain"], ["{id}"]]


@pytest.mark.parametrize(("brand", "prefix"), [("", "svix"), ("webhook", "webhook")])
def test_svix(app, receiver, engine, brand, prefix):
    customer = app.customer("svix", brand=brand)
    hooks = [customer.register(target) for target in ("/a", "/b")]
    event = app.publish(customer, data={"name": "山田"})
    engine.run()
    for hook, target in zip(hooks, ("/a", "/b"), strict=True):
        (request,) = receiver.to(target)
        assert verify("svix", request, hook.secret)
        assert (request.json, request.headers[f"{prefix}-id"]) == ({"name": "山田"}, event)


def test_a_secret_may_lack_its_prefix_and_padding(app, receiver, engine):
    hook = app.customer().register(secret=f" {SECRET.removeprefix('whsec_').rstrip('=')}\n")
    hook.post("test")
    engine.run()
    assert verify("standard", receiver.requests[0], SECRET)


def test_a_roll_to_a_given_secret_keeps_the_old_one_for_its_grace_period(app, receiver, engine, clock):
    hook = app.customer("svix").register()
    assert hook.post("roll-secret", {"secret": SECRET, "grace_seconds": 60}, 200)["secret"] == SECRET
    for _ in range(2):
        hook.post("test")
        engine.run()
        clock.advance(seconds=61)
    during, after = receiver.requests
    assert verify("svix", during, hook.secret)
    assert verify("svix", during, SECRET)
    assert verify("svix", after, SECRET)
    assert " " not in after.headers["svix-signature"]


def test_a_header_cannot_replace_a_signature_after_the_brand_changes(app, receiver, engine):
    hook = app.customer("tonetify").register(headers={"x-acme-relay-signature": "forged"})
    Account.objects.update(brand="Acme")
    hook.post("test")
    engine.run()
    (signature,) = receiver.requests[0].headers.get_all("X-Acme-Relay-Signature")
    assert signature.startswith("t=")


def test_a_secret_that_a_new_contract_cannot_use_holds_deliveries(app, receiver, engine):
    hook = app.customer("tonetify").register(secret="not base64 at all!")
    Account.objects.update(contract="standard")
    hook.post("test")
    engine.run()
    assert "Roll the secret" in Queued.objects.get().hold_reason
    assert (receiver.requests, hook.get()["failure_count"]) == ([], 0)


def test_headers_survive_a_rotation_of_keys(app, receiver, engine, settings):
    hook = app.customer().register(headers={"X-Api-Key": "hush"})
    settings.RELAY_ENCRYPTION_KEYS = ["1" * 32]
    call_command("relay_rotate_keys", stdout=StringIO())
    settings.SECRET_KEY = "another"
    hook.post("test")
    engine.run()
    assert receiver.requests[0].headers["X-Api-Key"] == "hush"


def test_nothing_is_sent_without_headers_that_cannot_be_decrypted(app, receiver, engine, settings, clock):
    hook = app.customer().register(headers={"X-Api-Key": "hush"})
    settings.SECRET_KEY = "another"
    hook.post("roll-secret", expect=200)
    hook.post("test")
    engine.run()
    assert "headers" in Queued.objects.get().hold_reason
    hook.patch(headers={"X-Api-Key": "new"})
    clock.advance(minutes=1)
    engine.run()
    assert [request.headers["X-Api-Key"] for request in receiver.requests] == ["new"]


@pytest.mark.parametrize(("reference", "sent"), [("4711", 4711), ("shop-7", None), ("４２", None)])
def test_hills_sends_the_apps_own_id_if_it_is_a_number(app, receiver, engine, reference, sent):
    customer = app.customer("hills", reference=reference)
    customer.register(events=["release.live"]).post("test")
    engine.run()
    assert receiver.requests[0].json["account_id"] == (sent or customer.id)


def test_the_route_has_the_endpoints_limits(app, engine):
    limited, plain = app.customer("hills", throttle_rate=7), app.customer()
    hooks = [limited.register(events=["release.live"], throttle_rate=rate) for rate in (None, 3)] + [plain.register()]
    app.receiver.default = 500
    hooks[0].post("test")
    engine.run()
    found = routes.resolve([hook.id for hook in hooks]).values()
    limits = [(route.rate_limit, route.failure_limit, route.failures) for route in found]
    assert limits == [(7, 20, 1), (3, 20, 0), (None, None, 0)]
    assert Attempt.objects.get().url == app.receiver.url()


def test_retry_after_holds_back_the_other_deliveries_until_the_url_changes(app, receiver, engine, clock):
    customer = app.customer()
    hook = customer.register("/busy")
    receiver.answers["/busy"] = lambda request: request.reply(429, {"Retry-After": "600"})
    for _ in range(3):
        app.publish(customer)
        engine.run()
        clock.advance(minutes=1)
    assert len(receiver.requests) == 1
    hook.patch(url=receiver.url("/new"))
    assert not Outage.objects.exists()
    engine.run()
    assert len(receiver.to("/new")) >= 2
