"""What source rows become."""

import json
import random
from datetime import timedelta

import pytest

from relay.delivery.integration.registry import active_channels
from relay.delivery.models import Delivery, Queued
from relay.delivery.queue import claims
from relay.delivery.queue.settle import LocalFault, settle
from relay.delivery.replays import replay
from tests.support.host import CALLBACKS, DELIVERED, FAILED, FRIEND_INFO, SKIPPED, TAGS, TAKEN, ago, numbered


@pytest.fixture
def bot(host, receiver):
    host.add_bot(1, line=receiver.url("/line"), lme=receiver.url("/lme"))


@pytest.mark.parametrize(
    ("status", "flag"),
    [(0, None), (1, None), (100, None), (101, None), (11, SKIPPED), (111, SKIPPED), (3, TAKEN), (None, TAKEN)],
)
def test_a_callbacks_status_decides_whether_it_waits(host, bot, engine, status, flag):
    host.add_callbacks(1, status=status)
    engine.take_in()
    assert host.flags() == [flag]


def test_who_is_skipped(host, receiver, engine):
    sent = [{}, {"expired_date": ago(days=6.9)}, {"expired_date": ago(days=99), "plan_type": 2}]
    skipped = [{"is_deleted": 1}, {"is_deleted": None}, {"expired_date": ago(days=7.1), "plan_type": None}]
    for number, columns in enumerate(sent + skipped + [{}] * 3, 1):
        host.add_bot(number, line=receiver.url(), **columns)
    host.change(7, is_enabled=0)
    host.change(8, endpoint_url=" \t\u3000\u200e")
    host.sql("DELETE FROM bots WHERE id = 9")
    for number in range(1, 11):
        host.add_callbacks(number)
    engine.run()
    assert host.flags() == [DELIVERED] * 3 + [SKIPPED] * 7
    assert (Delivery.objects.count(), host.errors()) == (3, [])


@pytest.mark.mysql
def test_a_zero_date_never_expires(host, bot, engine):
    host.sql("SET SESSION sql_mode = ''")
    host.sql("UPDATE bots SET expired_date = '0000-00-00 00:00:00'")
    host.add_tags(1)
    engine.run()
    assert host.flags(TAGS) == [DELIVERED]


def test_switching_off_skips_what_is_waiting(host, bot, receiver, engine):
    host.add_callbacks(1)
    engine.take_in()
    host.change(1, is_enabled=0)
    engine.run()
    assert (host.flags(), host.errors(), receiver.requests) == ([SKIPPED], [], [])


def test_values_survive_as_text(host, bot, receiver, engine):
    chance = random.Random(7)
    values = ["".join(chance.choices("\"\\/\n\r\t\x00\x1f%s{}' 山😀\u2028é", k=12)) for _ in range(50)]
    for value in [*values, None]:
        host.add_friend_info(1, value=value)
    engine.run()
    (request,) = receiver.requests
    assert [event["value"] for event in request.json["events"]] == [*values, ""]
    assert request.body == json.dumps(request.json, ensure_ascii=False, separators=(",", ":")).encode()


def test_interleaved_rows_fill_as_few_requests_as_possible(host, bot, receiver, engine):
    host.add_bot(2, lme=receiver.url("/other"))
    rows = [{"bot_id": 1 + n % 2, "line_user_id": 999 if n % 700 == 0 else 1, "tag_id": n} for n in range(12_100)]
    host.insert(TAGS, [row | {"action": 1, "created_at": ago()} for row in rows])
    # Each batch leaves at once, so that topping up cannot hide one that was packed short.
    (source, _) = active_channels()["lme"].sources
    while source.take_in():
        engine.send()
    batches = sorted(request.tag_ids for request in receiver.to("/lme"))
    assert list(map(len, batches)) == [1000] * 6 + [32]
    assert [tag for batch in batches for tag in batch] == [n for n in range(0, 12_100, 2) if n % 700]


