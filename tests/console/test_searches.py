"""What the pages print finds its deliveries, and a delivery's page shows its order and what was sent."""

import uuid
from datetime import timedelta

import pytest

from relay import publish
from relay.delivery.models import Attempt, Delivery, Queued
from relay.delivery.records import throttles
from relay.transport import mask
from tests.console.browsing import DELIVERIES, REPLAYS, Page, agree, found, listed, log_in, words
from tests.endpoints.platform_api.calls import Platform
from tests.operations.history import add_deliveries, add_worker


@pytest.mark.parametrize("event_id", ["order-7", "12", uuid.UUID(int=7).hex, "gid://shop/Order/7"])
def test_an_apps_own_event_id_is_found(app, operator, event_id):
    customer = app.customer()
    customer.register()
    app.publish(customer)
    Platform(app.receiver).message(f"app_{customer.id}", eventId=event_id)
    delivery = Delivery.objects.latest("pk")
    assert listed(operator.get(DELIVERIES, {"q": f" {event_id} "})) == [delivery.pk]
    assert found(operator.get("/admin/endpoints/publishedevent/", {"q": event_id})) == [delivery.reference]


def test_a_customers_name_and_a_url_are_found(app, operator, host):
    mine, other = app.customer(name="山田 Shoten"), app.customer(name="Other")
    url = mine.register("/hooks/a-token-1234").get()["url"]
    other.register("/")
    for customer in (other, mine):
        app.publish(customer)
    for text in ("山田　shoten", url, mask(url)):
        assert listed(operator.get(DELIVERIES, {"q": text})) == [Delivery.objects.latest("pk").pk], text
    assert listed(operator.get(DELIVERIES, {"q": "a-token"})) == []
    host.add_bot(12, line="https://hooks.example/line")
    ids = add_deliveries(destination="line:12")
    assert listed(operator.get(DELIVERIES, {"q": "https://hooks.example/line"})) == ids


def test_a_cut_list_says_how_many_more_there_are(operator):
    add_deliveries(53, cause="dns")
    for query in ({}, {"state": "failed", "source": "callback_event"}):
        assert "3 more" in words(operator.get(DELIVERIES, query))


def test_a_delivery_shows_its_key_and_the_one_that_it_waits_for(app, operator, receiver, engine):
    receiver.default = 500
    customer = app.customer()
    customer.register()
    for key in ("<order 7>", "<order 7>", "other"):
        publish(customer.id, "order.paid", {}, ordering_key=key)
    engine.run()
    first, second, _ = Delivery.objects.order_by("pk").values_list("pk", flat=True)
    same_key, page = (
        operator.get(DELIVERIES, {"ordering_key": "<order 7>"}),
        operator.get(f"{DELIVERIES}{second}/change/"),
    )
    assert listed(same_key) == [second, first]
    assert Page(same_key).links.count(f"{DELIVERIES}{first}/change/") == 2
    assert f"{DELIVERIES}{first}/change/" in Page(page).links
    assert all(text in words(each) for each in (same_key, page) for text in ("Ordering key <order 7>", "an earlier"))
    assert "must go first: 1" in words(operator.post(f"{DELIVERIES}hasten/", {"only": second}, follow=True))


def test_a_replay_counts_what_was_overtaken(app, operator, receiver, engine):
    customer = app.customer()
    hook = customer.register()
    hook.patch(enabled=False)
    for key in ("a", "b"):
        publish(customer.id, "order.paid", {}, ordering_key=key)
    engine.run()
    hook.patch(enabled=True)
    publish(customer.id, "order.paid", {}, ordering_key="a")
    engine.run()
    failed = list(Delivery.objects.filter(state="failed").values_list("pk", flat=True))
    for question in (operator.get(f"{REPLAYS}new/?since=1d"), operator.post(f"{DELIVERIES}replay/", {"ids": failed})):
        assert "Overtaken: 1." in words(question)


def test_each_attempt_gives_the_bytes_that_it_sent(operator, host, receiver, engine, clock):
    host.add_bot(1, lme=receiver.url())
    host.add_tags(1, [5, 6])
    engine.run()
    old = Delivery.objects.get().pk
    host.add_tags(1, [5], action=2)
    engine.run()
    clock.advance(seconds=5)
    agree(operator, operator.post(f"{DELIVERIES}replay/", {"only": old}))
    engine.run()
    first, _, again = (request.body for request in receiver.requests)
    reader = log_in("Viewer", "view_body")
    page = reader.get(f"{DELIVERIES}{old}/change/")
    assert first != again
    assert all(body.decode() in words(page) for body in (first, again))
    assert [reader.get(link).content for link in Page(page).links if "attempt=" in link] == [again, first]
    assert "tag_ids" not in operator.get(f"{DELIVERIES}{old}/change/").text


def test_try_now_says_that_retry_after_holds_the_destination(operator, clock):
    add_worker()
    add_deliveries()
    Queued.objects.update(due_at=clock() + timedelta(minutes=5))
    throttles.hold_back({"line:1": clock() + timedelta(minutes=5)})
    page = operator.post(f"{DELIVERIES}hasten/", {"matching": "state=pending"}, follow=True)
    assert ("asked with Retry-After" in words(page), 'class="success"' in page.text) == (True, False)


def test_a_test_that_arrives_shows_the_reply(app, admin_client, host, receiver, engine):
    receiver.default = lambda request: request.reply(200, body=b"Thank you")
    customer = app.customer()
    hook = customer.register()
    app.publish(customer)
    agree(admin_client, admin_client.get(f"/admin/endpoints/endpoint/{hook.id}/do/test/"))
    engine.run()
    test = Attempt.objects.exclude(reply=None).get().delivery
    assert test.event_type == "webhook.test"
    assert "Thank you" in words(admin_client.get(f"{DELIVERIES}{test.pk}/change/"))
    host.add_bot(1, line=receiver.url())
    assert "Thank you" in words(admin_client.post("/admin/lme/botsetting/test/?channel=line", {"only": 1}, follow=True))
