"""What a hurried operator does by mistake, and what a user tries beyond their permissions."""

import re
from datetime import UTC, datetime

import pytest
from django.contrib.admin.models import LogEntry
from django.test import Client

from relay.delivery.models import Delivery
from relay.delivery.queue import controls
from relay.endpoints.models import Account, ApiKey, Endpoint, EventType, OutboxRow
from relay.endpoints.subscriptions import signing_secrets
from relay.transport import mask
from tests.console.browsing import (
    DELIVERIES,
    Page,
    address_of,
    agree,
    form_on,
    found,
    listed,
    log_in,
    shown_secret,
    words,
)
from tests.endpoints.app import together

ROOT = "/admin/endpoints"


@pytest.fixture
def operator(app):
    return log_in("Operator", "view_body")


@pytest.fixture(params=["endpoint", "apikey"])
def adding(request, receiver):
    """A model, its list, and enough to add a row for an account or for the platform."""
    if request.param == "endpoint":
        return Endpoint, f"{ROOT}/endpoint/", {"url": receiver.url()}, {"url": receiver.url()}
    return ApiKey, f"{ROOT}/apikey/", {"scopes": "webhooks:read"}, {"scopes": "events:write"}


def errors(response):
    return set(response.context["adminform"].form.errors)


def history():
    return " ".join(LogEntry.objects.values_list("change_message", flat=True))


def test_add_on_an_accounts_list_keeps_the_account(app, operator, adding):
    (model, address, fields, _), customer = adding, app.customer()
    add = next(link for link in Page(operator.get(address, {"account": customer.id})).links if "/add/" in link)
    form_on(operator.get(add)).send(operator, **fields)
    assert model.objects.latest("pk").account_id == customer.id
    assert LogEntry.objects.count() == 1


def test_the_platform_is_an_explicit_choice_with_its_own_question(app, operator, adding):
    model, address, _, fields = adding
    before, form = model.objects.count(), form_on(operator.get(f"{address}add/?platform=on"))
    assert errors(form.send(operator, **fields)) == {"account"}
    question = form.send(operator, **fields, platform="on")
    assert "every account" in words(question)
    assert model.objects.count() == before
    agree(operator, question)
    assert (model.objects.count(), model.objects.latest("pk").account) == (before + 1, None)


def test_an_add_that_is_sent_many_times_at_once_adds_one_and_shows_its_secret(app, operator, adding):
    model, address, fields, _ = adding
    form = form_on(operator.get(f"{address}add/?account={app.customer().id}"))
    before = model.objects.count()

    def send(_number):
        tab = Client()
        tab.cookies.update(operator.cookies)
        return shown_secret(form.send(tab, **fields))

    assert len(set(together(3, send))) == 1
    assert model.objects.count() == before + 1


def test_a_roll_that_is_sent_twice_or_reloaded_shows_the_current_secret(app, operator):
    hook = app.customer().register()
    form = form_on(operator.get(f"{ROOT}/endpoint/{hook.id}/do/roll-secret/"))
    first = form.send(operator)
    pages = (first, form.send(operator), operator.get(address_of(first)))
    assert {shown_secret(page) for page in pages} == {signing_secrets.reveal(Endpoint.objects.get())} != {hook.secret}
    assert "shown-once" not in log_in("Operator").get(address_of(first), follow=True).text


def test_the_picker_tells_accounts_of_one_name_apart(app, operator):
    first, second = app.customer(reference="tokyo"), app.customer(reference="osaka")
    query = {"app_label": "endpoints", "model_name": "endpoint", "field_name": "account", "term": "acme"}
    labels = [result["text"] for result in operator.get("/admin/autocomplete/", query).json()["results"]]
    assert labels == [f"Acme (id {first.id}, ref tokyo)", f"Acme (id {second.id}, ref osaka)"]
    assert found(operator.get(f"{ROOT}/account/", {"q": labels[1]})) == [second.id]