def test_a_backlog_longer_than_a_page_still_gives_full_requests(host, bot, receiver, engine):
    host.add_tags(2, range(300))
    host.add_tags(1, range(51_000))
    (source, _) = active_channels()["lme"].sources
    while source.take_in():
        engine.send()
    assert [len(request.tag_ids) for request in receiver.requests] == [1000] * 51


def test_rows_join_a_request_only_until_it_is_claimed(host, bot, receiver, engine):
    receiver.default = 500
    for tags in ([1], [2, 3]):
        host.add_tags(1, tags)
        engine.take_in()
    engine.send()
    host.add_tags(1, [4])
    engine.run()
    assert [request.tag_ids for request in receiver.requests] == [[1, 2, 3], [4]]


def test_rows_that_cannot_be_built_fail_alone_and_without_an_error_row(host, bot, receiver, engine):
    host.add_callbacks(1, [None, "", "{}"])
    host.add_tags(1, line_user_id=999)
    host.add_tags(1, action=9)
    host.add_tags(1, [3])
    engine.run()
    assert host.flags() == host.flags(TAGS) == [FAILED, FAILED, DELIVERED]
    assert sorted(Delivery.objects.filter(cause="unbuildable").values_list("detail", flat=True)) == [
        "Action code 9 is unknown",
        "Friend 999 is not in line_user, or has no LINE id",
        *["The row's request is empty"] * 2,
    ]
    assert (host.errors(), host.setting(1, "notify_consecutive_failure_count")) == ([], 0)


def test_a_row_is_taken_in_again_once_it_is_fixed(host, bot, receiver, engine):
    host.add_friend_info(1, line_user_id=999)
    engine.run()
    ids = [Delivery.objects.get().pk]
    assert replay.replay(ids, active_channels()).unbuildable == 1
    host.insert("line_user", [{"id": 999, "line_id": "U999"}])
    assert replay.replay(ids, active_channels()).queued == 1
    engine.run()
    assert (host.flags(FRIEND_INFO), receiver.requests[0].json["events"][0]["line_friend_id"]) == ([DELIVERED], "U999")


def test_a_rescan_finds_the_link_before_it_would_skip(host, bot, receiver, engine):
    host.add_callbacks(1)
    engine.run()
    host.sql(f"UPDATE {CALLBACKS} SET status_sync = NULL")
    host.change(1, is_enabled=0)
    engine.run()
    assert (host.flags(), len(receiver.requests)) == ([DELIVERED], 1)


def test_a_reused_id_is_a_new_row(host, bot, receiver, engine):
    host.add_callbacks(1, numbered(1), id=5)
    engine.take_in()
    engine.send()
    host.sql(f"DELETE FROM {CALLBACKS}")
    host.add_callbacks(1, numbered(1, start=1), id=5)
    engine.write_back()
    assert host.flags() == [None]
    engine.run()
    assert ([request.json["n"] for request in receiver.requests], host.flags()) == ([0, 1], [DELIVERED])


def test_a_channel_left_out_is_untouched(host, bot, engine, settings):
    settings.RELAY_CHANNELS = ["lme"]
    host.add_callbacks(1)
    host.add_tags(1)
    engine.run()
    assert (host.flags(), host.flags(TAGS), Queued.objects.count()) == ([None], [DELIVERED], 0)


def test_rows_do_not_join_a_request_that_may_have_arrived_before_a_fault_of_ours(host, bot, engine, settings):
    settings.RELAY_LME_ORDERED = True
    host.add_tags(1, [1])
    engine.take_in()
    (claim,) = claims.claim([Delivery.objects.get().pk], timedelta(seconds=40))
    settle(active_channels()["lme"], [(claim, LocalFault("The proxy closed the connection"))])
    host.add_tags(1, [2])
    engine.take_in()
    assert list(Delivery.objects.values_list("items", flat=True)) == [1, 1]
