"""What one customer can see, send and use up, and features that meet."""

import json
import threading
import time
from contextlib import suppress

import pytest
from django.core.management import call_command
from django.db import connection

from relay.endpoints import checks, housekeeping
from relay.endpoints.accounts import registry
from relay.endpoints.errors import Invalid, TooManyCalls
from relay.endpoints.models import Account, Endpoint, FanOutPart, PublishedEvent
from relay.endpoints.services import endpoints, erasure, limits, reading_turns
from tests.endpoints.app import together
from tests.endpoints.platform_api.calls import ApiCaller, Platform
from tests.endpoints.portal.visiting import Visitor, grant

CHAT = {"channel_id": "c", "message": {"id": 1, "sender_id": "robot"}}


def api_of(customer):
    """Returns the customer as a caller of the platform API, and its application's path."""
    return ApiCaller(customer.key), f"/app/{customer.account.application_id}"


def test_a_customer_reads_an_event_only_as_its_contract_sends_it(app):
    gateway, chat = app.customer("zgateway"), app.customer("tonetify")
    hook = gateway.register()
    event = app.publish(gateway, "message.delivered", {"message_id": "m-1", "cost": "internal"})
    api, path = api_of(gateway)
    for route in ("msg", f"msg/{event}", f"endpoint/ep_{hook.id}/msg"):
        text = api.call("GET", f"{path}/{route}").text
        assert ("m-1" in text, "internal" in text) == (True, False)
    assert Platform(app.receiver).get(f"{path}/msg/{event}")["payload"]["cost"] == "internal"
    app.publish(chat, "message.created", CHAT)
    app.publish(chat, "message.created", CHAT, members=[{"user_id": "robot", "kind": "agent"}])
    api, path = api_of(chat)
    assert api.ids(f"{path}/msg", "payload") == [{}, CHAT]


def test_a_customer_cannot_filter_on_what_its_contract_leaves_out(app):
    gateway = app.customer("zgateway")
    hook = gateway.register(filter={"to": "+81"})
    probe = {"filter": {"cost.amount": {"min": 5}}}
    assert "tracking_id" in gateway.expect(400, "PATCH", hook.path, probe)["error"]["message"]
    gateway.another_key().expect(400, "POST", "/v1/webhooks", {"url": app.receiver.url(), **probe})
    Endpoint.objects.update(filter_json='{"cost.amount":{"min":5}}')
    assert hook.patch(**probe)["filter"] == probe["filter"]


def test_a_secret_that_is_shown_once_is_not_given_to_the_customer_again(app):
    customer = app.customer("hills")
    hook = customer.register(events=["release.live"])
    api, path = api_of(customer)
    api.expect(403, "GET", f"{path}/endpoint/ep_{hook.id}/secret")
    assert hook.secret not in Visitor(customer.account).get(f"endpoints/{hook.id}/secret").text
    assert Platform(app.receiver).get(f"{path}/endpoint/ep_{hook.id}/secret")["key"] == hook.secret


def test_a_customers_resend_obeys_subscriptions_and_the_rule_against_loops(app, engine, receiver):
    customer = app.customer("tonetify")
    looping = app.publish(customer, "message.created", CHAT, members=[{"user_id": "robot", "kind": "agent"}])
    unsubscribed, wanted = (
        app.publish(customer, "message.deleted", CHAT),
        app.publish(customer, "message.created", CHAT),
    )
    hook, (api, path) = customer.register(), api_of(customer)
    for event, status in ((looping, 409), (unsubscribed, 409), (wanted, 202)):
        api.expect(status, "POST", f"{path}/msg/{event}/endpoint/ep_{hook.id}/resend")
    engine.run()
    assert len(receiver.requests) == 1


@pytest.fixture
def fanning_out(app, customer, monkeypatch):
    """An event whose deliveries a worker has yet to create, and one of its endpoints."""
    monkeypatch.setattr("relay.endpoints.publishing.batch.STEP_WEIGHT", 0)
    hook, event = customer.register(), app.publish(customer)
    assert FanOutPart.objects.exists()
    return event, hook


def test_a_resend_during_a_fan_out_gives_no_second_delivery(app, customer, fanning_out, engine):
    (event, hook), path = fanning_out, api_of(customer)[1]
    Platform(app.receiver).expect(409, "POST", f"{path}/msg/{event}/endpoint/ep_{hook.id}/resend")
    engine.run()
    assert hook.statuses() == ["succeeded"]