@pytest.mark.parametrize(("model", "name"), [("endpoint", "url"), ("outboxrow", "data")])
def test_a_viewer_cannot_spell_out_what_is_hidden(app, model, name):
    customer, viewer = app.customer(), log_in("Viewer")
    customer.register("/?token=hush")
    app.insert(customer, data='{"token": "hush"}')
    for parameter in ("q", "o"):
        right, wrong = (viewer.get(f"{ROOT}/{model}/", {parameter: guess}) for guess in ("hush", "miss"))
        assert found(right) == found(wrong)
    for parameter in (f"{name}__contains", name, "account__metadata__contains"):
        assert viewer.get(f"{ROOT}/{model}/", {parameter: "hush"}).status_code in (302, 400)


def test_an_operator_who_may_not_view_bodies_has_no_way_to_them(app, receiver):
    customer, other, operator = app.customer(reference="tokyo"), app.customer(), log_in("Operator")
    hook, reader = customer.register(), customer.another_key("webhooks:write").key_row
    app.insert(customer, refused_at="2026-01-01 00:00:00")
    for model in ("apikey", "endpoint"):
        fields = {"account": customer.id, "url": receiver.url(), "scopes": "webhooks:read"}
        assert operator.post(f"{ROOT}/{model}/add/", fields).status_code == 403
    for row, name, value in [
        (Endpoint.objects.get(pk=hook.id), "url", receiver.url("/mine")),
        (Endpoint.objects.get(pk=hook.id), "filter", '{"card": {"prefix": "4"}}'),
        (reader, "scopes", "webhooks:read"),
        (Account.objects.get(pk=customer.id), "reference", "osaka"),
        (OutboxRow.objects.get(), "account_id", other.id),
    ]:
        before, page = getattr(row, name), operator.get(f"{ROOT}/{row._meta.model_name}/{row.pk}/change/")
        assert "needs “Can view body”" in words(page)
        assert form_on(page).send(operator, follow=False, **{name: value}).status_code == 302
        row.refresh_from_db()
        assert getattr(row, name) == before


def test_the_group_support_has_no_way_to_bodies(app):
    customer, support = app.customer(), log_in("Support")
    hook = customer.register()
    app.insert(customer, refused_at="2026-01-01 00:00:00")
    forms = ["apikey/add", "endpoint/add", f"endpoint/{hook.id}/change", f"apikey/{customer.key_row.pk}/change"]
    forms += [f"outboxrow/{OutboxRow.objects.get().pk}/change", f"account/{customer.id}/change"]
    assert {support.post(f"{ROOT}/{form}/").status_code for form in forms} == {403}
    support.post("/admin/delivery/pause/pause/", {"destination": f"endpoint:{hook.id}"})
    assert controls.paused()


def test_a_field_that_both_sides_changed_is_not_saved_unseen(app, operator, receiver):
    hook = app.customer().register()
    page = operator.get(f"{ROOT}/endpoint/{hook.id}/change/")
    hook.patch(description="Theirs")
    conflict = form_on(page).send(operator, description="Mine")
    assert "Someone else changed this to “Theirs”" in words(conflict)
    assert hook.get()["description"] == "Theirs"
    form_on(conflict).send(operator, url=receiver.url("/new?token=hush"))
    assert hook.get()["description"] == "Mine"
    assert "Description: “Theirs” → “Mine”" in history()
    assert "hush" not in history()


def test_switching_a_paused_endpoint_off_ends_its_backlog(app, operator):
    hook = app.customer().register()
    controls.pause(f"endpoint:{hook.id}")
    app.publish(hook.customer)
    assert "is paused" in words(operator.get(f"{ROOT}/endpoint/{hook.id}/do/test/"))
    agree(operator, operator.get(f"{ROOT}/endpoint/{hook.id}/do/switch-off/"))
    assert hook.statuses() == ["failed"]


def test_deleting_a_type_names_its_subscribers_even_those_that_came_meanwhile(app, operator):
    customer, entry = app.customer(), EventType.objects.get(name="order.paid")
    hook = customer.register(events=["order.paid"])
    question = operator.get(f"{ROOT}/eventtype/{entry.pk}/delete/")
    assert f"1 endpoint subscribes to order.paid. Its id is {hook.id}" in words(question)
    customer.register(events=["order.*"])
    again = agree(operator, question)
    assert "2 endpoints subscribe to order.paid" in words(again)
    agree(operator, again)
    assert not EventType.objects.filter(pk=entry.pk).exists()


