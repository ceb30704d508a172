"""Each account's counts of events and deliveries by day."""

from datetime import timedelta

import pytest
from django.db import transaction

import relay
from relay.endpoints import housekeeping
from relay.endpoints.models import DailyUsage, PublishedEvent, UsageEntry
from relay.endpoints.publishing import usage
from tests.endpoints.app import run_housekeeping, together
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