def test_erasure_during_a_fan_out_sends_and_leaves_nothing(customer, fanning_out, engine, receiver):
    erasure.delete_account(customer.account)
    engine.run()
    while housekeeping.erase_some():
        pass
    assert (receiver.requests, FanOutPart.objects.count(), PublishedEvent.objects.count()) == ([], 0, 0)


def test_an_ordered_endpoint_gets_a_recovery_in_order_and_at_its_rate(app, customer, engine, receiver, clock):
    hook, since = customer.register(ordered=True, throttle_rate=1, enabled=False), clock().isoformat()
    for number in range(3):
        app.publish(customer, data={"n": number})
    hook.patch(enabled=True)
    assert hook.post("recover", {"since": since})["deliveries"] == 3
    engine.run()
    assert len(receiver.requests) < 3
    for _ in range(3):
        clock.advance(seconds=1.1)
        engine.run()
    assert [request.json["data"]["n"] for request in receiver.requests] == [0, 1, 2]
    assert [delivery["attempts"] for delivery in hook.deliveries()] == [1, 1, 1]


def test_a_resend_at_an_ordered_endpoint_goes_ahead_of_later_events(app, customer, engine, receiver):
    hook = customer.register(ordered=True)
    app.publish(customer, data={"n": 0})
    engine.run()
    app.publish(customer, data={"n": 1})
    hook.post(f"deliveries/{hook.deliveries()[-1]['id']}/retry")
    engine.run()
    assert [request.json["data"]["n"] for request in receiver.requests] == [0, 0, 1]


def test_sending_an_endpoint_back_unchanged_keeps_its_failures(app, customer, receiver):
    hook, (api, path) = customer.register(), api_of(customer)
    Endpoint.objects.update(failure_count=7)
    api.expect(200, "PUT", f"{path}/endpoint/ep_{hook.id}", {"url": receiver.url()})
    api.expect(200, "PATCH", f"{path}/endpoint/ep_{hook.id}", {"disabled": False})
    assert hook.patch(**hook.get())["failure_count"] == 7
    assert hook.patch(enabled=True)["failure_count"] == 0


def test_every_way_in_reads_a_reference_alike(app, receiver, engine, capsys):
    platform = Platform(receiver)
    call_command("relay_account", "Shop", "--reference=\ufeffshop\u200b ")
    assert json.loads(capsys.readouterr().out)["reference"] == "shop"
    platform.expect(409, "POST", "/app", {"name": "Twin", "uid": "sh\u200dop"})
    platform.endpoint(app="shop\u200e")
    platform.message("\u2060shop")
    app.expect(202, "POST", "/v1/events", {"account": "shop\u00a0\u200b", "type": "order.paid", "data": {}})
    app.insert(app.customer(), account_id=None, account_reference="\u200bshop")
    engine.run()
    assert len(receiver.requests) == 3
    for reference in ("a/b", "..", "a?b", "app_7"):
        with pytest.raises(Invalid):
            registry.create({"name": "A", "reference": reference})


def test_the_check_names_accounts_whose_reference_is_their_id(app):
    at_risk, _other = app.customer(), app.customer()
    Account.objects.filter(pk=at_risk.id).update(reference=str(at_risk.id))
    (finding,) = checks._check_references()
    assert f"account {at_risk.id} is its id" in finding.text


def test_an_accounts_id_is_not_given_again_after_its_row_is_lost(app):
    lost = app.customer().id
    Account.objects.all().delete()
    if connection.vendor == "mysql":
        connection.cursor().execute("ALTER TABLE relay_account AUTO_INCREMENT = 1")
    assert lost < app.customer().id < 2**53


def test_an_accounts_keys_and_links_share_one_limit_on_calls(app, customer, settings, clock):
    settings.RELAY_ACCOUNT_CALLS_PER_MINUTE = 3
    visitor, link, path = Visitor(customer.account), ApiCaller(grant(customer.account)), api_of(customer)[1]
    calls = [lambda: customer.call("GET", "/v1/webhooks"), lambda: link.call("GET", path), visitor.get]
    assert [call().status_code for call in calls] == [200] * 3
    for call in calls:
        assert (call().status_code, 0 < int(call()["Retry-After"]) <= 60) == (429, True)
    app.customer().get("/v1/webhooks")
    Platform(app.receiver).get(path)
    clock.advance(seconds=60)
    assert [call().status_code for call in calls] == [200] * 3


@pytest.mark.mysql
def test_calls_that_race_take_exactly_the_limit(customer, settings):
    settings.RELAY_ACCOUNT_CALLS_PER_MINUTE = 5
    statuses = together(8, lambda _: customer.call("GET", "/v1/webhooks").status_code)
    assert sorted(statuses) == [200] * 5 + [429] * 3