def test_a_key_is_revoked_from_its_own_page_after_a_question(app, operator):
    customer = app.customer()
    links = Page(operator.get(f"{ROOT}/apikey/{customer.key_row.pk}/change/")).links
    question = operator.get(next(link for link in links if "revoke" in link))
    customer.get("/v1/webhooks")
    agree(operator, question)
    customer.expect(401, "GET", "/v1/webhooks")


@pytest.mark.parametrize("model", ["endpoint", "apikey", "publishedevent", "outboxrow"])
def test_an_account_id_that_is_too_large_finds_nothing(operator, model):
    assert "Nothing was found" in words(operator.get(f"{ROOT}/{model}/", {"account": "9" * 20}))


def test_a_name_of_invisible_characters_is_refused(app, operator):
    customer, name = app.customer(), "\u200b\u3164\ufeff"
    for address in (f"account/{customer.id}/change", f"apikey/{customer.key_row.pk}/change", "eventtype/add"):
        assert errors(form_on(operator.get(f"{ROOT}/{address}/")).send(operator, name=name)) == {"name"}, address
    assert Account.objects.get().name == "Acme"


@pytest.mark.parametrize(
    ("field", "text"),
    [
        *((field, "{oops") for field in ("data", "members", "channels")),
        ("members", '{"not": "a list"}'),
        ("channels", f"[{'9' * 5000}]"),
        ("type", "order.piad"),
        ("account_id", "999999"),
    ],
    ids=lambda value: value[:12],
)
def test_what_a_worker_would_refuse_is_not_stored_in_the_outbox(app, field, text):
    app.insert(app.customer(), refused_at="2026-01-01 00:00:00")
    editor, before = log_in("Operator", "view_body"), OutboxRow.objects.values().get()
    form = form_on(editor.get(f"{ROOT}/outboxrow/{before['id']}/change/"))
    assert errors(form.send(editor, **{field: text})) == {field}
    assert OutboxRow.objects.values().get() == before


def test_an_account_and_its_deliveries_link_to_each_other(app, operator):
    mine, other, without_endpoints = app.customer(), app.customer(), app.customer()
    for customer in (mine, other):
        for _ in range(11):
            customer.register()
        app.publish(customer)

    def follow(page, pattern):
        return operator.get(next(link for link in Page(page).links if re.search(pattern, link)))

    def deliveries_of(customer):
        return follow(operator.get(f"{ROOT}/account/{customer.id}/change/"), DELIVERIES)

    own = [endpoint.destination for endpoint in mine.account.endpoints.all()]
    assert set(listed(deliveries_of(mine))) == {it.pk for it in Delivery.objects.filter(destination__in=own)}
    assert "has no destinations" in words(deliveries_of(without_endpoints))
    delivery = follow(deliveries_of(mine), r"delivery/\d+/change")
    for kind in ("endpoint", "publishedevent"):
        account = follow(follow(delivery, rf"/{kind}/\d+/change"), r"/account/\d+/change")
        assert account.context["original"] == mine.account


def test_an_endpoint_is_paused_from_its_own_page(app, operator):
    page = Page(operator.get(f"{ROOT}/endpoint/{app.customer().register().id}/change/"))
    (pause,) = [button for button in page.buttons if "pause" in button["formaction"]]
    assert "It is paused" in words(page.press(pause).send(operator))
    assert controls.paused() == {Endpoint.objects.get().destination}


def test_saving_an_untouched_form_changes_nothing(app, operator):
    customer = app.customer()
    rows = (
        customer.account,
        customer.key_row,
        Endpoint.objects.get(pk=customer.register().id),
        EventType.objects.first(),
    )
    for row in rows:
        page = operator.get(f"{ROOT}/{row._meta.model_name}/{row.pk}/change/")
        assert "null" not in words(page)
        saved = form_on(page).send(operator, follow=False)
        assert saved.status_code == 302, saved.context["adminform"].form.errors
    assert history() == ""


