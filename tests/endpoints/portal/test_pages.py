"""What a customer does in the portal."""

import html
import json
import random
import re

import pytest
from django.db import connection

from relay.delivery.models import Delivery, ReplayJob
from relay.delivery.replays import replay_jobs
from relay.endpoints.formats import exact_json
from relay.endpoints.models import ApiKey, Endpoint, EventType, PublishedEvent
from relay.endpoints.portal import brand
from relay.endpoints.publishing.stored import labels
from relay.endpoints.services import event_types, examples, paging
from relay.endpoints.services.callers import Caller
from relay.endpoints.subscriptions import signing_secrets
from tests.endpoints.platform_api.calls import ApiCaller
from tests.endpoints.portal.visiting import Visitor, listed_deliveries, words

MARKUP = "<img src=x onerror=alert(1)>"


def test_an_endpoint_is_added_once_with_every_setting(visitor, receiver):
    fields = visitor.hidden_fields("endpoints/new") | {
        "url": f" {receiver.url('/in')}\u200e",
        "description": MARKUP,
        "events": ["order.*"],
        "headers": "Authorization: Bearer hidden-value\r\nX-Team: red",
        "filter": '{"total": {"min": 100}}',
        "throttle_rate": "５",
        "ordered": "on",
    }
    first, second = visitor.post("endpoints/new", fields), visitor.post("endpoints/new", fields)
    endpoint = Endpoint.objects.get()
    assert first.redirect_chain == second.redirect_chain
    assert (endpoint.url, endpoint.events, endpoint.throttle_rate) == (receiver.url("/in"), ["order.*"], 5)
    assert (endpoint.ordered, endpoint.filter) == (True, {"total": {"min": 100}})
    assert (MARKUP in words(first), MARKUP in first.text) == (True, False)
    assert "hidden-value" not in visitor.get(f"endpoints/{endpoint.pk}/edit").text


@pytest.mark.parametrize(
    ("field", "value", "problem"),
    [
        ("url", "http://example.test/", "must start with https://"),
        ("url", "https://db.internal.test:{port}/", "public address"),
        ("events", [], "Choose at least one"),
        ("headers", "Host: other", "cannot be replaced"),
        ("filter", "{{", "object"),
        ("throttle_rate", "many", "whole number"),
    ],
)
def test_a_refused_value_says_why_beside_its_field(visitor, receiver, field, value, problem):
    value = value and value.format(port=receiver.port)
    response = visitor.submit("endpoints/new", **{"url": receiver.url(), "events": ["*"], field: value})
    assert problem in re.search(rf'id="id_{field}_error">(.*?)</ul>', response.text)[1]
    assert (response.status_code, Endpoint.objects.count()) == (400, 0)


def test_an_edit_keeps_what_someone_else_changed(customer, visitor, receiver):
    hook = customer.register("/old")
    path = f"endpoints/{hook.id}/edit"
    form = visitor.hidden_fields(path) | {"url": receiver.url("/old"), "events": ["*"], "description": "Mine"}
    hook.patch(url=receiver.url("/new"))
    assert "Your changes were saved" in words(visitor.post(path, form))
    assert (hook.get()["url"], hook.get()["description"]) == (receiver.url("/new"), "Mine")


