from datetime import datetime, timedelta

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

import relay
from relay.delivery import clock
from relay.delivery.models import Delivery
from relay.endpoints import status
from relay.endpoints.accounts import registry
from relay.endpoints.channel import EndpointChannel
from relay.endpoints.models import Account, OutboxRow, PublishedEvent
from relay.endpoints.publishing.intake import outbox
from relay.endpoints.publishing.intake.steps import Intake
from relay.endpoints.publishing.stored import event_ids
from relay.endpoints.subscriptions import catalogue
from tests.endpoints.app import Customer, nested, run_housekeeping, together
from tests.endpoints.platform_api.calls import Platform
from tests.endpoints.publishing.test_ways_in import enqueue


def source():
    return EndpointChannel().sources[0]


def test_only_committed_rows_are_sent(app, receiver, engine):
    customer = app.customer()
    customer.register()
    with transaction.atomic():
        app.insert(customer, data='{"rolled": "back"}')
        transaction.set_rollback(True)
    app.insert(customer, data='{"total": 1.10, "name": "山田 🎉"}', occurred_at="2026-10-13 09:05:00")
    assert source().unseen(10).count == 1
    engine.run()
    expected = '{"type":"order.paid","timestamp":"2026-10-13T09:05:00Z","data":{"total":1.10,"name":"山田 🎉"}}'
    assert [request.body.decode() for request in receiver.requests] == [expected]
    assert not OutboxRow.objects.exists()


@pytest.mark.mysql
@pytest.mark.parametrize("others", [1, 4, 40])
def test_a_row_that_commits_late_is_neither_waited_for_nor_missed(app, receiver, engine, others):
    customer = app.customer()
    customer.register()
    with transaction.atomic():
        app.insert(customer, data='{"n": 1}')
        together(1, lambda _: app.insert(customer, others, data='{"n": 2}') or engine.run())
    engine.run()
    assert [request.json["data"]["n"] for request in receiver.requests] == [2] * others + [1]


@pytest.mark.mysql
def test_the_apps_time_zone_and_zero_dates(app, receiver, engine):
    customer = app.customer()
    customer.register()
    with connection.cursor() as cursor:
        cursor.execute("SET time_zone = '+09:00', sql_mode = ''")
    app.insert(customer)
    app.insert(customer, occurred_at="0000-00-00 00:00:00")
    engine.run()
    assert abs(datetime.fromisoformat(receiver.requests[0].json["timestamp"]) - clock.now()).total_seconds() < 60
    assert OutboxRow.objects.get().reason.startswith("occurred_at")


def test_malformed_rows_keep_their_reason_and_hold_up_nothing(app, receiver, engine):
    customer = app.customer()
    customer.register()
    bad = [
        {"data": "{"},
        {"data": ""},
        {"data": "[1]"},
        {"data": '{"a": NaN}'},
        {"data": nested(65)},
        {"data": f'{{"a": "{"x" * 3_000_000}"}}'},
        {"members": "[1]"},
        {"account_id": customer.id + 1},
        {"type": ""},
        {"type": "100% 🎉"},
        {"type": "order.refunded"},
    ]
    for columns in bad:
        app.insert(customer, **columns)
        app.insert(customer)
    engine.run()
    assert len(receiver.requests) == len(bad)
    reasons = OutboxRow.objects.order_by("pk").values_list("reason", flat=True)
    assert [reason.split(":")[0].split(".")[0] for reason in reasons] == [next(iter(columns)) for columns in bad]
    assert (source().take_in(), source().unseen(10).count) == (0, 0)

    OutboxRow.objects.filter(type="order.refunded").update(type="order.sent")
    assert outbox.try_again(OutboxRow.objects.all()) == len(bad)
    engine.run()
    assert (receiver.requests[-1].json["type"], OutboxRow.objects.count()) == ("order.sent", len(bad) - 1)


def test_idempotency_keys_are_shared_with_http(app, engine):
    customer = app.customer()
    event = {"account_id": customer.id, "type": "order.paid", "data": {"order_id": 7}}
    app.expect(202, "POST", "/v1/events", event, **{"Idempotency-Key": "é".encode().decode("latin-1")})
    app.insert(customer, idempotency_key="é")
    app.insert(customer, 3, idempotency_key="e")
    app.insert(customer, idempotency_key="e", data="{}")
    engine.take_in()
    assert PublishedEvent.objects.count() == 2
    assert "different content" in OutboxRow.objects.get().reason