def test_a_platform_endpoint_gets_a_new_url_only_after_a_question(app, operator, receiver):
    endpoint = app.platform_endpoint("/old")
    address = f"{ROOT}/endpoint/{endpoint.pk}/change/"
    assert "Changed: Description" in words(form_on(operator.get(address)).send(operator, description="Ours"))
    question = form_on(operator.get(address)).send(operator, url=receiver.url("/new"))
    assert "Send every account's events to this URL?" in words(question)
    assert Endpoint.objects.get().url == receiver.url("/old")
    agree(operator, question)
    assert Endpoint.objects.get().url == receiver.url("/new")


def test_a_new_reference_is_confirmed_and_recorded(app, operator):
    customer = app.customer(reference="tokyo")
    question = form_on(operator.get(f"{ROOT}/account/{customer.id}/change/")).send(operator, reference="osaka")
    assert "Events and portal links for “osaka” will go to this account" in words(question)
    assert Account.objects.get().reference == "tokyo"
    agree(operator, question)
    assert "“tokyo” → “osaka”." in history()


@pytest.mark.parametrize("is_by_id", [True, False])
def test_an_outbox_row_goes_to_another_account_only_after_it_is_named(app, operator, is_by_id):
    customer, other = app.customer(), app.customer(name="Other", reference="other")
    app.insert(customer, refused_at="2026-01-01 00:00:00")
    owner = {"account_id": other.id} if is_by_id else {"account_id": "", "account_reference": "oth\u200ber"}
    form = form_on(operator.get(f"{ROOT}/outboxrow/{OutboxRow.objects.get().pk}/change/"))
    question = form.send(operator, **owner)
    assert f"Other (id {other.id}, ref other)" in words(question)
    assert OutboxRow.objects.get().account_id == customer.id
    assert "A worker will look at it again" in words(agree(operator, question))
    OutboxRow.objects.filter(account_id=None).update(account_reference="other")
    assert listed(operator.get(f"{ROOT}/outboxrow/", {"account": other.id})) == [OutboxRow.objects.get().pk]
    assert "Nothing was saved" in words(form.send(operator, type="order.sent"))


def test_deleting_counts_the_events_that_wait(app, admin_client):
    hook = app.customer().register()
    for _ in range(2):
        app.publish(hook.customer)
    for row in (f"endpoint/{hook.id}", f"account/{hook.customer.id}"):
        assert "2 deliveries, holding 2 events" in words(admin_client.get(f"{ROOT}/{row}/delete/"))


def test_an_action_on_a_row_that_was_deleted_meanwhile_says_so(app, operator):
    hook = app.customer().register()
    question = operator.get(f"{ROOT}/endpoint/{hook.id}/do/switch-off/")
    Endpoint.objects.all().delete()
    assert "that row no longer exists" in words(agree(operator, question))


def test_switching_off_says_how_much_of_the_backlog_is_left(app, operator, monkeypatch):
    monkeypatch.setattr("relay.endpoints.subscriptions.switches._ENDED_AT_ONCE", 1)
    hook = app.customer().register()
    for _ in range(3):
        app.publish(hook.customer)
    assert "not ended yet: 2" in words(agree(operator, operator.get(f"{ROOT}/endpoint/{hook.id}/do/switch-off/")))


def test_what_the_lists_print_finds_its_row(app, operator):
    customer = app.customer()
    hook, platform = customer.register("/hooks/hush-1234"), app.platform_endpoint("/")
    event = app.publish(customer)
    app.insert(customer, type="order.piad")
    row = OutboxRow.objects.get().pk

    def search(model, text):
        return found(operator.get(f"{ROOT}/{model}/", {"q": text}))

    assert search("endpoint", mask(hook.get()["url"])) == [hook.id]
    assert search("endpoint", hook.get()["url"]) == [hook.id]
    assert search("endpoint", "Platform (all accounts)") == [platform.pk]
    assert len(search("publishedevent", f"Event {event}")) == 1
    assert [search("outboxrow", text) for text in (f"Outbox row {row}", "order.piad", "other")] == [[row], [row], []]