def test_an_endpoint_that_switched_off_says_why_and_is_recovered(app, customer, visitor, receiver, engine):
    hook = customer.register()
    path = f"endpoints/{hook.id}"
    receiver.default = lambda request: request.reply(410, body=MARKUP.encode())
    for _ in range(2):
        app.publish(customer)
        engine.run()
    assert re.search("Switched off since .* JST.*410.*gone for good", visitor.read(path))
    assert "The endpoint is switched off" in words(visitor.get(f"{path}/recover"), 409)
    detail = visitor.get(f"deliveries/{Delivery.objects.order_by('pk')[0].uuid}")
    assert (MARKUP in words(detail), MARKUP in detail.text) == (True, False)

    receiver.default = 200
    visitor.post(f"{path}/switch-on")
    assert "2 deliveries have failed since" in visitor.read(f"{path}/recover")
    stale = visitor.hidden_fields(f"{path}/recover")
    visitor.post(f"deliveries/{hook.deliveries()[0]['id']}/resend")
    engine.run()
    assert re.search("The number has changed.*1 delivery has failed", words(visitor.post(f"{path}/recover", stale)))
    assert sorted(hook.statuses()) == ["failed", "succeeded"]
    started = visitor.submit(f"{path}/recover")
    assert "Delivered 0 Waiting 1 Failed again 0" in words(started)
    assert 'class="good"' not in started.text
    list(replay_jobs.steps(ReplayJob.objects.get().pk))
    engine.run()
    results = visitor.read(started.request["PATH_INFO"].removeprefix("/portal/"))
    assert "The recovery has ended. Delivered 1 Waiting 0 Failed again 0" in results
    assert hook.statuses() == ["succeeded"] * 2
    assert "Working" in visitor.read()


def test_a_failing_delivery_shows_advice_and_its_next_attempt_in_the_browsers_zone(app, customer, visitor, engine):
    hook, app.receiver.default = customer.register(), 404
    app.publish(customer)
    engine.run()
    assert re.search("Failing.*does not know this path", visitor.read())
    page = visitor.get(f"deliveries/{hook.deliveries()[0]['id']}", **{"X-Time-Zone": "Asia/Ho_Chi_Minh"})
    assert re.search(r"The next attempt is at [\d: -]+ \+07", words(page))


def test_each_count_of_a_failing_endpoint_links_to_exactly_those_deliveries(app, customer, visitor, engine):
    hook, other = customer.register(), customer.register("/other")
    app.receiver.default = 410
    app.publish(customer)
    engine.run()
    for each in (hook, other):
        visitor.post(f"endpoints/{each.id}/switch-on")
    app.receiver.default = 503
    for _ in range(2):
        app.publish(customer)
    engine.run()
    counts = re.findall(
        r'href="/portal/(deliveries\?[^"]+)">([\w ]+): (\d+)<', visitor.get(f"endpoints/{hook.id}").text
    )
    assert [
        (label, int(shown), len(listed_deliveries(visitor.get(html.unescape(address)))))
        for address, label, shown in counts
    ] == [("Waiting", 2, 2), ("Failed and not yet recovered", 1, 1)]


def test_switching_off_and_deleting_count_what_waits(app, customer, visitor, engine):
    hook = customer.register()
    app.publish(customer)
    engine.take_in()
    assert "1 delivery is waiting now" in visitor.read(f"endpoints/{hook.id}/switch-off")
    assert "Switched off in the portal" in words(visitor.submit(f"endpoints/{hook.id}/switch-off"))
    assert "No endpoints yet" in words(visitor.submit(f"endpoints/{hook.id}/delete"))


@pytest.mark.parametrize(("contract", "old"), [("standard", "also signs each request until"), ("hills", "has stopped")])
def test_a_roll_happens_once_and_says_how_long_the_old_secret_lasts(app, contract, old):
    customer = app.customer(contract)
    hook, visitor = customer.register(events=["order.paid"]), Visitor(customer.account)
    path = f"endpoints/{hook.id}/secret"
    assert (hook.secret in visitor.get(path).text) == (contract == "standard")
    form = visitor.hidden_fields(f"{path}/roll")
    pages = [words(visitor.post(f"{path}/roll", form)) for _ in range(2)]
    assert (pages[0] == pages[1], old in pages[0], hook.secret in pages[0]) == (True, True, False)


def test_under_zgateway_each_key_gets_a_report_url_and_is_never_shown_again(app, receiver, engine):
    customer, stranger = app.customer("zgateway"), app.customer("zgateway")
    visitor = Visitor(customer.account)
    fields = {"url": receiver.url(), "events": ["message.delivered"]}
    assert "API keys with no report URL" in visitor.read()
    assert "not one of your active" in words(visitor.submit("endpoints/new", api_key=stranger.key, **fields), 400)
    assert "The report URL was set" in words(visitor.submit("endpoints/new", api_key=f" {customer.key}\n", **fields))
    assert "has an endpoint already" in words(visitor.submit("endpoints/new", api_key=customer.key, **fields), 400)
    endpoint = Endpoint.objects.get(api_key=customer.key_row)
    assert customer.key not in words(visitor.get(f"endpoints/{endpoint.pk}/secret"), 403)
    assert "will be switched off" in visitor.read(f"keys/{customer.key_row.pk}/revoke")


