"""Where replaying, cancelling and retrying meet."""

from datetime import timedelta

import pytest
from django.contrib.admin.models import LogEntry

from relay.delivery.models import Delivery, Queued, Throttle
from relay.endpoints.models import Endpoint
from relay.endpoints.subscriptions import registry
from tests.console.browsing import DELIVERIES, OVERVIEW, REPLAYS, agree, listed, words
from tests.operations.history import add_deliveries, add_worker, exhaust, publish_to, run


@pytest.fixture
def failed(host, receiver, engine, clock):
    receiver.default = 500
    host.add_bot(1, line=receiver.url())
    host.add_callbacks(1)
    exhaust(engine, clock)
    return Delivery.objects.get()


def do(client, action, **fields):
    return agree(client, client.post(f"{DELIVERIES}{action}/", fields))


def test_a_cancelled_replay_is_in_the_history_once(operator, host, engine, failed):
    do(operator, "replay", only=failed.pk)
    do(operator, "cancel", only=failed.pk)
    host.add_callbacks(1)
    engine.take_in()
    do(operator, "cancel", ids=list(Delivery.objects.values_list("pk", flat=True)))
    assert LogEntry.objects.filter(object_id=failed.pk, change_message="Cancelled.").count() == 1


def test_cancelling_spares_what_was_replayed_after_the_question(operator, host, engine, failed):
    host.add_callbacks(1)
    engine.take_in()
    question = operator.post(f"{DELIVERIES}cancel/", {"matching": "state=pending"})
    do(operator, "replay", only=failed.pk)
    assert "1 delivery was cancelled" in words(agree(operator, question))
    assert listed(operator.get(f"{DELIVERIES}?state=pending")) == [failed.pk]


def test_a_replay_to_a_channel_that_is_off_warns(operator, host, failed):
    host.change(1, is_enabled=0)
    counted = operator.get(f"{REPLAYS}new/?since=1d&destination=1")
    for page in (operator.post(f"{DELIVERIES}replay/", {"only": failed.pk}), counted):
        assert "Nothing will be sent to Bot 1 · line. The channel is off." in words(page)
        assert "Bot 1 · lme" not in words(page)


def test_retrying_deliveries_can_be_found(operator, host, engine, failed):
    host.add_callbacks(1)
    engine.run()
    retrying = Delivery.objects.latest("pk")
    host.add_callbacks(1)
    engine.take_in()
    assert "state=retrying" in operator.get(OVERVIEW).text
    assert listed(operator.get(f"{DELIVERIES}?state=retrying")) == [retrying.pk]
    assert "?cause=server_error&amp;state=pending" in operator.get(f"{DELIVERIES}?cause=server_error").text
    assert run("relay_replay", failed.uuid, retrying.uuid, "--dry-run").startswith("1 delivery of the 2 named")


def test_what_a_deleted_endpoint_left_is_not_counted_as_failed(db, receiver, engine):
    publish_to(receiver.url(), {})
    engine.take_in()
    registry.delete(Endpoint.objects.get())
    assert Delivery.objects.get().state == "cancelled"
    assert run("relay_replay", "--since", "1h", "--dry-run").startswith("0 deliveries")


def test_try_now_is_not_green_while_requests_are_slowed(operator, clock):
    add_worker()
    (delivery,) = add_deliveries()
    later = clock() + timedelta(minutes=5)
    Queued.objects.update(due_at=later)
    Throttle.objects.create(destination="line:1", next_probe_at=later)
    page = operator.post(f"{DELIVERIES}hasten/", {"only": delivery}, follow=True)
    assert "Requests are slowed while the receiver fails" in words(page)
    assert [message.level_tag for message in page.context["messages"]] == ["info", "warning"]
