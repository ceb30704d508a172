import re
from unittest.mock import ANY

import pytest
import standardwebhooks
from django.contrib.admin.models import LogEntry

from relay.delivery.models import Delivery
from relay.endpoints import housekeeping
from relay.endpoints.models import Account, ApiKey, Endpoint, EventType, OutboxRow, PublishedEvent
from tests.console.browsing import agree, form_on, log_in, shown_secret
from tests.endpoints.app import Caller

ROOT = "/admin/endpoints"
MODELS = (Account, ApiKey, Endpoint, EventType, OutboxRow, PublishedEvent)


@pytest.fixture
def operator(app):
    return log_in("Operator", "view_body")


def errors(response):
    return set(response.context["adminform"].form.errors)


def test_a_viewer_sees_every_page_but_no_secret_and_changes_nothing(app, engine):
    customer = app.customer(name="<i>Acme</i>")
    hook = customer.register("/hook?token=hush")
    app.publish(customer)
    app.insert(customer, data="personal")
    engine.run()
    viewer = log_in("Viewer")
    for model in MODELS:
        pages = f"{ROOT}/{model._meta.model_name}/"
        one = f"{pages}{model.objects.last().pk}/change/"
        for page in (pages, f"{pages}?q=%EF%BC%91+x", one):
            response = viewer.get(page)
            assert response.status_code == 200
            assert not any(text in response.text for text in ("<i>Acme", "hush", "personal", hook.secret, customer.key))
        assert viewer.post(one).status_code == viewer.get(f"{pages}add/").status_code == 403
    assert "data: is not valid JSON" in viewer.get(f"{ROOT}/outboxrow/?state=malformed").text


def test_the_links_of_an_account_lead_to_its_own_rows(app, operator):
    mine, other = app.customer(), app.customer()
    for customer in (mine, other):
        customer.register()
        app.publish(customer)
    links = re.findall(r'href="([^"]*\?account=\d+)"', operator.get(f"{ROOT}/account/{mine.id}/change/").text)
    pages = [operator.get(link).context for link in links]
    assert [page["cl"].result_count for page in pages[:3]] == [1, 1, 1]
    assert [page["adminform"].form.initial["account"] for page in pages[-2:]] == [str(mine.id)] * 2


def test_an_account_with_endpoints_keeps_its_contract(app, operator):
    fields = {"name": "Acme", "contract": "hills", "endpoint_cap": 20}
    assert errors(operator.post(f"{ROOT}/account/add/", fields | {"brand": "A b"})) == {"brand"}
    customer = app.customer()
    customer.register()
    operator.post(
        f"{ROOT}/account/{customer.id}/change/", fields | {"endpoint_cap": 50, "reference": customer.account.reference}
    )
    assert Account.objects.values_list("contract", "endpoint_cap").get() == ("standard", 50)


def test_a_key_is_shown_once_and_can_be_revoked(app, operator):
    customer = app.customer()
    for account, scope in (({"account": customer.id}, "events:write"), ({"platform": "on"}, "webhooks:read")):
        assert errors(operator.post(f"{ROOT}/apikey/add/", {**account, "scopes": scope})) == {"scopes"}
    reader = Caller(
        shown_secret(
            operator.post(f"{ROOT}/apikey/add/", {"account": customer.id, "scopes": "webhooks:read"}, follow=True)
        )
    )
    assert reader.get("/v1/webhooks") == {"data": []}
    key = ApiKey.objects.last().pk
    operator.post(f"{ROOT}/apikey/{key}/change/", {"scopes": "webhooks:write"})
    reader.expect(403, "GET", "/v1/webhooks")
    agree(operator, operator.post(f"{ROOT}/apikey/revoke/", {"ids": key}))
    reader.expect(401, "GET", "/v1/webhooks")


def test_a_platform_endpoint_is_made_and_operated(app, operator, receiver, engine):
    secret = shown_secret(
        agree(operator, operator.post(f"{ROOT}/endpoint/add/", {"url": receiver.url(), "platform": "on"}))
    )
    endpoint, customer = Endpoint.objects.get(), app.customer()

    def do(name, **fields):
        return agree(operator, operator.get(f"{ROOT}/endpoint/{endpoint.pk}/do/{name}/"), **fields)

    do("switch-off")
    app.publish(customer)
    assert "is switched off" in operator.post(f"{ROOT}/endpoint/{endpoint.pk}/do/test/", follow=True).text
    do("switch-on")
    do("test")
    assert "is not a time" in do("recover", since="soon").text
    do("recover")
    rolled = shown_secret(do("roll-secret"))
    engine.run()
    for each in (secret, rolled):
        bodies = [standardwebhooks.Webhook(each).verify(it.body, dict(it.headers)) for it in receiver.requests]
        assert sorted(body["type"] for body in bodies) == ["order.paid", "webhook.test"]
    assert LogEntry.objects.count() == 6