def test_archiving_a_type_names_its_subscribers_and_says_that_events_are_refused(app, operator):
    customer, entry = app.customer(), EventType.objects.get(name="order.paid")
    customer.register(events=["order.paid"])
    question = form_on(operator.get(f"{ROOT}/eventtype/{entry.pk}/change/")).send(operator, archived="on")
    assert all(text in words(question) for text in ("1 endpoint subscribes", "are refused"))
    app.publish(customer)
    agree(operator, question)
    event = {"account_id": customer.id, "type": "order.paid", "data": {}}
    assert "is archived" in app.call("POST", "/v1/events", event).text


def test_a_test_leads_to_the_page_that_shows_its_result(app, operator, receiver, engine):
    hook, receiver.default = app.customer().register(), 404
    page = agree(operator, operator.get(f"{ROOT}/endpoint/{hook.id}/do/test/"))
    engine.run()
    assert "Not found (404)" in words(operator.get(address_of(page)))


def test_fixing_an_outbox_row_keeps_its_exact_time(app, operator):
    app.insert(app.customer(), refused_at="2026-01-01 00:00:00", occurred_at="2026-01-01 00:00:00.123456")
    before = OutboxRow.objects.get()
    form = form_on(operator.get(f"{ROOT}/outboxrow/{before.pk}/change/"))
    assert errors(form.send(operator, occurred_at="0001-01-01 00:00")) == {"occurred_at"}
    form.send(operator, type="order.sent")
    assert OutboxRow.objects.get().occurred_at == before.occurred_at
    assert history() == "Type: “order.paid” → “order.sent”."


def test_an_outbox_rows_page_has_no_button_that_drops_the_edit(app, operator):
    app.insert(app.customer(), refused_at="2026-01-01 00:00:00")
    page = operator.get(f"{ROOT}/outboxrow/{OutboxRow.objects.get().pk}/change/")
    assert Page(page).buttons == []
    form_on(page).send(operator, occurred_at="２０２６年１２月１日 14:05")
    assert OutboxRow.objects.values_list("occurred_at", "refused_at").get() == (
        datetime(2026, 12, 1, 5, 5, tzinfo=UTC),
        None,
    )


@pytest.mark.parametrize("value", ['"\\ud800"', "9" * 5000], ids=["surrogate", "digits"])
def test_odd_json_is_no_server_error(operator, value):
    for model, fields in [
        ("account", {"metadata": f'{{"a": {value}}}'}),
        ("eventtype", {"feature_flags": f"[{value}]"}),
        ("eventtype", {"schemas": f'{{"1": {{"a": {value}}}}}'}),
        ("endpoint", {"filter": f'{{"a": {value}}}', "platform": "on"}),
    ]:
        assert form_on(operator.get(f"{ROOT}/{model}/add/")).send(operator, name="odd", **fields).status_code == 200


def test_a_viewer_cannot_confirm_a_whole_url_by_searching_for_it(app):
    hook = app.customer().register("/hooks/hush-1234")
    assert found(log_in("Viewer").get(f"{ROOT}/endpoint/", {"q": hook.get()["url"]})) == []


def test_an_event_shows_its_ordering_key_and_the_delivery_ahead(app, operator, receiver, engine):
    customer, receiver.default = app.customer(), 500
    customer.register()
    for _ in range(2):
        app.publish(customer, ordering_key="order-7")
        engine.run()
    first, second = Delivery.objects.order_by("pk")
    page = operator.get(f"{ROOT}/publishedevent/{second.reference}/change/")
    assert "Ordering key order-7" in words(page)
    assert f"{DELIVERIES}{first.pk}/change/" in Page(page).links


def test_an_outbox_row_gives_its_reason_in_the_readers_language(app, operator, engine):
    app.insert(app.customer(), data="7")
    engine.run()
    operator.cookies["django_language"] = "ja"
    page = operator.get(f"{ROOT}/outboxrow/{OutboxRow.objects.get().pk}/change/")
    for shown in (page, operator.get(f"{ROOT}/outboxrow/")):
        assert "data: JSON オブジェクトで指定してください" in words(shown)
    assert "JSON ではありません" in words(form_on(page).send(operator, data="{"))
    assert OutboxRow.objects.get().reason == "data: must be a JSON object"
