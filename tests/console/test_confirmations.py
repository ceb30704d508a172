"""An action touches what its question showed, although data moves before the answer, and reports what happened."""

import pytest
from django.utils import timezone

from relay.delivery.integration.registry import active_channels
from relay.delivery.models import Delivery, Pause, Queued, ReplayJob
from relay.delivery.queue import controls
from relay.delivery.replays.replay import replay
from tests.console.browsing import BOTS, DELIVERIES, HISTORY, PAUSES, REPLAYS, address_of, agree, log_in, words
from tests.operations.history import add_deliveries, add_worker, exhaust
from tests.operations.outages import down
from tests.support.host import DELIVERED, FAILED, SKIPPED, TAGS


@pytest.fixture
def failed(host, receiver, engine, clock):
    receiver.default = 500
    host.add_bot(1, line=receiver.url(), lme=receiver.url())
    host.add_callbacks(1)
    exhaust(engine, clock)
    return Delivery.objects.get()


def ask_to_replay(client, *ids):
    return client.post(f"{DELIVERIES}replay/", {"ids": ids})


def test_a_batch_is_cancelled_as_shown_while_rows_keep_coming(operator, host, receiver, engine):
    host.add_bot(1, lme=receiver.url())
    controls.pause("lme:1")
    host.add_tags(1, range(3))
    engine.take_in()
    question = operator.post(f"{DELIVERIES}cancel/", {"matching": "state=pending"})
    assert "Bot 1 · lme: 1 delivery, holding 3 events" in words(question)
    host.add_tags(1, range(3, 18))
    engine.take_in()
    assert "1 delivery was cancelled" in words(agree(operator, question))
    assert list(Delivery.objects.order_by("pk").values_list("state", "items")) == [("cancelled", 3), ("pending", 15)]
    assert "lme:1 Cancelled: 1 delivery, queued from 2" in words(operator.get(HISTORY))


@pytest.mark.parametrize("is_range", [True, False])
@pytest.mark.parametrize("probe_at_question", [True, False])
def test_a_replays_count_holds_while_catching_up_probes(operator, engine, clock, failed, is_range, probe_at_question):
    ids = [failed.pk, *add_deliveries(cause="dns")]
    clock.advance(seconds=5)

    def probe():
        replay([failed.pk], active_channels(), background=True, single_attempt=True)

    if probe_at_question:
        probe()
    question = operator.get(f"{REPLAYS}new/?since=1d") if is_range else ask_to_replay(operator, *ids)
    assert "Replay 2 deliveries" in words(question)
    engine.run() if probe_at_question else probe()
    agree(operator, question)
    assert (ReplayJob.objects.count(), Queued.objects.count()) == (1, 2)


def test_a_replay_of_only_superseded_events_is_not_green(operator, host, receiver, engine, clock):
    receiver.default = 500
    host.add_bot(1, lme=receiver.url())
    host.add_tags(1, [5])
    exhaust(engine, clock)
    receiver.default = 200
    host.add_tags(1, [5], action=2)
    engine.run()
    result = agree(operator, operator.get(f"{REPLAYS}new/?since=1d"))
    engine.run()
    page = operator.get(address_of(result))
    assert ("Nothing needed to be sent" in words(page), "badge delivered" in page.text) == (True, False)


def test_a_replay_leaves_out_what_ended_after_the_question(operator, host, engine, clock, failed):
    host.add_callbacks(1)
    engine.take_in()
    question = ask_to_replay(operator, failed.pk, Queued.objects.get().pk)
    assert "Replay 1 delivery?" in words(question)
    exhaust(engine, clock)
    agree(operator, question)
    assert Queued.objects.get().pk == failed.pk


def test_a_delivery_that_someone_else_replayed_meanwhile_is_asked_about_again(operator, receiver, engine, failed):
    question, colleague = ask_to_replay(operator, failed.pk), log_in("Operator")
    agree(colleague, ask_to_replay(colleague, failed.pk))
    receiver.default = 200
    engine.run()
    assert "1 of them has arrived before" in words(agree(operator, question))
    assert not Queued.objects.exists()


def test_a_range_is_counted_again_if_it_has_grown(operator, engine, clock, failed):
    add_deliveries(cause="dns")
    agree(operator, ask_to_replay(operator, failed.pk))
    question = operator.get(f"{REPLAYS}new/?since=1d")
    assert "Replay 1 delivery" in words(question)
    exhaust(engine, clock)  # it fails again, and returns to the range with its old time
    page = words(agree(operator, question))
    assert all(text in page for text in ("Nothing was replayed", "Replay 2 deliveries"))
    assert not Queued.objects.exists()


