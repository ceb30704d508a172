"""Intake is fair among accounts, keeps each account's order, and fans out in bounded steps."""

import json
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest
from django.db import DataError, OperationalError

import relay
from relay.delivery.models import Body, Delivery
from relay.endpoints import contracts
from relay.endpoints.formats.exact_json import loads_stored
from relay.endpoints.models import Endpoint, FanOutPart, ListedMessage, OutboxRow, PublishedEvent
from relay.endpoints.publishing import fan_out
from relay.endpoints.publishing.fan_out_plan import STEP_WEIGHT
from relay.endpoints.publishing.intake.steps import MAX_ROWS, Intake
from relay.endpoints.publishing.stored import listings, stored_events
from tests.endpoints.app import together

CHAT = {"channel_id": 1, "message": {"id": 1, "text": "hello"}}


def members(count):
    return [{"user_id": number} for number in range(count)]


def add_endpoints(customer, count, events=("*",), **fields):
    endpoints = [Endpoint(account=customer.account, url="https://x.test", events=list(events), **fields)] * count
    Endpoint.objects.bulk_create(endpoints)


def finish():
    intake = Intake()
    while intake.step():
        pass


def payloads(customer):
    """The data of the customer's deliveries, in the order in which they were created."""
    events = PublishedEvent.objects.filter(account=customer.id).values_list("pk", flat=True)
    data = {event.pk: event.data for event in stored_events.load(list(events))}
    keys = Delivery.objects.order_by("pk").values_list("reference", flat=True)
    return [loads_stored(data[key]) for key in keys if key in data]


@pytest.fixture
def own_contract(settings, monkeypatch):
    def install(**changes):
        contract = replace(contracts.TONETIFY, name="own", **changes)
        installed = {**contracts.installed(), "own": contract}
        monkeypatch.setattr(contracts, "_load", lambda paths: installed)

    return install


@pytest.mark.parametrize("by_reference", [False, True])
def test_a_single_row_goes_in_the_next_step_wherever_it_lies_in_a_burst(app, by_reference):
    noisy, other = app.customer(reference="noisy"), app.customer(reference="other")

    def insert(customer, count):
        naming = {"account_id": None, "account_reference": customer.account.reference} if by_reference else {}
        app.insert(customer, count, **naming)

    insert(noisy, 1000)
    insert(other, 1)
    insert(noisy, 500)
    intake = Intake()
    for expected in (1, 2, 3):
        assert intake.step() <= MAX_ROWS
        assert PublishedEvent.objects.filter(account=other.id).count() == expected
        insert(other, 1)


def test_a_newcomer_goes_ahead_of_many_accounts_with_a_backlog(app):
    newcomer, intake = app.customer(), Intake()
    for number in range(1, 201):
        app.insert(SimpleNamespace(id=newcomer.id + number), 10)
    intake.step()
    app.insert(newcomer)
    intake.step()
    assert PublishedEvent.objects.get().account_id == newcomer.id
    finish()
    assert not OutboxRow.objects.filter(refused_at=None).exists()


def test_racing_workers_keep_each_accounts_order_across_namings_and_fan_outs(app):
    customers, chance = [app.customer("tonetify", reference=name) for name in "abc"], random.Random(1)
    for customer in customers:
        add_endpoints(customer, 1)
    expected = {customer.id: [] for customer in customers}
    for number in range(400):
        customer, count = chance.choice(customers), chance.choice([0] * 40 + [3, 3, 260])
        naming = chance.choice([{}, {"account_id": None, "account_reference": customer.account.reference}])
        data = json.dumps({"channel_id": number, "message": {}})
        app.insert(customer, type="message.created", data=data, members=json.dumps(members(count)), **naming)
        expected[customer.id] += [(number, user) for user in (None, *range(count))]
    together(3, lambda _: finish())
    finish()
    for customer in customers:
        created = [(data["channel_id"], data.get("recipient_user_id")) for data in payloads(customer)]
        assert created == expected[customer.id]


def test_a_large_fan_out_goes_in_steps_that_alternate_with_other_accounts(app):
    noisy, other = app.customer("tonetify"), app.customer()
    add_endpoints(noisy, 5, ["notification.*"])
    add_endpoints(other, 1)
    app.publish(noisy, "message.created", CHAT, members=members(300))
    assert not Delivery.objects.exists()
    add_endpoints(noisy, 1)  # it is newer than the event
    intake = Intake()
    for round_number in range(1, 4):
        app.insert(other)
        intake.step()
        assert len(payloads(other)) == round_number
        intake.step()
        assert 0 < len(payloads(noisy)) <= round_number * STEP_WEIGHT
    finish()
    assert payloads(noisy) == [{**CHAT, "recipient_user_id": user} for user in range(300) for _ in range(5)]
    assert len(set(Delivery.objects.values_list("destination", "reference"))) == 1503
    assert not FanOutPart.objects.exists()


