"""`oauth` and `client_certificate`, from the APIs to a TLS server on loopback."""

import json
from datetime import UTC, datetime, timedelta

import pytest
import trustme
from cryptography.hazmat.primitives import serialization
from django.core.management import call_command

from relay.delivery.models import Queued
from relay.endpoints import status
from relay.endpoints.models import Endpoint
from tests.support.receiver import TokenServer
from tests.support.waiting import wait_until


@pytest.fixture
def oauth(receiver):
    receiver.answers["/token"] = TokenServer()
    return {"token_url": receiver.url("/token"), "client_id": "relay", "client_secret": "hush", "scopes": ["hooks"]}


def issue(authority, days=365):
    end = datetime.now(UTC) + timedelta(days=days)
    leaf = authority.issue_cert("client.example", common_name="Acme", not_after=end)
    return b"".join(each.bytes() for each in leaf.cert_chain_pems).decode(), leaf.private_key_pem.bytes().decode()


def refusal(hook, **fields):
    return hook.customer.expect(400, "PATCH", hook.path, fields)["error"]["message"]


def test_both_reach_the_receiver_and_neither_is_given_back(app, site, receiver, engine, oauth):
    receiver.require_client_certificate(site.authority)
    customer, pem = app.customer(), "".join(issue(site.authority))
    hook = customer.register(oauth=oauth, client_certificate=pem)
    app.insert(customer, 50)
    engine.run()
    assert [request.headers["Authorization"] for request in receiver.to("/")] == ["Bearer token-1"] * 50
    shown, stored = hook.get(), str(Endpoint.objects.values().get())
    assert shown["oauth"] == {name: value for name, value in oauth.items() if name != "client_secret"}
    assert (shown["client_certificate"]["subject"].split(",")[0], shown["warnings"]) == ("CN=Acme", [])
    assert [text for text in (json.dumps(shown), stored) if "hush" in text or "BEGIN" in text] == []
    assert hook.patch(**shown)["client_certificate"] == shown["client_certificate"]
    assert [hook.patch(oauth={}, client_certificate="")[name] for name in ("oauth", "client_certificate")] == [None] * 2


def test_the_platform_api_spells_them_in_camel_case(app, site, receiver, oauth):
    customer = app.customer()
    path = f"/api/v1/app/app_{customer.id}/endpoint"
    given = {"tokenUrl": oauth["token_url"], "clientId": "relay", "clientSecret": "hush"}
    fields = {"url": receiver.url(), "oauth": given, "clientCertificate": "".join(issue(site.authority))}
    created = customer.expect(201, "POST", path, fields | {"autoRecover": True})
    one = f"{path}/{created['id']}"
    kept = customer.expect(200, "PUT", one, {"url": receiver.url("/other")})
    assert kept["oauth"] == {"tokenUrl": oauth["token_url"], "clientId": "relay", "scopes": []}
    assert (kept["clientCertificate"].keys(), kept["autoRecover"]) == ({"subject", "expiresAt"}, True)
    for bad, place in (({"audience": "a"}, "audience"), ({"tokenUrl": "https://a.internal.test"}, "tokenUrl")):
        (problem,) = customer.expect(422, "PATCH", one, {"oauth": given | bad})["detail"]
        assert problem["loc"] == ["body", "oauth", place]
    cleared = customer.expect(200, "PATCH", one, {"oauth": None, "clientCertificate": None})
    assert (cleared["oauth"], cleared["clientCertificate"]) == (None, None)


def test_neither_follows_the_url_to_another_host(app, site, receiver, oauth):
    hook = app.customer().register(oauth=oauth, client_certificate="".join(issue(site.authority)))
    elsewhere, without_secret = f"https://other.example:{receiver.port}/", hook.get()["oauth"]
    assert "must be given again" in refusal(hook, url=elsewhere, oauth=without_secret)
    assert "must be given again" in refusal(hook, oauth=without_secret | {"token_url": elsewhere})
    assert hook.patch(url=receiver.url("/new"), oauth=without_secret | {"scopes": "a, b"})["oauth"]["scopes"] == [
        "a",
        "b",
    ]
    moved = hook.patch(url=elsewhere)
    assert (moved["oauth"], moved["client_certificate"]) == (None, None)
    assert hook.patch(url=receiver.url(), oauth=oauth)["oauth"]


def test_oauth_does_not_share_its_header(app, receiver, oauth):
    hook = app.customer().register(oauth=oauth)
    for fields in ({"headers": {"authorization": "a"}}, {"url": receiver.url().replace("//", "//user:password@")}):
        assert refusal(hook, **fields).startswith("oauth: cannot be used together")