def test_switching_off_skips_the_backlog_of_a_paused_destination(operator, host, receiver, engine):
    host.add_bot(1, line=receiver.url())
    controls.pause("line:1")
    host.add_callbacks(1, ["{}", "{}"])
    engine.take_in()
    question = operator.post(f"{BOTS}switch/?channel=line&to=off", {"only": 1})
    assert "Waiting deliveries that were skipped: 2" in words(agree(operator, question))
    operator.post(f"{BOTS}switch/?channel=line&to=on", {"only": 1})
    controls.resume("line:1")
    engine.run()
    assert (receiver.requests, host.flags(), host.errors()) == ([], [SKIPPED, SKIPPED], [])


def test_a_replay_says_that_a_pause_holds_it_and_then_that_it_arrived(operator, receiver, engine, failed):
    add_worker()
    controls.pause("line:1")
    question = ask_to_replay(operator, failed.pk)
    result = agree(operator, question)
    for page in (question, result):
        assert "Bot 1 · line is paused, so nothing is sent" in words(page)
    assert "badge delivered" not in result.text
    receiver.default = 200
    controls.resume("line:1")
    engine.run()
    assert "Done Result Queued 1 Delivered 1" in words(operator.get(address_of(result)))


@pytest.mark.parametrize(
    ("is_on", "line"), [(0, "Left out 1 · Their destination is off"), (1, "Failed again 1 · Server error")]
)
def test_a_replay_that_delivered_nothing_says_why(operator, host, engine, clock, failed, is_on, line):
    host.change(1, is_enabled=is_on)
    result = agree(operator, operator.get(f"{REPLAYS}new/?since=1d"))
    exhaust(engine, clock)
    page = operator.get(address_of(result))
    assert all(text in words(page) for text in ("Nothing was delivered", line))
    assert "badge delivered" not in page.text


def test_a_replay_that_fails_again_shows_when_it_was_tried(operator, engine, clock, failed):
    clock.advance(hours=2)
    agree(operator, ask_to_replay(operator, failed.pk))
    exhaust(engine, clock)
    failed.refresh_from_db()
    time = f"{timezone.localtime(failed.attempted_at):%Y-%m-%d %H:%M:%S}"
    assert f"Tried again at {time}" in words(operator.get(DELIVERIES))
    assert f"Last tried at {time}" in words(operator.get(f"{DELIVERIES}{failed.pk}/change/"))


@pytest.mark.parametrize("is_ticked", [True, False])
@pytest.mark.parametrize("is_range", [True, False])
def test_superseded_events_are_counted_and_left_out_unless_asked_for(
    operator, host, receiver, engine, clock, is_ticked, is_range
):
    receiver.default = 500
    host.add_bot(1, lme=receiver.url())
    host.add_tags(1, [5, 6])
    exhaust(engine, clock)
    old = Delivery.objects.get()
    assert host.flags(TAGS) == [FAILED, FAILED]
    receiver.default = 200
    host.add_tags(1, [5], action=2)
    engine.run()
    question = operator.get(f"{REPLAYS}new/?since=1d") if is_range else ask_to_replay(operator, old.pk)
    assert "Unless you tick this, 1 event is left out" in words(question)
    agree(operator, question, **{"keep_superseded": "on"} if is_ticked else {})
    engine.run()
    assert host.flags(TAGS) == [DELIVERED if is_ticked else SKIPPED, DELIVERED, DELIVERED]


def test_a_channel_with_no_superseded_events_is_not_offered_the_choice(operator, failed):
    question = ask_to_replay(operator, failed.pk)
    assert "superseded" not in words(question)
    agree(operator, question)
    assert not ReplayJob.objects.get().skip_superseded


def test_only_a_destination_that_exists_can_be_paused(operator, site, host):
    host.add_bot(1)
    for text in ("99", "Bot 99 · line", "endpoint:5"):
        assert "no such destination" in words(operator.post(f"{PAUSES}pause/", {"destination": text}, follow=True))
    assert not Pause.objects.exists()
    with down(site, "host"):
        operator.post(f"{PAUSES}pause/", {"destination": "line:1"})
    assert controls.paused() == {"line:1"}