def test_an_event_for_very_many_endpoints_is_cut_by_endpoint(app):
    customer = app.customer("tonetify")
    add_endpoints(customer, 300)
    relay.publish(customer.id, "message.created", CHAT, members=members(1))
    relay.publish(customer.id, "message.deleted", CHAT)
    assert (Intake().step(), Delivery.objects.count()) == (1, STEP_WEIGHT)
    finish()
    types = list(Delivery.objects.order_by("pk").values_list("event_type", flat=True))
    assert types == ["message.created"] * 300 + ["notification.message"] * 300 + ["message.deleted"] * 300
    assert len(set(Delivery.objects.values_list("destination", "reference"))) == 900
    assert (PublishedEvent.objects.count(), Body.objects.count()) == (3, 3)


def test_a_step_that_dies_is_repeated_whole(app, monkeypatch):
    customer = app.customer("tonetify")
    add_endpoints(customer, 1, ["notification.message"])
    app.publish(customer, "message.created", CHAT, members=members(600))
    Intake().step()
    create = fan_out.create_deliveries

    def die(*arguments):
        create(*arguments)
        raise OperationalError(2013, "Lost connection")

    with monkeypatch.context() as patch, pytest.raises(OperationalError):  # noqa: PT012
        patch.setattr(fan_out, "create_deliveries", die)
        Intake().step()
    finish()
    assert [data["recipient_user_id"] for data in payloads(customer)] == list(range(600))


def test_a_worker_builds_the_same_bodies_as_the_request_would(app, receiver, engine, own_contract):
    own_contract(body=lambda event: {"members": len(event.members), "at": event.occurred_at, **event.data})
    customer = app.customer("own")
    customer.register(events=["notification.message"], filter={"recipient_user_id": 1})
    for count in (3, 300):
        app.publish(customer, "message.created", CHAT, members=members(count), occurred_at="2026-10-13T09:05:00Z")
        engine.run()
    small, large = (request.body for request in receiver.requests)
    assert large == small.replace(b'"members":3', b'"members":300')


def test_what_a_contract_adds_is_stored_in_statements_that_the_server_takes(app, own_contract):
    """Each of these comes to more than the 16 MiB of one packet."""
    text, small = "x" * 900_000, {"text": ""}
    own_contract(
        rules=lambda event: [event._replace(data=data) for data in [small, *[{"text": text}] * event.data["count"]]],
        listing=lambda event: contracts.Listing(event.id, None, True, event.occurred_at, {"text": text}),
    )
    customer = app.customer("own")
    add_endpoints(customer, 1)
    app.insert(customer, 20, data='{"count": 0}')
    app.insert(customer, data='{"count": 20}')
    finish()
    assert (OutboxRow.objects.count(), ListedMessage.objects.count(), Delivery.objects.count()) == (0, 21, 41)


def test_no_mistake_of_a_contract_holds_up_another_row(app, own_contract):
    def exit_process(event):
        raise SystemExit

    def endless(event):
        while True:
            yield event._replace()

    mistakes = [
        {"rules": rules}
        for rules in (
            lambda event: None,
            lambda event: event,
            lambda event: [event.data],
            lambda event: [event._replace(type="x" * 300)],
            lambda event: [event._replace(type=None)],
            lambda event: [event._replace(data=[1])],
            lambda event: [event._replace(data={"a": object()})],
            lambda event: [event._replace(occurred_at="today")],
            lambda event: [event._replace(account_id=0)],
            lambda event: [event._replace(data={"a": "x" * 20_000_000})],
            lambda event: event.data.update(a="x" * 20_000_000) or [event],
            exit_process,
            endless,
        )
    ] + [{"listing": lambda event: 1}, {"listing": lambda event: contracts.Listing("m", None, True, "now", {})}]
    huge = {"a": "x" * 20_000_000}
    mistakes.append({"listing": lambda event: contracts.Listing("m", None, True, event.occurred_at, huge)})
    own_contract()
    broken, other = app.customer("own"), app.customer()
    add_endpoints(broken, 1)
    for mistake in mistakes:
        own_contract(**mistake)
        app.insert(broken)
        app.insert(other)
        finish()
    assert list(PublishedEvent.objects.values_list("account", flat=True)) == [other.id] * len(mistakes)
    assert OutboxRow.objects.exclude(reason="").count() == len(mistakes)
    assert "returned NoneType, not a list of events" in OutboxRow.objects.order_by("pk")[0].reason


@pytest.mark.parametrize("error", [DataError(1406, "Data too long"), OperationalError(1153, "Packet"), KeyError()])
def test_a_row_that_cannot_be_stored_fails_alone(app, monkeypatch, error):
    def store(messages):
        if messages:
            raise error

    monkeypatch.setattr(listings, "store", store)
    gateway, other = app.customer("zgateway"), app.customer()
    app.insert(other, 2)
    app.insert(gateway, type="message.delivered", data='{"message_id": 1}')
    app.insert(gateway)
    finish()
    assert PublishedEvent.objects.count() == 3
    assert type(error).__name__ in OutboxRow.objects.get().reason


def test_a_fault_of_our_database_refuses_no_row(app, monkeypatch):
    def store(messages):
        raise OperationalError(1114, "The table is full")

    monkeypatch.setattr(listings, "store", store)
    app.insert(app.customer())
    with pytest.raises(OperationalError):
        finish()
    assert OutboxRow.objects.get().refused_at is None