def test_racing_workers_take_each_row_once(app):
    customer = app.customer()
    customer.register()
    app.insert(customer, 1200)

    def work(_):
        mine = source()
        while mine.take_in():
            pass

    together(3, work)
    assert (PublishedEvent.objects.count(), Delivery.objects.count(), OutboxRow.objects.count()) == (1200, 1200, 0)


def test_a_batch_takes_few_statements_and_an_idle_poll_one(app):
    for customer in [app.customer() for _ in range(5)]:
        customer.register()
        app.insert(customer, 50)
    with CaptureQueriesContext(connection) as busy:
        assert Intake().step() == 250
    with CaptureQueriesContext(connection) as idle:
        assert Intake().step() == 0
    assert len(busy) <= 19
    assert len(idle) == 1


def test_large_rows_are_taken_a_few_at_a_time(app):
    app.insert(app.customer(), 6, data=f'{{"a": "{"x" * 1_000_000}"}}')
    mine = source()
    assert [mine.take_in() for _ in range(3)] == [2, 2, 2]


def test_a_row_is_taken_in_once_its_account_and_type_exist(app, receiver, engine):
    other = app.customer(reference="SHOP")
    for number in (1, 2):
        app.insert(other, account_id=None, account_reference="shop", type=" Order.New", data=f'{{"n": {number}}}')
    app.insert(other, account_id=other.id + 1_000_000)
    engine.take_in()
    account = registry.create({"name": "Shop", "reference": "shop"})
    Customer(receiver, account).register(ordered=True)
    engine.take_in()
    assert [row.reason.split(":")[0] for row in OutboxRow.objects.order_by("pk")] == ["type", "type", "account_id"]
    catalogue.add({"order.new": ""})
    app.insert(other, account_id=account.pk, type="order.new", data='{"n": 3}')
    Account.objects.create(pk=other.id + 1_000_000, name="By id", reference="by-id")
    engine.run()
    assert [request.json["data"]["n"] for request in receiver.requests] == [1, 2, 3]
    assert not OutboxRow.objects.exists()


def test_a_row_waits_for_a_day_and_behind_any_number_of_others(app, engine, clock):
    customer, intake = app.customer(), Intake()
    app.insert(customer, type="too.late")
    engine.take_in()
    clock.advance(hours=24, seconds=1)
    for number in range(150):
        app.insert(customer, type=f"new.{number:03}")
    engine.take_in()
    assert [problem.alert_after > timedelta() for problem in status.warnings()] == [True]
    run_housekeeping()
    catalogue.add({"too.late": "", "new.149": ""})
    assert [intake.step() for _ in range(3)] == [0, 1, 0]
    assert PublishedEvent.objects.get().type == "new.149"
    assert [problem.alert_after for problem in status.warnings()] == [timedelta()]


def test_the_event_of_a_row_is_found_by_its_own_id_or_its_idempotency_key(app, engine):
    customer, other, platform = app.customer(reference="acme"), app.customer(reference="other"), Platform(app.receiver)
    app.insert(other, idempotency_key="theirs")
    app.insert(customer, 2, event_id="order-7")
    app.insert(customer, idempotency_key="Key-8")
    enqueue("acme", "order.paid", {}, event_id=9)
    engine.take_in()
    assert OutboxRow.objects.get().reason.startswith("event_id: the account already has")
    relay.publish(customer.id, "order.paid", {}, event_id="order-10")
    app.publish(customer, event_id="order-11")
    found = [platform.get(f"/app/acme/msg/{name}")["id"] for name in ("order-7", "Key-8", 9, "order-10", "order-11")]
    assert found == list(
        PublishedEvent.objects.filter(account=customer.id).order_by("pk").values_list("uuid", flat=True)
    )
    assert event_ids.named("Key-8") == [PublishedEvent.objects.get(uuid=found[1]).pk]
    for name in ("key-8", "theirs"):
        platform.expect(404, "GET", f"/app/acme/msg/{name}")
