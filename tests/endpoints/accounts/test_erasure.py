"""Deleting an account leaves none of its text in any table, and all of another account's."""

import json
from datetime import UTC, datetime

import pytest
from django.contrib.admin.models import CHANGE, LogEntry
from django.contrib.auth.models import User
from django.db import connection

from relay.delivery import sql
from relay.delivery.models import Delivery, Queued
from relay.delivery.queue import controls
from relay.endpoints import housekeeping
from relay.endpoints.accounts.labels import account_label
from relay.endpoints.models import AccountErasure, Endpoint, OutboxRow, PublishedEvent
from relay.endpoints.services import api_keys, erasure, outbox_rows
from relay.endpoints.services.callers import Caller
from tests.console.browsing import form_on


def tables_with(text):
    def holds_text(value):
        return text.encode() in (bytes(value) if isinstance(value, bytes | memoryview) else str(value).encode())

    return {
        table
        for table in connection.introspection.table_names()
        if any(holds_text(value) for row in sql.select(f"SELECT * FROM {table}") for value in row)
    }


def erase():
    while housekeeping.erase_some():
        pass


def leave_traces(app, engine, contract, text):
    """Makes a customer whose text is in every place that a customer can reach."""
    customer = app.customer(contract, name=text, reference=text, email=f"{text}@example.test", metadata={"a": text})
    event_type = "message.delivered" if contract == "zgateway" else "message.created"
    data = {"message_id": text, "channel_id": text, "message": {"id": 1, "sender_id": 0, "text": text}}
    app.receiver.answers[f"/{text}"] = lambda request: request.reply(500, body=text.encode())
    fields = {"description": text, "uid": text, "metadata": {"a": text}, "filter": {"message_id": text}}
    customer.expect(
        201, "POST", "/v1/webhooks", {"url": app.receiver.url(f"/{text}"), **fields}, **{"Idempotency-Key": text}
    )
    app.publish(customer, event_type, data, channels=[text])
    app.insert(customer, type=text, data=text)
    app.insert(customer, account_id=None, account_reference=text, type=text, data=text)
    engine.run()

    endpoint = customer.account.endpoints.get()
    controls.pause(endpoint.destination)
    operator, _ = User.objects.get_or_create(username="operator")
    for row in (customer.account, endpoint, customer.key_row):
        LogEntry.objects.log_actions(operator.pk, [row], CHANGE, f"Changed to {text}")
    members = [{"user_id": f"{text}-{number}"} for number in range(600)]
    app.publish(customer, event_type, data, members=members)
    app.insert(customer, type=event_type, data=json.dumps(data), idempotency_key=text)
    return customer


@pytest.mark.parametrize("contract", ["tonetify", "zgateway"])
def test_no_table_keeps_a_deleted_customers_text(app, engine, clock, contract):
    app.platform_endpoint("/platform")
    leave_traces(app, engine, contract, "stays-here")
    leaving = leave_traces(app, engine, contract, "goes-away")
    kept = tables_with("stays-here")
    assert {"relay_event", "relay_body", "relay_outbox", "django_admin_log"} <= kept & tables_with("goes-away")

    erasure.delete_account(leaving.account)
    erase()
    assert tables_with("goes-away") == set()
    assert tables_with("stays-here") == kept
    leaving.expect(401, "GET", "/v1/webhooks")
    assert len(controls.paused()) == 1

    clock.advance(minutes=16)
    erase()
    assert not AccountErasure.objects.exists()