@pytest.mark.mysql
def test_an_accounts_reads_take_turns(customer, monkeypatch):
    path, steps, shown = customer.register().path, [], endpoints.shown

    def show_slowly(*arguments):
        steps.append("in")
        time.sleep(0.05)
        steps.append("out")
        return shown(*arguments)

    monkeypatch.setattr(endpoints, "shown", show_slowly)
    assert together(4, lambda _: customer.call("GET", path).status_code) == [200] * 4
    assert steps == ["in", "out"] * 4


@pytest.mark.mysql
def test_an_account_that_goes_on_asking_for_long_pages_holds_few_threads(app, customer, monkeypatch):
    path, other, shown, all_came = customer.register().path, app.customer(), endpoints.shown, threading.Event()
    monkeypatch.setattr(reading_turns.Turns, "_pause", lambda turns: 0.01)
    monkeypatch.setattr(endpoints, "shown", lambda *arguments: (all_came.wait(20), shown(*arguments))[1])
    refused = []

    def read(_):
        if (response := customer.call("GET", path)).status_code == 429:
            refused.append((response["Retry-After"], other.call("GET", "/v1/webhooks").status_code))
        if len(refused) == 3:
            all_came.set()
        return response.status_code

    assert sorted(together(6, read)) == [200] * 3 + [429] * 3
    assert refused == [("1", 200)] * 3


def test_long_pages_that_were_asked_for_together_do_not_each_wait_out_a_pause(monkeypatch):
    spent, turns, all_came = [], reading_turns.Turns(), threading.Barrier(30)
    monkeypatch.setattr(reading_turns, "monotonic", lambda: sum(spent))
    monkeypatch.setattr(reading_turns, "sleep", spent.append)

    def read(_):
        all_came.wait()
        with suppress(TooManyCalls), turns.take():
            time.sleep(0.1)
            spent.append(0.25)

    together(30, read)
    assert sum(spent) < 8


def test_an_account_is_still_slowed_while_the_page_that_paused_is_read(monkeypatch):
    spent, turns = [], reading_turns.Turns()
    monkeypatch.setattr(reading_turns, "monotonic", lambda: sum(spent))
    monkeypatch.setattr(reading_turns, "sleep", spent.append)
    monkeypatch.setattr(reading_turns, "_MOST_WHILE_SLOWED", 1)
    monkeypatch.setattr(turns, "_reading", threading.RLock())
    for _ in range(10):
        with turns.take():
            spent.append(0.25)
    with turns.take():
        spent.append(0.1)
        with pytest.raises(TooManyCalls), turns.take():
            pass


@pytest.mark.parametrize(("seconds", "share"), [(0.005, 1), (0.2, 0.14)])
def test_long_pages_get_an_eighth_of_the_time_and_quick_ones_all_of_it(monkeypatch, seconds, share):
    spent, turns = [], reading_turns.Turns()
    monkeypatch.setattr(reading_turns, "monotonic", lambda: sum(spent))
    monkeypatch.setattr(reading_turns, "sleep", spent.append)
    for _ in range(100):
        with turns.take():
            spent.append(seconds)
    assert 100 * seconds / sum(spent) == pytest.approx(share, abs=0.01)


def test_tests_examples_resends_and_recoveries_share_a_limit(customer, monkeypatch, clock):
    monkeypatch.setattr(limits, "SENDS_A_MINUTE", 4)
    hook, (api, path) = customer.register(), api_of(customer)
    delivery = hook.post("test")["delivery"]["id"]
    hook.post(f"deliveries/{delivery}/retry")
    hook.post("recover", {"since": clock().isoformat()})
    api.expect(200, "POST", f"{path}/endpoint/ep_{hook.id}/send-example", {"eventType": "svix.ping"})
    assert hook.post("test", expect=429)["error"]["code"] == "too_many_requests"
    assert len(hook.deliveries()) == 2


def test_a_customers_counts_stop_at_a_limit_and_say_so(app, customer, engine, monkeypatch):
    monkeypatch.setattr(limits, "MAX_COUNT", 2)
    hook, (api, path) = customer.register(), api_of(customer)
    app.insert(customer, 3)
    engine.run()
    counts = [each.get(f"{path}/endpoint/ep_{hook.id}/stats") for each in (api, Platform(app.receiver))]
    assert [(each["success"], each["partial"]) for each in counts] == [(2, True), (3, False)]
