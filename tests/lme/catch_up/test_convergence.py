"""In ordered mode a receiver that applies what it gets, and drops repeated ids, ends in the host's state."""

import os
import random
from contextlib import suppress
from unittest import mock

import pytest

from relay.delivery import sql
from relay.delivery.catch_up import ledger
from relay.delivery.models import Queued
from tests.lme.catch_up.steps import ADD, REMOVE, settle
from tests.support.host import DELIVERED, FRIEND_INFO, SKIPPED, TAGS
from tests.support.receiver import reset

SEEDS = range(int(os.environ.get("TEST_SEEDS", "4")))
SET, CLEAR = 1, 3


class Customer:
    """A receiver with its own copy of the tags and fields."""

    def __init__(self):
        self.mode, self.copy, self._seen = "up", {}, set()

    def __call__(self, request):
        if self.mode == "down":
            return request.reply(503)
        if request.delivery_id not in self._seen:
            self._seen.add(request.delivery_id)
            for event in request.json["events"]:
                item = event["tag_ids"][0] if event["type"] == "tag" else event["field_id"]
                value = event.get("value", event["action"] == "add")
                self.copy[event["type"], event["lmessage_friend_id"], item] = value
        return reset(request) if self.mode == "loses answers" else request.reply(200)


class Crash(BaseException):
    """Nothing catches it, as nothing catches the death of a process."""


def change_something(host, state, draw):
    friend, item, present = draw.randint(1, 2), draw.randint(1, 3), draw.random() < 0.6
    if draw.random() < 0.5:
        host.add_tags(1, [item], line_user_id=friend, action=ADD if present else REMOVE)
        state["tag", friend, item] = present
    else:
        value = f"値 {draw.random()}"
        host.add_friend_info(1, item, SET if present else CLEAR, value, line_user_id=friend)
        state["friend_info", friend, item] = present and value


def crash_during(step, statements):
    """Runs a step of the worker, which dies before its nth statement in plain SQL."""
    execute, remaining = sql.execute, iter(range(statements))

    def execute_or_die(*args, **kwargs):
        if next(remaining, None) is None:
            raise Crash
        return execute(*args, **kwargs)

    with mock.patch.object(sql, "execute", execute_or_die), suppress(Crash):
        step()


@pytest.mark.parametrize("seed", SEEDS)
def test_the_receiver_ends_in_the_hosts_state(catch_up, host, receiver, engine, clock, settings, seed):
    settings.RELAY_LME_ORDERED = True
    draw, state = random.Random(seed), {}
    receiver.default = customer = Customer()
    host.add_bot(1, lme=receiver.url())
    for _ in range(3):
        for customer.mode in (draw.choice(["down", "down", "loses answers"]), "up"):
            for _ in range(draw.randint(1, 3) if customer.mode == "up" else draw.randint(4, 8)):
                for _ in range(draw.randint(0, 4)):
                    change_something(host, state, draw)
                for step in (engine.take_in, engine.send, engine.write_back, engine.run_jobs):
                    crash_during(step, draw.randint(0, 8)) if draw.random() < 0.2 else step()
                clock.advance(seconds=draw.choice([61, 61, 200]))
    for _ in range(10):
        clock.advance(minutes=16)
        settle(engine)
        if not (Queued.objects.exists() or ledger.waiting("lme:1").exists()):
            break
    assert customer.copy == state
    assert {*host.flags(TAGS), *host.flags(FRIEND_INFO)} <= {DELIVERED, SKIPPED}