def test_history_keeps_no_text_of_rows_that_were_removed_earlier(app, receiver, engine, admin_client):
    def leave_history(text):
        customer = app.customer(name=text, reference=text)
        for model, fields in (("endpoint", {"url": receiver.url(), "description": text}), ("apikey", {"name": text})):
            page = admin_client.get(f"/admin/endpoints/{model}/add/", {"account": customer.id})
            form_on(page).send(admin_client, **fields, **({"scopes": "webhooks:read"} if model == "apikey" else {}))
        app.insert(customer, account_id=None, account_reference=text, type=text)
        engine.take_in()
        page = admin_client.get(f"/admin/endpoints/outboxrow/{OutboxRow.objects.get().pk}/change/")
        form_on(page).send(admin_client, type="order.paid")
        for rows in (customer.account.endpoints, customer.account.keys, OutboxRow.objects):
            rows.all().delete()
        return customer.account

    leave_history("stays-here")
    erasure.delete_account(leave_history("goes-away"))
    erase()
    assert tables_with("goes-away") == set()
    assert LogEntry.objects.filter(change_message__contains="stays-here").count() == 3


def test_an_event_that_commits_after_the_deletion_is_erased_too(app):
    customer, now = app.customer(), datetime.now(UTC)
    erasure.delete_account(customer.account)
    erase()
    PublishedEvent.objects.create(uuid="late", account_id=customer.id, data=b"{}", occurred_at=now, created_at=now)
    erase()
    assert not PublishedEvent.objects.exists()


def test_a_new_account_with_the_same_reference_keeps_its_own_rows(app, receiver, engine):
    old = app.customer(reference="shop")
    by_reference = {"account_id": None, "account_reference": "shop"}
    app.insert(old, data='{"for": "old"}', **by_reference)
    erasure.delete_account(old.account)
    new = app.customer(reference="shop")
    new.register()
    app.insert(new, data='{"for": "new"}', **by_reference)
    erase()
    engine.run()
    assert [request.json["data"] for request in receiver.requests] == [{"for": "new"}]
    assert not OutboxRow.objects.exists()


def test_a_long_backlog_is_erased_and_never_sent(app, receiver, engine):
    customer = app.customer()
    customer.register()
    app.insert(customer, 650)
    engine.take_in()
    erasure.delete_account(customer.account)
    erase()
    engine.run()
    assert not any(model.objects.exists() for model in (Endpoint, PublishedEvent, Delivery, Queued))
    assert receiver.requests == []


def test_pauses_keys_and_oddly_spelled_rows_of_a_deleted_customer_go_too(app, engine, admin_client):
    customer = app.customer(name="goes-away", reference="goes-away")
    current, earlier = customer.register(), customer.register()
    for hook in (current, earlier):
        admin_client.post("/admin/delivery/pause/pause/", {"destination": f"endpoint:{hook.id}"})
    assert len(controls.paused()) == 2
    customer.expect(204, "DELETE", earlier.path)
    operator = Caller.of_operator(User.objects.get())
    api_keys.delete(operator, api_keys.issue(Caller.of_command().within(customer.account), "goes-away").key.pk)
    LogEntry.objects.log_actions(operator.operator.pk, [customer.key_row], CHANGE, account_label(customer.account))
    customer.key_row.delete()
    app.insert(customer, account_id=None, account_reference=" goes\u200b-away", data='{"a": "goes-away"}')
    written_at = datetime.now(UTC)
    erasure.delete_account(customer.account)
    OutboxRow.objects.create(account_reference="goes-away", type="order.paid", data="{}", created_at=written_at)
    engine.take_in()
    erase()
    assert (controls.paused(), OutboxRow.objects.count()) == (set(), 0)
    assert tables_with("goes-away") == set()


def test_history_forgets_the_account_that_an_outbox_row_was_taken_from(app, admin_user):
    customer, other = app.customer(reference="goes-away"), app.customer(reference="stays-here")
    app.insert(customer, account_id=None, account_reference="goes-away", refused_at="2026-01-01 00:00:00")
    row = OutboxRow.objects.get()
    row.account_reference = other.account.reference
    outbox_rows.try_again(Caller.of_operator(admin_user), row, {"account_reference": row.account_reference})
    assert "goes-away" in LogEntry.objects.get().change_message
    erasure.delete_account(customer.account)
    assert LogEntry.objects.get().change_message == ""
