"""The bots, how their receivers behave, and the host writing rows. Every row carries a number of its own."""

import itertools
import random
import time
from collections import Counter

from django.db import Error, connections, transaction

from tests.support.host import CALLBACKS, FRIEND_INFO, TAGS, ago
from tests.support.receiver import drip, hang, reset

HEALTHY, MOODY, DEAD, OFF = range(1, 21), range(21, 31), range(31, 35), range(35, 39)
HANGING, DRIPPING = 39, 40
STEP_SECONDS = 0.25


class Answers:
    def __init__(self, seed):
        self._chance = random.Random(seed)

    def __call__(self, request):
        bot = int(request.target.rpartition("/")[2])
        answer = 200
        if bot in MOODY:
            (answer,) = self._chance.choices([200, 500, reset, hang, drip], [600, 300, 96, 2, 2])
        elif bot not in HEALTHY:
            answer = {HANGING: hang, DRIPPING: drip}.get(bot, reset if bot % 2 else 503)
        request.was_accepted = answer == 200
        answer(request) if callable(answer) else request.reply(answer)


def add_bots(host, receiver):
    for bot in (*HEALTHY, *MOODY, *DEAD, HANGING, DRIPPING):
        host.add_bot(bot, line=receiver.url(f"/{bot}"), lme=receiver.url(f"/{bot}"))


def write(host, rows, seconds, seed, numbers):
    """Transactions stay open for a while, so those of two writers commit out of order."""
    chance, started, written = random.Random(seed), time.monotonic(), Counter()
    per_step = int(rows * STEP_SECONDS / seconds) + 1
    bots = [*HEALTHY, *MOODY, *DEAD, *OFF]
    for step in itertools.count():
        if written.total() >= rows:
            break
        (table,) = chance.choices([CALLBACKS, TAGS, FRIEND_INFO], [1, 5, 4])
        # A receiver that always times out takes one request at a time, so it gets few.
        owners = chance.choices(bots, k=per_step) + [HANGING, DRIPPING] * (step % 100 == 0)
        try:
            with transaction.atomic("callback" if table == CALLBACKS else "host"):
                host.insert(table, [_row(table, bot, next(numbers), chance) for bot in owners])
                time.sleep(chance.uniform(0, STEP_SECONDS))
            written[table] += len(owners)
            if step % 4 == 0:
                finish_callbacks(host)
        except Error:
            connections.close_all()
            time.sleep(0.1)
        time.sleep(max(started + written.total() / rows * seconds - time.monotonic(), 0))
    connections.close_all()


def finish_callbacks(host):
    ids = [str(pk) for (pk,) in host.sql(f"SELECT id FROM {CALLBACKS} WHERE status_sync IS NULL AND status = 0")]
    host.sql(f"UPDATE {CALLBACKS} SET status = 2 WHERE id IN ({','.join(ids) or 0})")


def _row(table, bot, number, chance):
    row = {"bot_id": bot, "created_at": ago()}
    if table == CALLBACKS:
        return row | {"type": "message", "status": chance.choice([0, 2, 2]), "request": f'{{"n":{number}}}'}
    row |= {"line_user_id": chance.randint(1, 20), "action": 1}
    if table == TAGS:
        return row | {"tag_id": number}
    return row | {"friend_information_setting_id": number, "new_value": "値 🎌"}