def test_the_form_applies_the_apis_checks(app, operator, receiver):
    cases = [
        ("url", {"url": "http://example.test/", "platform": "on"}),
        ("events", {"events": "order.paid, no.such", "platform": "on"}),
        ("events", {"own_contract": "hills", "platform": "on"}),
        ("account", {"account": app.customer("zgateway").id}),
        ("account", {"account": app.customer(endpoint_cap=0).id}),
        ("account", {"account": 10**9}),
        ("own_contract", {"account": app.customer().id, "own_contract": "hills"}),
    ]
    for field, fields in cases:
        assert errors(operator.post(f"{ROOT}/endpoint/add/", {"url": receiver.url(), **fields})) == {field}
    assert not Endpoint.objects.exists()


def test_an_edit_writes_only_what_was_edited(app, operator, receiver):
    hook = app.customer().register()
    off = hook.patch(enabled=False)
    fields = {"url": receiver.url("/new"), "events": "Order.Paid\r\norder.sent"}
    operator.post(f"{ROOT}/endpoint/{hook.id}/change/", fields)
    assert hook.get() == off | {"updated_at": ANY, "url": receiver.url("/new"), "events": ["order.paid", "order.sent"]}


def test_the_catalogue_is_edited(operator):
    for name in ("ORDER.PAID", "webhook.test", "two words"):
        assert errors(operator.post(f"{ROOT}/eventtype/add/", {"name": name})) == {"name"}
    operator.post(f"{ROOT}/eventtype/add/", {"name": " order．lost "})
    operator.post(f"{ROOT}/eventtype/{EventType.objects.get(name='order.lost').pk}/change/", {"description": "Gone."})
    assert EventType.objects.get(name="order.lost").description == "Gone."


def test_a_malformed_row_is_fixed(app, operator, receiver, engine):
    customer = app.customer()
    customer.register()
    app.insert(customer, type="order.piad")
    engine.run()
    assert "The outbox has 1 malformed row" in operator.get("/admin/").text
    row = OutboxRow.objects.get().pk
    form_on(operator.get(f"{ROOT}/outboxrow/{row}/change/")).send(operator, type="order.paid")
    engine.run()
    assert [request.json["data"] for request in receiver.requests] == [{"order_id": 7}]


def test_deleting_an_account_leaves_its_history_readable(app, admin_client):
    customer = app.customer()
    customer.register()
    app.publish(customer)
    agree(admin_client, admin_client.get(f"{ROOT}/account/{customer.id}/delete/"))
    housekeeping.every_minute()
    assert (Endpoint.objects.count(), Delivery.objects.get().state) == (0, "cancelled")
    assert admin_client.get(f"/admin/delivery/delivery/{Delivery.objects.get().pk}/change/").status_code == 200
    for page in ("", f"{PublishedEvent.objects.get().pk}/change/"):
        assert f"Deleted account {customer.id}" in admin_client.get(f"{ROOT}/publishedevent/{page}").text


def test_a_failure_is_a_dead_letter_in_the_shared_pages(app, admin_client, receiver, engine):
    customer = app.customer(name="Yamada")
    app.platform_endpoint("/")
    receiver.default = 410
    event = app.publish(customer)
    engine.run()
    page = admin_client.get(f"/admin/delivery/delivery/{Delivery.objects.get().pk}/change/").text
    assert all(text in page for text in (event, "410", "order_id"))
    assert "Yamada" in admin_client.get(f"{ROOT}/publishedevent/{PublishedEvent.objects.get().pk}/change/").text


@pytest.mark.parametrize("account", ["abc", "1.5", "\x00", str(2**70)])
@pytest.mark.parametrize("model", ["endpoint", "apikey"])
def test_an_account_that_is_no_id_is_an_error_in_the_form(operator, model, account):
    assert operator.get(f"{ROOT}/{model}/add/", {"account": account}).status_code == 200
    assert "account" in errors(operator.post(f"{ROOT}/{model}/add/", {"account": account}))


def test_an_outbox_row_that_waits_gives_its_deadline_with_the_zone(app, operator, engine):
    OutboxRow.objects.create(account_reference="nobody", type="order.paid", data="{}")
    engine.take_in()
    assert re.search(r"Waiting until [\d: -]+ JST for its account", operator.get("/admin/endpoints/outboxrow/").text)