def test_under_zgateway_a_key_that_was_just_issued_need_not_be_pasted(app, receiver):
    visitor = Visitor(app.customer("zgateway").account)
    form_path = re.search(r"endpoints/new\?ticket=\w+", visitor.submit("keys", name="Production").text)[0]
    filled_in = re.search(r'name="api_key" value="(\w+)"', visitor.get(form_path).text)[1]
    fields = {"api_key": filled_in, "url": receiver.url(), "events": ["message.delivered"]}
    assert "The report URL was set" in words(visitor.post("endpoints/new", visitor.hidden_fields(form_path) | fields))
    assert Endpoint.objects.get().api_key.name == "Production"


@pytest.mark.parametrize("contract", ["standard", "svix", "hills", "tonetify", "zgateway"])
def test_a_delivery_is_found_by_the_id_that_its_receiver_saw(app, contract, receiver, engine):
    customer = app.customer(contract)
    hook, visitor = (
        customer.register(events=["message.delivered" if contract == "zgateway" else "order.paid"]),
        Visitor(customer.account),
    )
    hook.post("test")
    engine.run()
    (request,) = receiver.requests
    (seen,) = [value for name, value in request.headers.items() if name.lower().endswith(("-id", "-delivery"))]
    assert hook.deliveries()[0]["id"] in visitor.read(f"deliveries?id={seen}")


@pytest.mark.parametrize(("status", "advice"), [(405, "does not accept POST"), (418, "Only a status from 200")])
def test_the_advice_fits_the_status(app, customer, visitor, receiver, engine, status, advice):
    hook, receiver.default = customer.register(), status
    app.publish(customer)
    engine.run()
    for path in ("", f"endpoints/{hook.id}", f"deliveries/{hook.deliveries()[0]['id']}"):
        assert re.search(f"Refused by your server · HTTP {status}.*{advice}", visitor.read(path))


def test_a_key_is_issued_once_survives_a_reload_and_is_revoked(customer, visitor, clock):
    form = visitor.hidden_fields("keys") | {"name": "CI"}
    first, second = visitor.post("keys", form), visitor.post("keys", form)
    (text,) = set(re.findall(r"rak_\w{40}", first.text + second.text))
    key = ApiKey.objects.get(name="CI")
    assert key.scopes == ["webhooks:read"]
    ApiCaller(text).get("/event-type")
    clock.advance(minutes=11)
    assert "can no longer be shown" in words(visitor.get(first.request["PATH_INFO"].removeprefix("/portal/")), 404)
    visitor.submit(f"keys/{key.pk}/revoke")
    ApiCaller(text).expect(401, "GET", "/event-type")


@pytest.mark.parametrize("contract", ["standard", "svix", "hills", "tonetify", "zgateway"])
def test_an_example_of_every_offered_type_arrives(app, contract, receiver, engine):
    customer = app.customer(contract, brand="Acme")
    hook, visitor = customer.register(events=["order.paid"] if contract == "hills" else None), Visitor(customer.account)
    offered = re.findall(r"<option[^>]*>([^<]+)", visitor.get(f"endpoints/{hook.id}").text)
    for name in offered:
        assert "goes when its turn comes" in words(visitor.post(f"endpoints/{hook.id}/example", {"type": name}))
    engine.run()
    assert len(receiver.requests) == len(offered) > 2
    sent = {name.lower() for name in receiver.requests[0].headers}
    for name in sent & {"webhook-id", "acme-id", "x-acme-delivery"}:
        found = visitor.get(f"deliveries?id={receiver.requests[0].headers[name]}")
        assert "Payload" in words(found)
    for code in ("python", "node", "php"):
        used = set(re.findall(r"[\"']([a-z-]+-(?:signature|id|timestamp))[\"']", visitor.read(f"guide?code={code}")))
        assert used
        assert used <= sent


