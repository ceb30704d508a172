"""Claims, on the line channel's deliveries."""

from datetime import timedelta

import pytest

from relay.delivery.integration.registry import active_channels
from relay.delivery.integration.routes import Route
from relay.delivery.models import Attempt, Delivery
from relay.delivery.policy import Policy
from relay.delivery.queue import claims, controls, due
from relay.delivery.queue.settle import Sent, settle
from relay.delivery.records import throttles
from relay.delivery.scheduling.limits import serving_order
from relay.transport import Result
from tests.support.host import DELIVERED, FAILED, TAKEN, numbered

TERM = timedelta(seconds=40)


@pytest.fixture
def ids(host, receiver, engine):
    host.add_bot(1, line=receiver.url())
    host.add_callbacks(1)
    engine.take_in()
    return [Delivery.objects.get().pk]


def test_a_claim_excludes_others_until_it_expires_and_then_cannot_be_settled(ids, clock):
    (first,) = claims.claim(ids, TERM)
    assert claims.claim(ids, TERM) == []
    clock.advance(seconds=41)
    (second,) = claims.claim(ids, TERM)
    sent, channel = Sent(clock(), clock(), Result(200), Route("", dict, Policy(TERM, ()))), active_channels()["line"]
    assert (settle(channel, [(first, sent)]), Attempt.objects.count()) == ([], 0)
    assert [len(settle(channel, [(second, sent)])) for _ in range(2)] == [1, 0]


@pytest.mark.parametrize(("interruptions", "flag"), [(9, DELIVERED), (10, FAILED)])
def test_ten_interruptions_end_a_delivery_with_no_error_row(host, ids, engine, clock, interruptions, flag):
    for _ in range(interruptions):
        assert claims.claim(ids, TERM)
        clock.advance(seconds=41)
    engine.run()
    assert (host.flags(), host.errors()) == ([flag], [])


def test_a_retry_is_due_after_the_interval_and_goes_ahead_of_the_backlog(host, ids, receiver, engine, clock):
    def first_in_line():
        lane = min(due.all_lanes(clock()), key=lambda each: serving_order(each[1]))
        return [candidate.delivery for candidate in due.candidates({lane: 1})[lane]]

    receiver.default = 500
    engine.send()
    host.add_callbacks(1, numbered(5))
    engine.take_in()
    clock.advance(seconds=55)
    assert first_in_line() != ids
    clock.advance(seconds=6)
    assert first_in_line() == ids


@pytest.mark.parametrize("destination", ["", "line:1"])
def test_a_pause_keeps_the_backlog(host, ids, engine, destination):
    controls.pause(destination)
    engine.run()
    assert host.flags() == [TAKEN]
    controls.resume(destination)
    engine.run()
    assert host.flags() == [DELIVERED]


def test_what_is_in_flight_is_not_cancelled(ids):
    claims.claim(ids, TERM)
    assert controls.cancel(ids) == 0


@pytest.mark.parametrize("seconds", [("3600", "5"), ("5", "3600")])
@pytest.mark.parametrize("together", [True, False])
def test_the_longest_retry_after_holds_the_destination_back(host, ids, engine, clock, seconds, together):
    host.add_callbacks(1)
    engine.take_in()
    claimed = claims.claim(list(Delivery.objects.values_list("pk", flat=True)), TERM)
    route, now = Route("", dict, Policy(TERM, (timedelta(days=1),), honours_retry_after=True)), clock()
    answers = [Sent(now, now, Result(429, retry_after=each), route) for each in seconds]
    results = list(zip(claimed, answers, strict=True))
    for batch in [results] if together else [results[:1], results[1:]]:
        settle(active_channels()["line"], batch)
    assert throttles.blocked(["line:1"]) == {"line:1": now + timedelta(hours=1)}