def test_a_failed_fetch_is_an_attempt_and_a_new_secret_retries_it(app, receiver, engine, oauth):
    hook, working = app.customer().register(oauth=oauth), receiver.answers["/token"]
    receiver.answers["/token"] = 401
    hook.post("test")
    engine.run()
    (delivery,) = hook.deliveries()
    assert (delivery["attempts"], delivery["error_detail"]) == (
        1,
        f"The token server 127.0.0.1:{receiver.port} answered 401",
    )
    receiver.answers["/token"] = working
    hook.patch(oauth=oauth | {"client_secret": "right"})
    engine.run()
    assert hook.statuses() == ["succeeded"]


def test_a_slow_token_server_delays_only_its_endpoint(app, receiver, engine, oauth):
    slow, other, tokens = app.customer(), app.customer(), receiver.answers["/token"]
    slow.register("/slow", oauth=oauth)
    other.register("/other")
    receiver.answers["/token"] = lambda request: (
        wait_until(lambda: len(receiver.to("/other")) == 20) and tokens(request)
    )
    app.insert(slow, 20)
    app.insert(other, 20)
    engine.run()
    assert (len(receiver.to("/slow")), tokens.count) == (20, 1)


def test_a_certificate_is_read_however_it_was_pasted(app, site):
    hook, (chain, key) = app.customer().register(), issue(site.authority.create_child_ca())
    leaf, intermediate = chain.replace("-----\n-----", "-----\n|-----").split("|")
    for pem in (
        key + intermediate + leaf,
        f'"{chain}{key}"'.replace("\n", "\r\n  "),
        (chain + key).replace("\n", " "),
        f"Bag Attributes\n{chain}{key}".replace("\n", "\\n"),
    ):
        assert hook.patch(client_certificate=pem)["client_certificate"]["subject"].startswith("CN=Acme")


def test_a_bad_certificate_is_refused_with_its_cause(app, site):
    hook, (chain, key) = app.customer().register(), issue(site.authority)
    locked = serialization.load_pem_private_key(key.encode(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(b"x")
    )
    causes = {
        "hello": "is not PEM",
        chain + key[:-30]: "is not PEM",
        key: "holds no certificate",
        chain: "must hold one private key",
        chain.replace("MII", "AAA", 1) + key: "certificate that cannot be read",
        chain + key.replace("\n", "\nAAAA", 1): "key that cannot be read",
        chain + issue(trustme.CA())[1]: "does not match",
        chain + locked.decode(): "has a password",
        "".join(issue(site.authority, days=-1)): "expired on",
        chain * 100: "longer than",
    }
    assert [cause for pem, cause in causes.items() if cause not in refusal(hook, client_certificate=pem)] == []


def test_a_certificate_near_its_end_is_a_warning(app, site):
    hook = app.customer().register(client_certificate="".join(issue(site.authority, days=29)))
    assert hook.get()["warnings"][0].startswith("The client certificate expires at")
    assert [problem.headline for problem in status.warnings()] == ["1 client certificate has expired or soon will"]


def test_they_rotate_with_the_other_secrets(app, site, engine, settings, oauth):
    settings.RELAY_ENCRYPTION_KEYS = ["a" * 32]
    hook = app.customer().register(oauth=oauth, client_certificate="".join(issue(site.authority)))
    lost = Endpoint.objects.get().encrypted_oauth
    settings.RELAY_ENCRYPTION_KEYS = ["b" * 32, "a" * 32]
    call_command("relay_rotate_keys")
    settings.RELAY_ENCRYPTION_KEYS = ["b" * 32]
    hook.post("test")
    engine.run()
    Endpoint.objects.update(encrypted_oauth=lost)
    hook.post("test")
    engine.run()
    assert (hook.statuses(), "OAuth settings" in Queued.objects.get().hold_reason) == (["pending", "succeeded"], True)


def test_the_platform_api_warns_too_and_takes_an_endpoint_back_as_it_was_read(app, site):
    customer = app.customer()
    hook = customer.register(client_certificate="".join(issue(site.authority, days=29)))
    path = f"/api/v1/app/app_{customer.id}/endpoint/ep_{hook.id}"
    shown = customer.get(path)
    assert shown["warnings"] == hook.get()["warnings"] != []
    assert customer.expect(200, "PUT", path, shown)["clientCertificate"] == shown["clientCertificate"]