@pytest.mark.parametrize(
    ("schema", "data"),
    [
        ({"examples": [{"a": 2}], "properties": {"b": {}}}, {"a": 2}),
        (
            {"properties": {"ids": {"items": {"type": ["integer", "null"]}}, "state": {"enum": ["paid"]}, "odd": 7}},
            {"ids": [1], "state": "paid", "odd": None},
        ),
        ({"type": "string"}, {"example": True}),
    ],
)
def test_a_type_without_an_example_gets_one_from_its_schema(site, schema, data):
    assert examples.data_for(EventType(schemas=json.dumps({"9": {}, "10": schema}))) == data


def test_the_catalogue_shows_schemas_and_examples(customer, visitor):
    schema = {"type": "object", "examples": [{"note": MARKUP}]}
    event_types.change(Caller.of_command(), "order.paid", {"schemas": {"1": schema}})
    page = visitor.get("event-types/order.paid")
    assert re.search('Example.*"note": "<img.*version 1.*"type": "object"', words(page))
    assert MARKUP not in page.text


def test_sends_past_the_limit_get_a_429_that_says_when_to_try_again(customer, visitor, clock, monkeypatch):
    monkeypatch.setattr("relay.endpoints.services.limits.SENDS_A_MINUTE", 2)
    hook = customer.register()
    example = f"endpoints/{hook.id}/example", {"type": "webhook.test"}
    visitor.post(*example)
    visitor.post(f"deliveries/{Delivery.objects.get().uuid}/resend")
    refused = Visitor(customer.account).post(*example)
    assert f"Try again in {refused['Retry-After']} s" in words(refused, 429)
    path = f"/app/{customer.account.application_id}/endpoint/ep_{hook.id}/send-example"
    by_api = ApiCaller(visitor.token).call("POST", path, {"eventType": "order.paid"})
    assert (by_api.status_code, "Retry-After" in by_api, Delivery.objects.count()) == (429, True, 1)
    clock.advance(seconds=int(refused["Retry-After"]))
    assert visitor.post(*example).status_code == 200


def test_deliveries_are_paged_filtered_and_found_by_id(app, customer, visitor, receiver, engine, monkeypatch):
    good, bad = customer.register("/good"), customer.register("/bad")
    receiver.answers["/bad"] = 500
    event = app.publish(customer, "order.sent")
    app.insert(customer, 15)
    engine.run()
    first = visitor.get("deliveries")
    older = visitor.get("deliveries" + re.search(r'rel="next" href="[^?]*([^"]*)', first.text)[1])
    newest_first = Delivery.objects.order_by("-pk").values_list("uuid", flat=True)
    assert listed_deliveries(first) + listed_deliveries(older) == list(newest_first)
    for query, count in [("status=succeeded", 16), ("status=pending&type=ORDER.SENT", 1), ("status=failed", 16)]:
        assert len(listed_deliveries(visitor.get(f"deliveries?{query}"))) == count
    assert len(listed_deliveries(visitor.get("deliveries?type=「order．sent」"))) == 2
    assert set(listed_deliveries(visitor.get(f"deliveries?endpoint={bad.id}"))) == {it["id"] for it in bad.deliveries()}
    assert len(listed_deliveries(visitor.get(f"deliveries?id={event}"))) == 2
    PublishedEvent.objects.filter(uuid=event).update(uid_digest=labels.uid_digest(customer.id, "order-7"))
    assert len(listed_deliveries(visitor.get("deliveries?id=+order-7"))) == 2
    one = good.deliveries()[0]["id"]
    assert visitor.get(f"deliveries?id=+{one.upper()}+").request["PATH_INFO"].endswith(one)
    monkeypatch.setattr(paging, "window", lambda ranges: 5)
    assert "Older deliveries may match too" in visitor.read("deliveries?status=succeeded&type=order.none")


