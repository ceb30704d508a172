"""An endpoint's page in the admin: its settings, its secret and its recovery."""

import pytest
from django.contrib.admin.models import LogEntry

from relay.endpoints.models import Endpoint
from relay.endpoints.subscriptions import custom_headers, signing_secrets
from tests.console.browsing import agree, form_on, log_in, shown_secret, words

PAGES = "/admin/endpoints/endpoint"
SECRET = "whsec_" + "QUJD" * 8


@pytest.fixture
def operator(app):
    return log_in("Operator", "view_body")


def errors(response):
    return dict(response.context["adminform"].form.errors)


def history():
    return " ".join(LogEntry.objects.values_list("change_message", flat=True))


def test_every_setting_can_be_typed(app, operator, receiver):
    customer = app.customer()
    typed = {
        "url": f" {receiver.url()}\u200e",
        "secret": SECRET,
        "events": "order.*， Order.Paid",
        "channels": "eu、jp",
        "filter": '{\r\n "total": {"min": 100}\r\n}',
        "headers": "Authorization： Bearer hush\r\n\r\nX-Team: a:b\r\n",
        "throttle_rate": "５",
        "ordered": "on",
    }
    assert shown_secret(form_on(operator.get(f"{PAGES}/add/?account={customer.id}")).send(operator, **typed)) == SECRET
    (shown,) = customer.get("/v1/webhooks")["data"]
    assert shown == shown | {
        "url": receiver.url(),
        "events": ["order.*", "order.paid"],
        "channels": ["eu", "jp"],
        "filter": {"total": {"min": 100}},
        "headers": {"Authorization": "•••", "X-Team": "a:b"},
        "throttle_rate": 5,
        "ordered": True,
    }
    assert "Authorization, X-Team" in history()
    assert not any(text in history() for text in ("hush", "a:b", SECRET))


def test_bad_input_gets_a_message_beside_its_field(app, operator, receiver):
    hook = app.customer().register(events=["order.paid"])
    typed = {
        "url": receiver.url("/a b"),
        "description": "\u200b",
        "events": ",,,",
        "channels": ",",
        "filter": "{paid: true}",
        "headers": "Host: example.com",
        "throttle_rate": "fast",
    }
    before = hook.get()
    for page in (f"{PAGES}/add/?account={hook.customer.id}", f"{PAGES}/{hook.id}/change/"):
        assert errors(form_on(operator.get(page)).send(operator, **typed)).keys() == typed.keys()
    assert errors(form_on(operator.get(page)).send(operator, events="")).keys() == {"events"}
    assert hook.customer.get("/v1/webhooks")["data"] == [before]


def test_a_save_keeps_hidden_values_and_what_changed_meanwhile(app, operator, receiver):
    hook = app.customer().register(headers={"Authorization": "Bearer hush"}, ordered=True)
    page = operator.get(f"{PAGES}/{hook.id}/change/")
    assert "hush" not in page.text
    hook.patch(url=receiver.url("/new"), filter={"paid": True}, ordered=False)
    form_on(page).send(operator, headers="Authorization: •••\r\nX-Team: a")
    stored = Endpoint.objects.get()
    assert (stored.url, stored.filter, stored.ordered) == (receiver.url("/new"), {"paid": True}, False)
    assert custom_headers.decrypt(stored.encrypted_headers) == {"Authorization": "Bearer hush", "X-Team": "a"}


def test_a_viewer_sees_only_the_names_of_headers(app):
    hook = app.customer().register(headers={"X-Token": "hush"}, metadata={"team": "<i>a"}, throttle_rate=17)
    page = log_in("Viewer").get(f"{PAGES}/{hook.id}/change/")
    assert all(text in words(page) for text in ("X-Token", "team: <i>a", "17"))
    assert "hush" not in page.text


def test_a_gateways_key_can_be_imported(app, operator, receiver):
    page = operator.get(f"{PAGES}/add/?account={app.customer('zgateway').id}")
    form_on(page).send(operator, url=receiver.url(), secret="their-old-api-key")
    assert signing_secrets.reveal(Endpoint.objects.get()) == "their-old-api-key"


def test_a_roll_can_import_a_secret(app, operator):
    hook = app.customer().register()
    refused = agree(operator, operator.get(f"{PAGES}/{hook.id}/do/roll-secret/"), secret="not base64")
    assert "bytes in base64" in words(refused)
    assert shown_secret(agree(operator, refused, secret=SECRET)) == signing_secrets.reveal(Endpoint.objects.get())
    assert history() == "Imported a secret."


def fail(app, hook, count):
    hook.patch(enabled=False)
    for _ in range(count):
        app.publish(hook.customer)
    hook.patch(enabled=True)


def test_recover_starts_at_the_first_outage_and_sends_what_it_counted(app, operator, receiver, engine, clock):
    hook = app.customer().register()
    address = f"{PAGES}/{hook.id}/do/recover/"
    assert "no failed deliveries" in words(operator.get(address, follow=True))
    fail(app, hook, 1)
    hook.post("test")
    engine.run()
    clock.advance(days=1)
    fail(app, hook, 3)
    clock.advance(days=3)
    hook.post("test")
    engine.run()

    question = operator.get(address)
    assert "Send 4 failed deliveries again?" in words(question)
    narrower = agree(operator, question, since="84h")
    assert "Send 3 failed deliveries again?" in words(narrower)
    wider = agree(operator, narrower, since="9d")
    assert "Send 4 failed deliveries again?" in words(wider)
    fail(app, hook, 2)
    receiver.requests.clear()
    agree(operator, wider)
    engine.run()
    assert (len(receiver.requests), hook.statuses().count("failed")) == (4, 2)


def test_credentials_and_automatic_recovery(app, site, operator, receiver):
    hook, pem = app.customer().register(), site.authority.issue_cert("a.example").private_key_and_cert_chain_pem.bytes()
    page = f"{PAGES}/{hook.id}/change/"
    typed = {"oauth_token_url": receiver.url("/token?hush"), "oauth_client_id": "relay", "auto_recover": "on"}
    assert errors(form_on(operator.get(page)).send(operator, **typed)).keys() == {"oauth_client_secret"}
    form_on(operator.get(page)).send(operator, **typed, oauth_client_secret="sesame", certificate_pem=pem.decode())
    form_on(operator.get(page)).send(operator, oauth_scopes="read write")
    shown = hook.get()
    assert (shown["oauth"]["scopes"], shown["auto_recover"]) == (["read", "write"], True)
    seen_by_viewer = log_in("Viewer").get(page).text
    assert shown["client_certificate"]["subject"] in seen_by_viewer
    assert ("sesame" in operator.get(page).text + history(), "hush" in seen_by_viewer + history()) == (False, False)


def test_an_endpoint_for_operational_webhooks(app, operator, receiver, engine):
    typed = {"url": receiver.url("/ops"), "operational": "on", "events": "endpoint.*"}
    assert shown_secret(form_on(operator.get(f"{PAGES}/add/")).send(operator, **typed))
    assert "Operational webhooks" in words(operator.get(f"{PAGES}/"))
    hook = app.customer().register()
    form_on(operator.get(f"{PAGES}/{hook.id}/change/")).send(operator, description="New")
    engine.run()
    assert [request.json["type"] for request in receiver.to("/ops")] == ["endpoint.created", "endpoint.updated"]
