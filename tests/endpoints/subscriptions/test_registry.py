"""The rules for an endpoint's settings, which every way in shares."""

import pytest
from django.utils.translation import trans_real

from relay import languages
from relay.endpoints.errors import Conflict, Invalid
from relay.endpoints.models import Endpoint, EventType
from relay.endpoints.subscriptions import custom_headers, registry, signing_secrets, switches
from tests.endpoints.app import together
from tests.endpoints.platform_api.calls import Platform

URL = "https://hooks.example.test/in"
REFUSED = {
    "url": [None, " ", f"{URL} x", f"{URL}\u3000x", f"{URL}\u200bx", f"{URL}\nx", URL + "x" * 2048, "x" * 10**6],
    "description": ["\u200b\u200e", "\u3164", 5],
    "uid": ["a b", "ep_1", "..", "x" * 257, 5],
    "metadata": [{"a": 1}, {"a": "\0"}, {"a": "x" * 4096}, "a"],
    "events": [["order*"], ["*.paid"], ["order.*.x"], [".*"], [""], ["order.paid"] * 1001, ["order.old"]],
    "channels": ["eu", [""], ["a b"], [1], ["x" * 129], [f"c{n}" for n in range(11)]],
    "throttle_rate": [0, -1, 65_536, True, "5", 1.5],
    "ordered": ["yes", 1],
    "secret": ["", "whsec_", "whsec_c2hvcnQ=", "not base64, but long enough", "é" * 32, "A" * 300, 5],
    "headers": [
        "X-A: b",
        *({name: "b"} for name in ("", "X A", "X-A: hush", "X-A\r\nX-B", "X-é", "x" * 129)),
        *(
            {"X-A": value}
            for value in ("hush\r\nX-B: 1", "hush\nb", "hush\0", "hush\x85b", "hushé", "x" * 4097, 1, None)
        ),
        *({name: "b"} for name in ("Host", " HOST ", "content-length", "Transfer_Encoding", "Connection", "Expect")),
        *({name: "b"} for name in ("Content-Type", "Webhook-Signature", "webhook_id", "svix-signature")),
        {"X-A": "1", "x-a": "2"},
        {"Authorization": custom_headers.MASK},
        {f"X-{n}": "b" for n in range(21)},
        {f"X-{n}": "b" * 4000 for n in range(3)},
    ],
}


@pytest.fixture
def account(app, settings):
    settings.RELAY_ALLOWED_PORTS = [443]
    return app.customer().account


def create(account, **given):
    return registry.create(account, {"url": URL, **given}).endpoint


@pytest.mark.parametrize("field", REFUSED)
def test_a_refusal_names_its_field_and_stores_nothing(account, field):
    EventType.objects.create(name="order.old", archived=True)
    endpoint = create(account)
    before = list(Endpoint.objects.values())
    for value in REFUSED[field]:
        given = {"description": "changed", field: value}
        for change in (lambda given: create(account, **given), lambda given: registry.update(endpoint, given)):
            with pytest.raises(Invalid) as refusal:
                change(given)
            assert refusal.value.field == field
            assert len(str(refusal.value)) < 200
            assert "hush" not in str(refusal.value)
    assert list(Endpoint.objects.values()) == before


def test_pasted_values_are_stored_clean(account):
    given = {"events": [" Order.Paid ", "ｏｒｄｅｒ．＊"], "channels": ["'eu'", "eu"], "headers": {" X-A ": " b\n"}}
    endpoint = create(account, url=f' \u200e"{URL}"\u200b\n', uid=" Billing ", **given)
    assert (endpoint.url, endpoint.uid, endpoint.channels) == (URL, "Billing", ["eu"])
    assert endpoint.events == ["order.paid", "order.*"]
    assert custom_headers.decrypt(endpoint.encrypted_headers) == {"X-A": "b"}


def test_an_update_leaves_what_someone_else_changed(account):
    endpoint = create(account)
    Endpoint.objects.update(url=f"{URL}/new", failure_count=3)
    registry.update(endpoint, {"description": "Orders"})
    assert (endpoint.url, endpoint.failure_count, endpoint.description) == (f"{URL}/new", 3, "Orders")


def test_a_type_that_was_archived_can_be_kept(account):
    endpoint = create(account, events=["order.paid"])
    EventType.objects.filter(name="order.paid").update(archived=True)
    registry.update(endpoint, {"events": ["order.paid", "order.sent"]})
    assert endpoint.events == ["order.paid", "order.sent"]


def test_a_uid_is_unique_in_its_account_even_in_a_race(app, account):
    def try_to_create(_):
        try:
            return create(account, uid="billing").pk
        except Conflict as conflict:
            return conflict.code

    assert together(4, try_to_create).count("duplicate_uid") == 3
    other = create(account, uid="Billing")
    create(app.customer().account, uid="billing")
    assert registry.find_by_uid(account.pk, "Billing") == other
    with pytest.raises(Conflict):
        registry.update(other, {"uid": "billing"})


def test_patches_of_headers_that_race_lose_nothing(account):
    pk = create(account, headers={"Authorization": "Bearer a", "X-Old": "1"}).pk
    together(4, lambda n: registry.patch_headers(Endpoint.objects.get(pk=pk), {f"X-{n}": "1"}, ["x-old"]))
    stored = custom_headers.decrypt(Endpoint.objects.get().encrypted_headers)
    assert stored == {"Authorization": "Bearer a", "X-0": "1", "X-1": "1", "X-2": "1", "X-3": "1"}


def test_a_grace_period_needs_a_contract_with_room_for_two_signatures(app, account):
    endpoint = create(app.customer("tonetify").account)
    with pytest.raises(Invalid, match="grace_seconds: must be 0"):
        signing_secrets.roll(endpoint, grace_seconds=60)
    assert signing_secrets.roll(endpoint, "a secret of theirs", 0) == signing_secrets.reveal(endpoint)


def test_a_secret_that_is_an_api_key_is_not_revealed(app):
    app.customer("zgateway").register()
    with pytest.raises(Conflict, match="never shown again"):
        signing_secrets.reveal(Endpoint.objects.get())


def test_texts_from_the_transport_and_the_database_are_translated(account, settings, monkeypatch):
    settings.RELAY_ALLOW_HTTP = True
    monkeypatch.setattr(trans_real.translation("ja"), "gettext", lambda text: f"ja[{text}]")
    hosts = ["a.test/\0x", "a.test\\x", "a..test", "a.test:x", "a.test:1", "db.internal.test"]
    with languages.use("ja"):
        for url in ["ftp://a.test", "http://db.internal.test", *(f"https://{host}" for host in hosts)]:
            with pytest.raises(Invalid, match=r"^url: ja\["):
                create(account, url=url)
        for reason in (switches.BY_API, switches.BY_OPERATOR, switches.BY_PORTAL, "20 attempts in a row failed"):
            assert switches.translated_reason(Endpoint(disabled_reason=reason)) == f"ja[{reason}]"


def test_both_apis_refuse_a_filter_with_a_repeated_key(app):
    customer, platform = app.customer(reference="acme"), Platform(app.receiver)
    body = f'{{"url": "{app.receiver.url("/")}", "filter": {{"total": {{"min": 1}}, "total": {{"max": 9}}}}}}'
    assert customer.expect(400, "POST", "/v1/webhooks", body)["error"]["message"] == "filter: has the key 'total' twice"
    assert platform.refused("POST", "/app/acme/endpoint", body) == "body.filter: has the key 'total' twice"
    platform.expect(202, "POST", "/app/acme/msg", '{"eventType": "a", "payload": {"filter": {"a": 1, "a": 2}}}')
