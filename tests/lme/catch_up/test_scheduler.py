from datetime import timedelta

import pytest

from relay.delivery.integration.registry import active_channels
from relay.delivery.models import Delivery, Queued
from relay.delivery.queue import controls
from relay.delivery.replays.catching_up import BATCH
from relay.delivery.replays.replay import replay
from relay.lme.bots import receiver_check
from relay.lme.channels import LineChannel
from tests.console.browsing import BOTS, OVERVIEW, words
from tests.lme.catch_up.steps import counts, fail_for_good, pass_minutes, settle
from tests.support.host import DELIVERED, FAILED, SKIPPED, TAGS, numbered
from tests.support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("catch_up")


@pytest.fixture
def outage(host, receiver, engine, clock):
    """Three LINE events of bot 1 have failed for good, and its receiver is still down. Gives their requests."""
    host.add_bot(1, line=receiver.url())
    host.add_callbacks(1, numbered(3))
    return fail_for_good(engine, clock, receiver)


def test_off_nothing_is_tried_and_switching_it_on_finds_the_failures(host, receiver, engine, clock, settings):
    settings.RELAY_LME_CATCH_UP = timedelta()
    host.add_bot(1, line=receiver.url())
    host.add_callbacks(1)
    fail_for_good(engine, clock, receiver)
    receiver.default = 200
    pass_minutes(engine, clock, 2)
    assert not receiver.requests
    settings.RELAY_LME_CATCH_UP = timedelta(hours=1)
    settle(engine)
    assert host.flags() == [DELIVERED]


def test_a_live_success_brings_the_rest_with_the_same_ids_and_bytes(outage, host, receiver, engine):
    receiver.default = 200
    host.add_callbacks(1, ["live"])
    settle(engine)
    live, *late = receiver.requests
    assert live.body == b"live"
    assert sorted((it.delivery_id, it.body) for it in late) == sorted({(it.delivery_id, it.body) for it in outage})
    assert (host.flags(), len(host.errors())) == ([DELIVERED] * 4, 3)
    assert counts("line:1") == {"caught_up": 3}


def test_a_quiet_receiver_gets_single_tries_in_turns_with_gaps_that_double(outage, host, receiver, engine, clock):
    for number, gap in enumerate((1, 2, 4, 8, 15, 15)):
        clock.advance(minutes=gap - 0.3)
        settle(engine)
        assert len(receiver.requests) == number
        clock.advance(minutes=0.3)
        settle(engine)
        assert len(receiver.requests) == number + 1
    assert [request.json["n"] for request in receiver.requests] == [0, 1, 2, 0, 1, 2]
    assert (len(host.errors()), host.setting(1, "consecutive_failure_count")) == (3, 3)
    receiver.default = 200
    clock.advance(minutes=15)
    settle(engine)
    assert (host.flags(), host.setting(1, "consecutive_failure_count")) == ([DELIVERED] * 3, 0)


def test_no_try_is_added_to_live_retries(outage, host, receiver, engine, clock):
    clock.advance(seconds=30)
    host.add_callbacks(1, ["live"])
    settle(engine)
    pass_minutes(engine, clock, 2)
    assert [request.body for request in receiver.requests] == [b"live"] * 3


def test_one_that_keeps_failing_is_given_up_after_three_and_holds_up_no_other(outage, host, receiver, engine, clock):
    receiver.default = lambda request: request.reply(500 if request.json["n"] == 0 else 200)
    for n in range(5):
        host.add_callbacks(1, numbered(1, 10 + n))
        pass_minutes(engine, clock, 1)
        assert host.flags()[:3] == [FAILED, DELIVERED, DELIVERED]
    assert sum(request.json["n"] == 0 for request in receiver.requests) == 3
    assert counts("line:1") == {"caught_up": 2, "given_up": 1}
    assert len(host.errors()) == 3


@pytest.mark.parametrize(("refused", "result"), [(0, "given_up"), (2, "waiting")])
def test_with_no_traffic_only_a_later_success_blames_a_request(host, receiver, engine, clock, refused, result):
    """If the last request fails, the receiver may have gone down again, so that one is kept."""
    host.add_bot(1, lme=receiver.url())
    for tag in range(3):
        host.add_tags(1, [tag])
        fail_for_good(engine, clock, receiver)
    receiver.default = lambda request: request.reply(500 if request.tag_ids == [refused] else 200)
    host.add_tags(1, [9])
    settle(engine)
    pass_minutes(engine, clock, 8)
    assert counts("lme:1") == {"caught_up": 2, result: 1}


def test_a_receiver_that_goes_down_again_gets_one_batch_at_most(host, receiver, engine, clock):
    host.add_bot(1, line=receiver.url())
    host.add_callbacks(1, numbered(3 * BATCH))
    fail_for_good(engine, clock, receiver)
    receiver.default = lambda request: request.reply(200 if request.body == b"live" else 503)
    host.add_callbacks(1, ["live"])
    settle(engine)
    assert len(receiver.requests) == 1 + BATCH
    receiver.default = 200
    pass_minutes(engine, clock, 2)
    assert set(host.flags()) == {DELIVERED}