@pytest.mark.parametrize(
    "query",
    ["id=%00", "type=%F0%9F%8E%89", "before=9_x", "status=failed&before=99999999999999999_1", f"endpoint={'9' * 30}"],
)
def test_odd_filters_are_no_error(customer, visitor, query):
    customer.register()
    assert "No delivery matches" in visitor.read(f"deliveries?{query}")


@pytest.mark.mysql
def test_no_page_reads_more_rows_as_history_grows(app, customer, visitor, engine, monkeypatch):
    def rows_read():
        with connection.cursor() as cursor:
            cursor.execute("SHOW SESSION STATUS LIKE 'Handler_read%%'")
            return sum(int(count) for _, count in cursor.fetchall())

    def costs(total):
        sample = Delivery.objects.values().first()
        rows = [sample | {"id": None, "uuid": str(n), "reference": n} for n in range(Delivery.objects.count(), total)]
        Delivery.objects.bulk_create(Delivery(**row) for row in rows)
        found = {}
        for path in paths:
            before = rows_read()
            visitor.read(path)
            found[path] = rows_read() - before
        return found

    monkeypatch.setattr(paging, "SEARCH_LIMIT", 100)
    hook = customer.register()
    app.publish(customer)
    engine.run()
    filters = ("", "status=failed", "status=succeeded", "status=pending", "type=order.sent")
    filters += ("type=order.sent&status=succeeded",)
    paths = ["", f"endpoints/{hook.id}", f"endpoints/{hook.id}/recover", *(f"deliveries?{it}" for it in filters)]
    small, large = costs(500), costs(5000)
    assert {path: cost for path, cost in large.items() if cost > 2 * small[path]} == {}


def test_indenting_changes_only_white_space():
    text = '{"a":1.10,"b":[12345678901234567890,{},[]],"c":"x,\\"{ y\\\\","d":{"e":null}}'
    assert "1.10" in exact_json.indented(text)
    assert exact_json.indented(text).replace("1.10", "1.1") == json.dumps(json.loads(text), indent=2)


def test_text_is_readable_in_any_brand_colour():
    for color in ["#ffffff", "#000000", *(f"#{random.Random(seed).getrandbits(24):06x}" for seed in range(200))]:
        fill, on_fill, on_light, on_dark = map(brand.parse, re.findall("#[0-9a-f]{6}", brand.stylesheet(color)))
        pairs = [(fill, on_fill), (on_light, brand.parse("#f2f4f7")), (on_dark, brand.parse("#22262e"))]
        assert min(brand.contrast(*pair) for pair in pairs) >= 4.5


def test_a_secret_that_is_shown_once_can_be_copied_after_adding_and_rolling(app, receiver, clock):
    visitor = Visitor(app.customer("hills").account)
    added = visitor.submit("endpoints/new", url=receiver.url(), events=["release.live"])
    assert signing_secrets.reveal(Endpoint.objects.get()) in words(added)
    rolled = visitor.submit(f"endpoints/{Endpoint.objects.get().pk}/secret/roll")
    assert signing_secrets.reveal(Endpoint.objects.get()) in words(rolled)
    clock.advance(minutes=11)
    assert "shown only once" in words(visitor.get(rolled.redirect_chain[0][0].removeprefix("/portal/")), 403)


def test_pages_count_towards_the_accounts_limit(visitor, settings):
    settings.RELAY_ACCOUNT_CALLS_PER_MINUTE = 2
    assert [visitor.get().status_code for _ in range(3)] == [200, 200, 429]


def test_a_preview_does_not_hide_that_someone_else_changed_a_field(customer, visitor):
    hook = customer.register()
    path, typed = f"endpoints/{hook.id}/edit", {"url": hook.get()["url"], "events": "*", "description": "Mine"}
    opened = visitor.hidden_fields(path)
    hook.patch(description="Theirs")
    previewed = visitor.post(path, opened | typed | {"preview": "1"})
    shown = re.search(r'name="shown_values" value="([^"]*)"', previewed.text)[1]
    assert "Someone else changed this" in words(visitor.post(path, typed | {"shown_values": shown}), 400)
