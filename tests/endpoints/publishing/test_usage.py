"""Each account's counts of events and deliveries by day."""

from datetime import timedelta

import pytest
from django.db import transaction

import relay
from relay.endpoints import housekeeping
from relay.endpoints.models import DailyUsage, PublishedEvent, UsageEntry
from relay.endpoints.publishing import usage
from tests.endpoints.app import run_housekeeping, together
from tests.endpoints.platform_api.calls import Platform
from tests.endpoints.publishing.test_intake import CHAT, add_endpoints, finish, members


def counts():
    return list(usage.days().order_by("account_id", "day").values_list("account_id", "day", "events", "deliveries"))


def test_what_is_counted(app):
    shop, chat, day = app.customer(), app.customer("tonetify"), usage.today()
    hook = shop.register()
    shop.register(events=["order.paid"])
    add_endpoints(chat, 1)
    app.platform_endpoint("/all")
    app.publish(shop, "order.sent")
    app.insert(shop, 3, idempotency_key="once")
    app.insert(shop, data="malformed")
    hook.post("test")
    with transaction.atomic():
        relay.publish(shop.id, "order.paid", {})
        transaction.set_rollback(True)
    app.publish(chat, "message.created", CHAT, members=members(150))
    finish()
    expected = [(shop.id, day, 2, 3), (chat.id, day, 1, 151)]
    run_housekeeping()
    assert (UsageEntry.objects.count(), counts()) == (0, expected)
    app.publish(shop)
    assert counts()[:1] == [(shop.id, day, 3, 5)]


def test_counts_outlive_their_events(app, clock):
    customer = app.customer()
    for _ in range(2):
        app.publish(customer)
        clock.advance(days=400)
    run_housekeeping()
    clock.advance(days=1)
    sum(housekeeping.purge(clock() - timedelta(days=30)))
    assert not PublishedEvent.objects.exists()
    assert counts() == [(customer.id, usage.today() - timedelta(days=401), 1, 0)]


@pytest.mark.mysql
def test_an_open_transaction_delays_no_count_and_racing_workers_count_once(app):
    customer = app.customer()
    with transaction.atomic():
        relay.publish(customer.id, "order.paid", {})
        together(4, lambda _: (relay.publish(customer.id, "order.paid", {}), usage.add_up_entries()))
    together(3, lambda _: usage.add_up_entries())
    assert DailyUsage.objects.get().events == 5


def test_both_apis_list_the_counts(app, clock):
    platform, first_day = Platform(app.receiver), usage.today()
    customers = [app.customer(reference=name) for name in "abc"]
    customers[0].register()
    for customer in customers:
        app.publish(customer)
    platform.expect(204, "DELETE", "/app/c")
    clock.advance(days=40)
    app.publish(customers[0])
    page = platform.get(f"/usage?day={first_day}&limit=2")
    rows = page["data"] + platform.get(f"/usage?day={first_day}&iterator={page['iterator']}")["data"]
    assert [(row["appUid"], row["events"], row["deliveries"]) for row in rows] == [
        ("a", 1, 1),
        ("b", 1, 0),
        (None, 1, 0),
    ]
    assert customers[0].get("/v1/usage")["data"] == [{"day": str(usage.today()), "events": 1, "deliveries": 1}]
    assert platform.ids(f"/app/a/usage?since={first_day}", "day") == [str(usage.today()), str(first_day)]
    assert platform.ids("/app/a/usage?until=0001-01-01") == []
    assert platform.refused("GET", "/usage?day=yesterday") == "query.day: must be a day like 2026-12-01"
    customers[0].expect(403, "GET", "/api/v1/usage")
