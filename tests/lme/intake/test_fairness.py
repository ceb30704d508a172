"""One bot's burst, or its large rows, do not hold up another bot's rows."""

import pytest

from relay.delivery import sql
from relay.delivery.integration.registry import active_channels
from relay.delivery.models import Delivery
from relay.delivery.records import bodies
from relay.lme.events import payload
from relay.lme.intake import source as source_module
from relay.lme.intake.waiting_rows import BatchSizes
from relay.lme.models import Link
from tests.support.host import CALLBACKS, DELIVERED, FAILED, FRIEND_INFO, ago, numbered

SMALL = BatchSizes(page=50, remembered=200, burst=10, step=20)


@pytest.fixture
def bots(host, receiver, monkeypatch):
    monkeypatch.setattr(source_module, "ONE_ROW_A_REQUEST", SMALL)
    for bot in (1, 2, 3):
        host.add_bot(bot, line=receiver.url(f"/{bot}"), lme=receiver.url(f"/{bot}"))


@pytest.fixture(params=["with a flag", "without a flag"])
def callbacks(request, bots, engine, settings):
    """The intake of callback_event, which has started on an empty table."""
    if request.param == "without a flag":
        settings.RELAY_CALLBACK_FLAG_COLUMN = None
    engine.take_in()
    return active_channels()["line"].sources[0]


@pytest.fixture
def long_columns(host):
    if sql.is_mysql("host"):
        host.sql(f"ALTER TABLE {CALLBACKS} MODIFY request LONGTEXT")
        host.sql(f"ALTER TABLE {FRIEND_INFO} MODIFY new_value TEXT")


def taken(bot):
    return list(Delivery.objects.filter(destination=f"line:{bot}").order_by("pk").values_list("reference", flat=True))


@pytest.mark.parametrize("before", [0, 75, 400, 800])
def test_a_single_row_is_taken_in_at_once_wherever_it_lies_in_a_burst(host, callbacks, before):
    if before:
        host.add_callbacks(1, numbered(before))
    host.add_callbacks(2)
    host.add_callbacks(1, numbered(801 - before))
    for _ in range(3):
        callbacks.take_in()
    assert taken(2) == [before + 1]
    assert len(taken(1)) <= 3 * SMALL.step
    while callbacks.take_in():
        pass
    assert taken(1) == [pk for pk in range(1, 803) if pk != before + 1]


def test_a_row_that_comes_during_a_burst_does_not_wait_for_its_end(host, callbacks):
    host.add_callbacks(1, numbered(800))
    for _ in range(5):
        callbacks.take_in()
    host.add_callbacks(2)
    for _ in range(2):
        callbacks.take_in()
    assert taken(2) == [801]


def test_a_single_row_does_not_wait_for_many_bots_with_a_small_backlog_each(host, receiver, callbacks):
    crowd = range(10, 50)
    for bot in crowd:
        host.add_bot(bot, line=receiver.url())
    row = {"type": "message", "status": 2, "created_at": ago(), "request": "{}"}
    host.insert(CALLBACKS, [{**row, "bot_id": bot} for _ in range(25) for bot in crowd])
    host.add_callbacks(2)
    for _ in range(5):
        callbacks.take_in()
    assert taken(2) == [1001]
    while callbacks.take_in():
        pass
    assert [taken(bot) for bot in crowd] == [list(range(bot - 9, 1001, 40)) for bot in crowd]


def test_two_bursts_take_turns(host, bots, engine):
    engine.take_in()
    host.add_callbacks(1, numbered(400))
    host.add_callbacks(2, numbered(400))
    (source,) = active_channels()["line"].sources
    for _ in range(10):
        source.take_in()
    assert abs(len(taken(1)) - len(taken(2))) <= SMALL.step
    assert len(taken(2)) >= 4 * SMALL.step


def test_a_row_that_is_too_large_fails_alone_and_says_why(host, bots, long_columns, receiver, engine):
    host.add_callbacks(1, ["{}", "x" * (bodies.largest() + 1), "[]"])
    engine.run()
    assert host.flags(CALLBACKS) == [DELIVERED, FAILED, DELIVERED]
    assert Delivery.objects.get(state="failed").detail == (
        f"The row's request has {bodies.largest() + 1:,} bytes, and the limit is {bodies.largest():,}"
    )
    assert host.errors() == []


def test_the_largest_row_is_sent_whatever_its_bytes(host, bots, long_columns, receiver, engine):
    body = "'\\" * (bodies.largest() // 2)
    host.add_callbacks(1, [body])
    engine.run()
    assert [request.body for request in receiver.requests] == [body.encode()]


def test_long_values_are_packed_by_bytes_and_keep_their_order(host, bots, long_columns, receiver, engine):
    for field in range(150):
        host.add_friend_info(1, field=field, value="あ" * 20_000)
    engine.run()
    assert host.flags(FRIEND_INFO) == [DELIVERED] * 150
    assert max(len(request.body) for request in receiver.requests) <= payload.MOST_BYTES
    fields = sorted([event["field_id"] for event in request.json["events"]] for request in receiver.requests)
    assert (len(fields), [field for batch in fields for field in batch]) == (3, list(range(150)))


def test_a_step_reads_small_rows_before_large_ones(host, bots, long_columns, engine):
    engine.take_in()
    host.add_callbacks(1, ["x" * 1_000_000] * 12)
    host.add_callbacks(2)
    (source,) = active_channels()["line"].sources
    source.take_in()
    assert taken(2) == [13]
    assert Link.objects.count() <= 6
