"""With default settings, a receiver that applies what it gets, and drops repeated ids, ends with the host's state.

`TEST_SEEDS=200` runs more histories.
"""

import os
import random
import threading
import time
from contextlib import suppress
from datetime import timedelta
from unittest import mock

import pytest
from django.core.management import call_command

from relay.delivery import network, sql
from relay.delivery.integration.registry import active_channels
from relay.delivery.models import Queued
from relay.delivery.queue import controls, due
from relay.delivery.queue.announcements import News
from relay.delivery.worker.dispatcher import Dispatcher
from tests.lme.catch_up.steps import ADD, REMOVE, settle
from tests.support.host import DELIVERED, FRIEND_INFO, SKIPPED, TAGS
from tests.support.receiver import reset
from tests.support.waiting import wait_until

SEEDS = range(int(os.environ.get("TEST_SEEDS", "6")))
SET, CLEAR = 1, 3


class Customer:
    """A receiver with its own copy of the tags and fields. While it is slow, requests wait until `release`."""

    def __init__(self):
        self.mode, self.copy, self.went_back = "up", {}, []
        self._seen, self._newest, self._waiting = set(), {}, []

    def __call__(self, request):
        if self.mode == "slow":
            self._waiting.append(gate := threading.Event())
            gate.wait(10)
        if self.mode == "down":
            return request.reply(503)
        if request.delivery_id not in self._seen:
            self._seen.add(request.delivery_id)
            for event in request.json["events"]:
                self._apply(event)
        return reset(request) if self.mode == "loses answers" else request.reply(200)

    def release(self):
        """Answers the waiting requests, the newest first."""
        while self._waiting:
            self._waiting.pop().set()
            time.sleep(0.005)

    def _apply(self, event):
        item = event["tag_ids"][0] if event["type"] == "tag" else event["field_id"]
        subject = event["type"], event["lmessage_friend_id"], item
        self.copy[subject] = event.get("value", event["action"] == "add")
        if "value" in event:  # values count up
            if event["value"] < self._newest.get(subject, ""):
                self.went_back.append(event)
            self._newest[subject] = event["value"]


class Crash(BaseException):
    """Nothing catches it, as nothing catches the death of a process."""


class History:
    """Writes random changes for one bot, and lets random things happen to them on their way."""

    def __init__(self, draw, host, engine, clock, customer):
        self.draw, self.host, self.engine, self.clock, self.customer = draw, host, engine, clock, customer
        self.truth, self._written = {}, 0
        self._secret = host.setting(1, "signing_secret")
        self._workers, self._dead = [self._new_worker(), self._new_worker()], []

    def step(self):
        weights = {self.write: 10, self.work: 12, self.wait: 5, self.change_receiver: 3, self.crash: 1}
        weights |= {self.hold: 1, self.pause: 1, self.repair: 3, self.replay: 1, self.resync: 0.3}
        self.draw.choices(list(weights), weights.values())[0]()

    def write(self):
        for _ in range(self.draw.randint(1, 3)):
            friend, item, present = self.draw.randint(1, 2), self.draw.randint(1, 2), self.draw.random() < 0.6
            self._written += 1
            if self.draw.random() < 0.4:
                self.host.add_tags(1, [item], line_user_id=friend, action=ADD if present else REMOVE)
                self.truth["tag", friend, item] = present
            else:
                value = f"値 {self._written:04}"
                self.host.add_friend_info(1, item, SET if present else CLEAR, value, line_user_id=friend)
                self.truth["friend_info", friend, item] = present and value

    def work(self):
        self.engine.take_in()
        worker = self.draw.choice(self._workers)
        for _ in range(2):
            worker.report_due(due.all_lanes(self.clock()), News.FELL_DUE)
            worker.step()
            time.sleep(0.005)
        self.engine.write_back()
        self.engine.run_jobs()

    def crash(self):
        """Lets a worker die before one of its next statements in plain SQL, with its requests in flight."""
        execute, remaining = sql.execute, iter(range(self.draw.randint(0, 8)))

        def execute_or_die(*args, **kwargs):
            if next(remaining, None) is None:
                raise Crash
            return execute(*args, **kwargs)

        with mock.patch.object(sql, "execute", execute_or_die), suppress(Crash):
            self.work()
        self._dead += self._workers
        self._workers = [self._new_worker(), self._new_worker()]

    def wait(self):
        """Lets time pass. No request outlasts its claim."""
        wait_until(lambda: self.customer.release() or not any(each.sending for each in self._workers + self._dead))
        for worker in self._workers:
            worker.settle()
        self.clock.advance(seconds=self.draw.choice([5, 61, 61, 200]))

    def change_receiver(self):
        self.customer.mode = self.draw.choice(["up", "slow", "slow", "down", "down", "loses answers"])

    def hold(self):
        self.host.change(1, signing_secret="unreadable")

    def pause(self):
        controls.pause("lme:1")

    def repair(self):
        self.host.change(1, signing_secret=self._secret)
        controls.resume("lme:1")

    def replay(self):
        call_command("relay_replay", "--since", self.draw.choice(["3m", "30d"]), "--yes")

    def resync(self):
        if self.host.setting(1, "signing_secret") == self._secret:
            call_command("relay_resync", "--bot", "1", "--yes")

    def finish(self):
        """Lets the receiver take all that still waits."""
        self.customer.mode = "up"
        self.repair()
        self.wait()
        for _ in range(3):
            self.clock.advance(minutes=16)
            settle(self.engine)

    def _new_worker(self):
        return Dispatcher(active_channels()["lme"], network.client(), 64)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_receiver_ends_in_the_hosts_state(host, receiver, engine, clock, settings, seed):
    settings.RELAY_LME_CATCH_UP = timedelta(hours=24) if seed % 3 == 2 else None
    receiver.default = customer = Customer()
    host.add_bot(1, lme=receiver.url())
    history = History(random.Random(seed), host, engine, clock, customer)
    for _ in range(70):
        history.step()
    history.finish()
    call_command("relay_replay", "--since", "30d", "--yes")
    history.finish()
    assert (customer.copy, customer.went_back) == (history.truth, [])
    assert not Queued.objects.exists()
    assert {*host.flags(TAGS), *host.flags(FRIEND_INFO)} <= {DELIVERED, SKIPPED}
