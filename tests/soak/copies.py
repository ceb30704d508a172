"""Customers who keep a copy of a few tags and fields that change all the time, as the customers' page tells them."""

import random
import threading
import time
from collections import defaultdict
from contextlib import suppress

from django.db import Error, connections

from relay.delivery.models import Delivery, Queued, ReplayJob
from relay.lme.models import Resync
from relay.lme.resync import resyncs
from tests.support.host import FRIEND_INFO, TAGS
from tests.support.receiver import reset
from tests.support.waiting import wait_until

PATH_PREFIX = "/copy/"
BOTS = range(101, 103)
RESYNCED_BOT = BOTS[0]
FRIENDS, ITEMS = range(1, 6), range(1, 4)
ADD, REMOVE, SET, CLEAR = 1, 2, 1, 3


class Copies:
    """The receivers are slow, fail often, and sometimes apply a request and lose their answer."""

    def __init__(self, host, receiver, seed):
        self._host, self._chance, self._lock = host, random.Random(seed), threading.Lock()
        self._copies, self._seen, self._are_failing = defaultdict(dict), set(), True
        for bot in BOTS:
            host.add_bot(bot, lme=receiver.url(f"{PATH_PREFIX}{bot}"))
            receiver.answers[f"{PATH_PREFIX}{bot}"] = self._receive
        # This customer has missed rows long ago, which only a resync brings.
        host.add_tags(RESYNCED_BOT, range(1, 10), line_user_id=20, status_sync=2, created_at="2020-01-01 00:00:00")

    def write(self, seconds):
        """Changes one subject at a time, so that its rows commit in order. Half way through, it starts the resync."""
        chance, started = self._chance, time.monotonic()
        while (elapsed := time.monotonic() - started) < seconds:
            bot, item, friend = chance.choice(BOTS), chance.choice(ITEMS), {"line_user_id": chance.choice(FRIENDS)}
            try:
                self._host.add_tags(bot, [item], action=chance.choice([ADD, REMOVE]), **friend)
                self._host.add_friend_info(bot, item, chance.choice([SET, SET, CLEAR]), f"{elapsed:.3f}", **friend)
                if elapsed > seconds / 2:
                    self._start_resync()
            except Error:
                connections.close_all()
            time.sleep(0.03)
        connections.close_all()

    def audit(self, relay):
        """Replays what has failed, as an operator would. Returns some counts, and the problems."""
        self._are_failing = False
        self._start_resync()
        self._wait_until_sent()
        destinations = [f"lme:{bot}" for bot in BOTS]
        failed = Delivery.objects.filter(destination__in=destinations, state="failed").count()
        for destination in destinations:
            relay.run("relay_replay", "--since", "1d", "--destination", destination, "--yes")
        self._wait_until_sent()
        truth = self._truth()
        wrong = [subject for subject, value in truth.items() if self._copies[subject[0]].get(subject[1:]) != value]
        counts = {"tags and fields in customers' copies": len(truth), "their requests that were replayed": failed}
        return counts, {"tags and fields that are wrong in a copy": len(wrong)}

    def _start_resync(self):
        if not Resync.objects.exclude(state="cancelled").exists():  # a failover that loses commits cancels it
            resyncs.start(RESYNCED_BOT, None, "soak", confirmed=True)

    def _wait_until_sent(self):
        unfinished = (
            Resync.objects.filter(finished_at=None),
            ReplayJob.objects.filter(finished_at=None),
            Queued.objects.filter(destination__in=[f"lme:{bot}" for bot in BOTS]),
        )
        with suppress(TimeoutError):  # the comparison shows what is left
            wait_until(lambda: not any(rows.exists() for rows in unfinished) and not self._host.unfinished(), 60)

    def _receive(self, request):
        time.sleep(self._chance.uniform(0, 0.1))
        outcome = self._chance.choices(["works", "fails", "loses its answer"], [4, 6, 1])[0]
        if self._are_failing and outcome == "fails":
            return request.reply(500)
        self._apply(request)
        return reset(request) if self._are_failing and outcome == "loses its answer" else request.reply(200)

    def _apply(self, request):
        copy = self._copies[int(request.target.removeprefix(PATH_PREFIX))]
        with self._lock:
            if request.delivery_id in self._seen:
                return
            self._seen.add(request.delivery_id)
            for event in request.json["events"]:
                subject = event["type"], event["lmessage_friend_id"], event.get("field_id") or event["tag_ids"][0]
                copy[subject] = None if event["action"] in ("remove", "clear") else event.get("value", "on")

    def _truth(self):
        tags = f"SELECT bot_id, 'tag', line_user_id, tag_id, IF(action = {ADD}, 'on', NULL) FROM {TAGS}"
        fields = (
            f"SELECT bot_id, 'friend_info', line_user_id, friend_information_setting_id,"
            f" IF(action = {SET}, new_value, NULL) FROM {FRIEND_INFO}"
        )
        in_order = f"WHERE bot_id >= {BOTS[0]} ORDER BY id"
        return {row[:4]: row[4] for select in (tags, fields) for row in self._host.sql(f"{select} {in_order}")}
