"""A `callback_event` that has no flag."""

import random
from datetime import timedelta

import pytest

from relay.delivery.history.retention import remove_finished
from relay.delivery.integration.registry import active_channels
from relay.lme.models import Link, OpenRange, Scan
from tests.support.host import CALLBACKS, ago, numbered


@pytest.fixture(autouse=True)
def no_flag(host, receiver, settings):
    settings.RELAY_CALLBACK_FLAG_COLUMN = None
    host.add_bot(1, line=receiver.url())


def add(host, row, **columns):
    host.add_callbacks(1, numbered(1, start=columns.pop("n", row)), id=row, **columns)


def arrived(receiver):
    return sorted(request.json["n"] for request in receiver.requests)


def finish(host, row):
    host.sql(f"UPDATE {CALLBACKS} SET status = 2 WHERE id = {row}")


@pytest.mark.parametrize("seed", range(3))
def test_rows_that_appear_and_finish_in_any_order_are_sent_once(host, receiver, engine, clock, seed):
    chance = random.Random(seed)
    steps, added = chance.sample([*range(1, 41)] * 2, 80), set()
    for row in steps:
        finish(host, row) if row in added else add(host, row, status=0)
        added.add(row)
        if chance.random() < 0.25:
            clock.advance(seconds=chance.choice([0, 3, 100]))
            engine.take_in()
    clock.advance(seconds=31)
    engine.run()
    assert (arrived(receiver), OpenRange.objects.count(), set(host.flags())) == ([*range(1, 41)], 0, {None})


def test_gaps_stay_open_for_an_hour_and_unfinished_rows_for_a_week(host, receiver, engine, clock):
    add(host, 3, status=1)
    add(host, 4, status=100)
    add(host, 5)
    engine.run()
    for span, change in (
        ({"minutes": 59}, lambda: add(host, 1)),
        ({"minutes": 2}, lambda: None),
        ({"minutes": 1}, lambda: add(host, 2)),
        ({"days": 6}, lambda: finish(host, 3)),
        ({"days": 1}, lambda: None),
        ({"minutes": 1}, lambda: finish(host, 4)),
    ):
        change()
        clock.advance(**span)
        engine.run()
    assert (arrived(receiver), OpenRange.objects.count()) == ([1, 3, 5], 0)


def test_nothing_expires_unseen_while_no_worker_runs(host, receiver, engine, clock):
    add(host, 2)
    engine.run()
    add(host, 1)
    clock.advance(days=20)
    engine.run()
    assert arrived(receiver) == [1, 2]


def test_a_gap_longer_than_a_page_is_read_whole(host, engine):
    add(host, 6000)
    engine.take_in()
    host.insert(CALLBACKS, [{"id": n, "bot_id": 1 + (n < 5990), "request": "{}", "status": 2} for n in range(1, 6000)])
    engine.take_in()
    assert (active_channels()["line"].sources[0].unseen(10).count, OpenRange.objects.count()) == (0, 0)
    assert Link.objects.count() == 11


@pytest.mark.parametrize("refilled", [1, 3, 5])
def test_a_table_that_was_emptied_is_read_again(host, receiver, engine, refilled):
    for row in (1, 2, 3):
        add(host, row, created_at=ago(minutes=5))
    engine.run()
    host.sql(f"DELETE FROM {CALLBACKS}")
    for row in range(1, refilled + 1):
        add(host, row, n=10 + row)
    engine.run()
    assert arrived(receiver) == [1, 2, 3, *range(11, 11 + refilled)]


def test_losing_the_newest_row_sends_nothing_again_even_after_retention(host, receiver, engine, clock):
    for row in (1, 2, 3):
        add(host, row, created_at=ago(minutes=5))
    engine.run()
    assert sum(remove_finished(clock() + timedelta(days=1), active_channels())) == 0
    host.sql(f"DELETE FROM {CALLBACKS} WHERE id = 3")
    engine.run()
    assert (arrived(receiver), Scan.objects.get(source=CALLBACKS).cursor) == ([1, 2, 3], 2)


def test_a_worker_that_read_an_older_cursor_cannot_save(host, engine):
    add(host, 2)
    engine.take_in()
    add(host, 4)
    finder = active_channels()["line"].sources[0].finder
    slow_page = finder.read_page(Scan.objects.get(source=CALLBACKS))
    add(host, 3)
    add(host, 9)
    engine.take_in()
    finder.finish(slow_page)
    assert Scan.objects.get(source=CALLBACKS).cursor == 9
    assert sorted(OpenRange.objects.values_list("first", "last")) == [(1, 1), (5, 8)]


def test_a_new_worker_looks_at_every_open_id_at_once(host, receiver, engine, clock):
    add(host, 1, status=0)
    engine.run()
    clock.advance(minutes=6)
    engine.run()
    finish(host, 1)
    engine.run()
    assert arrived(receiver) == [1]


@pytest.mark.parametrize("row", [1, 499, 999])
def test_more_open_ranges_than_fit_a_page_are_all_looked_at(host, receiver, engine, row):
    rows = [{"bot_id": 1 + n % 2, "request": '{"n":1}', "status": 2 * (n % 2)} for n in range(1000)]
    host.insert(CALLBACKS, [each | {"created_at": ago()} for each in rows])
    engine.run()
    finish(host, row)
    engine.run()
    assert arrived(receiver) == [1]