@pytest.mark.parametrize("stop", ["off", "paused", "all paused"])
def test_nothing_is_tried_while_sending_is_stopped(outage, host, receiver, engine, clock, stop):
    receiver.default, paused = 200, "" if stop == "all paused" else "line:1"
    host.change(1, is_enabled=0) if stop == "off" else controls.pause(paused, "ann")
    pass_minutes(engine, clock, 2)
    assert (receiver.requests, host.flags()) == ([], [FAILED] * 3)
    host.change(1, is_enabled=1) if stop == "off" else controls.resume(paused)
    pass_minutes(engine, clock, 1)
    assert host.flags() == [DELIVERED] * 3


def test_what_is_older_than_the_hours_is_given_up(outage, receiver, engine, clock):
    engine.run_jobs()
    receiver.default = 200
    clock.advance(hours=24, minutes=1)
    settle(engine)
    assert (receiver.requests, counts("line:1")) == ([], {"given_up": 3})


def test_what_was_cancelled_or_never_built_is_left_alone(outage, host, receiver, engine, clock):
    clock.advance(minutes=1)
    engine.run_jobs()
    host.add_callbacks(1, ["", "cancelled"])
    engine.take_in()
    controls.cancel(list(Queued.objects.values_list("pk", flat=True)))
    receiver.default = 200
    pass_minutes(engine, clock, 3)
    assert host.flags() == [FAILED, DELIVERED, DELIVERED, FAILED, SKIPPED]
    assert counts("line:1") == {"caught_up": 2, "given_up": 1}


def test_cancelling_an_operators_replay_does_not_end_catching_up(outage, host, receiver, engine, clock):
    engine.run_jobs()
    ids = list(Delivery.objects.values_list("pk", flat=True))
    replay(ids, active_channels())
    assert controls.cancel(ids) == 3
    receiver.default = 200
    pass_minutes(engine, clock, 3)
    assert counts("line:1") == {"caught_up": 3}


def test_tests_that_pass_while_deliveries_fail_give_nothing_up(outage, host, receiver, engine, clock):
    receiver.default = lambda request: request.reply(200 if request.body == b'{"events":[]}' else 500)
    for _ in range(12):
        assert receiver_check.send(LineChannel(), 1).result.status == 200
        pass_minutes(engine, clock, 1)
    assert counts("line:1") == {"waiting": 3}


def test_the_pages_and_metrics_show_it_and_a_test_starts_it(outage, operator, host, engine, receiver, settings):
    settings.RELAY_METRICS_TOKEN = "token"

    def metrics():
        return operator.get("/metrics", headers={"Authorization": "Bearer token"}).text

    settle(engine)
    for address in (OVERVIEW, f"{BOTS}1/change/"):
        page = words(operator.get(address))
        assert all(text in page for text in ("Down since", "Next try at", "deliveries caught up: 0"))
    assert "still to catch up: 3" in page
    assert "Bot 1" in words(operator.get(BOTS, {"show": "catching_up"}))
    assert 'relay_catch_up_waiting{channel="line"} 3' in metrics()
    receiver.default = 200
    operator.post(f"{BOTS}test/?channel=line", {"only": 1})
    settle(engine)
    assert "All time: deliveries caught up: 3" in words(operator.get(OVERVIEW))
    assert 'relay_catch_up_delivered_total{channel="line"} 3' in metrics()


@pytest.mark.mysql
def test_two_workers_and_a_restart_catch_up_each_request_once_and_in_order(host, receiver, engine, clock, relay):
    clock.advance(minutes=-10)
    host.add_bot(1, lme=receiver.url())
    for tag in range(25):
        host.add_tags(1, [tag])
        receiver.default = 503
        engine.run()
    fail_for_good(engine, clock, receiver)
    receiver.default = 200
    relay.env["RELAY_LME_CATCH_UP_HOURS"] = "1"
    workers = [relay.start(), relay.start()]
    wait_until(lambda: len(receiver.requests) >= 5)
    for worker in workers:
        worker.terminate()
    relay.start()
    wait_until(lambda: set(host.flags(TAGS)) == {DELIVERED})
    assert [request.tag_ids for request in receiver.requests] == [[tag] for tag in range(25)]


def test_a_draining_worker_catches_up_before_it_exits(host, receiver, engine, clock, relay):
    clock.advance(minutes=-10)
    host.add_bot(1, line=receiver.url())
    host.add_callbacks(1, numbered(2 * BATCH + 5))
    fail_for_good(engine, clock, receiver)
    receiver.default = 200
    relay.env["RELAY_LME_CATCH_UP_HOURS"] = "0.5"
    assert relay.run("relay_worker", "--drain").returncode == 0
    assert set(host.flags()) == {DELIVERED}
