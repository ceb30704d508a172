from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from relay.delivery.models import Delivery
from relay.delivery.replays import replay, replay_jobs
from relay.lme import channels
from relay.lme.events import payload
from relay.lme.models import Link
from tests.console.browsing import BOTS, words
from tests.lme.catch_up.steps import ADD, REMOVE, counts, events, fail_for_good, pass_minutes, settle
from tests.operations.history import run
from tests.support.host import DELIVERED, FAILED, FRIEND_INFO, SKIPPED, TAGS
from tests.support.site import SECRET


@pytest.fixture
def failed(host, receiver, engine, clock):
    """One request that adds tags 7 and 8 has failed for good, and the receiver is back. Gives that request."""
    host.add_bot(1, lme=receiver.url())
    host.add_tags(1, [7, 8])
    request = fail_for_good(engine, clock, receiver)[0]
    receiver.default = 200
    return request


def replay_first():
    by_name = {channel.name: channel for channel in channels.enabled()}
    assert replay.replay([Delivery.objects.earliest("pk").pk], by_name, skip_superseded=True).queued


def count_first():
    return channels.LmeChannel().count_superseded([Delivery.objects.earliest("pk").pk])


def test_the_rest_keeps_its_id_and_is_signed_anew(catch_up, failed, host, receiver, engine, operator):
    host.add_tags(1, [7], action=REMOVE)
    settle(engine)
    late = receiver.requests[1]
    assert events(receiver.requests) == [("remove", 7), ("add", 8)]
    assert late.delivery_id == failed.delivery_id
    assert late.is_signed_with(SECRET)
    assert host.flags(TAGS) == [SKIPPED, DELIVERED, DELIVERED]
    assert counts("lme:1") == {"caught_up": 1, "left_out": 1}
    assert "the later row 3 changes the same tag" in words(operator.get(f"{BOTS}trace/", {"bot": 1}))


def test_a_request_with_nothing_left_is_not_sent(catch_up, failed, host, receiver, engine):
    host.add_tags(1, [7, 8], action=REMOVE)
    settle(engine)
    assert events(receiver.requests) == [("remove", 7), ("remove", 8)]
    assert (host.flags(TAGS), len(host.errors())) == ([SKIPPED, SKIPPED, DELIVERED, DELIVERED], 1)
    assert counts("lme:1") == {"left_out": 2}


@pytest.mark.parametrize(("lost_link", "sent"), [(False, [("remove", 7)]), (True, [("add", 7), ("remove", 7)])])
def test_a_later_row_of_the_same_request_is_on_its_way(host, receiver, engine, clock, lost_link, sent):
    host.add_bot(1, lme=receiver.url())
    host.add_tags(1, [7])
    host.add_tags(1, [7], action=REMOVE)
    fail_for_good(engine, clock, receiver)
    if lost_link:
        Link.objects.filter(row_id=1).delete()
    assert count_first() == 2 - len(sent)
    receiver.default = 200
    replay_first()
    engine.run()
    assert events(receiver.requests) == sent


def test_the_count_before_a_replay_sees_what_it_replays_itself(failed, host, receiver, engine, clock):
    host.add_tags(1, [7], action=REMOVE)
    fail_for_good(engine, clock, receiver)
    assert "Superseded events to leave out: 1." in run("relay_replay", "--since", "1h", "--skip-superseded", "--yes")
    receiver.default = 200
    engine.run()
    assert events(receiver.requests) == [("add", 8), ("remove", 7)]


def test_counting_many_bots_takes_no_more_queries_and_keeps_them_apart(host, receiver, engine, clock):
    for bot in range(1, 6):
        host.add_bot(bot, lme=receiver.url())
        host.add_tags(bot, [7])
    fail_for_good(engine, clock, receiver)
    host.add_tags(2, [7], action=REMOVE)
    keys = list(Delivery.objects.values_list("pk", flat=True))
    with CaptureQueriesContext(connection) as for_two:
        channels.LmeChannel().count_superseded(keys[:2])
    with CaptureQueriesContext(connection) as for_all:
        assert channels.LmeChannel().count_superseded(keys) == 1
    assert len(for_all) <= len(for_two)


def test_only_the_same_bot_friend_tag_and_table_supersede(catch_up, failed, host, receiver, engine):
    host.add_bot(2, lme=receiver.url("/other"))
    host.add_tags(2, [7], action=REMOVE)
    host.add_tags(1, [7], action=REMOVE, line_user_id=2)
    host.add_tags(1, [9], action=REMOVE)
    host.add_friend_info(1, field=7)
    settle(engine)
    assert receiver.requests[-1].body == failed.body


def test_each_attempt_judges_afresh_and_a_failed_one_still_flags(failed, host, receiver, engine, clock):
    receiver.default = lambda request: request.reply(503 if request.delivery_id == failed.delivery_id else 200)
    replay_first()
    engine.run()
    host.add_tags(1, [8], action=REMOVE)
    pass_minutes(engine, clock, 2)
    attempts = [request.tag_ids for request in receiver.requests if request.delivery_id == failed.delivery_id]
    assert attempts == [[7, 8], [7], [7]]
    assert (host.flags(TAGS), len(host.errors())) == ([FAILED, SKIPPED, DELIVERED], 1)


def test_a_later_row_counts_until_it_has_failed_for_good(failed, host, receiver, engine, clock):
    host.add_tags(1, [7], action=REMOVE)
    assert count_first() == 1
    engine.take_in()
    assert count_first() == 1
    fail_for_good(engine, clock, receiver)
    assert count_first() == 0


def test_a_later_row_that_was_skipped_or_cannot_be_built_does_not_count(failed, host, engine):
    host.add_tags(1, [7], action=REMOVE, status_sync=SKIPPED)
    host.add_tags(1, [8], action=99)
    assert count_first() == 0
    engine.run()
    assert count_first() == 0


@pytest.mark.parametrize(("later", "supersedes"), [("point_plus", False), ("point_minus", False), ("clear", True)])
def test_adding_points_supersedes_nothing(catch_up, host, receiver, engine, clock, settings, later, supersedes):
    settings.RELAY_FRIEND_INFO_ACTIONS = {1: "point_plus", 2: later}
    host.add_bot(1, lme=receiver.url())
    host.add_friend_info(1, field=-3, value="5")
    fail_for_good(engine, clock, receiver)
    receiver.default = 200
    host.add_friend_info(1, field=-3, action=2, value="2")
    settle(engine)
    assert host.flags(FRIEND_INFO) == [SKIPPED if supersedes else DELIVERED, DELIVERED]


@pytest.mark.parametrize(
    ("options", "sent"), [(("--keep-superseded",), [7, 8]), ((), [8]), (("--skip-superseded",), [8])]
)
def test_an_operators_replay_leaves_them_out_unless_asked(failed, host, receiver, engine, options, sent):
    host.add_tags(1, [7], action=REMOVE)
    engine.run()
    run("relay_replay", failed.delivery_id, "--yes", *options)
    engine.run()
    assert receiver.requests[-1].tag_ids == sent


def test_a_row_that_had_arrived_stays_delivered(host, receiver, engine):
    host.add_bot(1, lme=receiver.url())
    for tags, action in (([7, 8], ADD), ([7], REMOVE)):
        host.add_tags(1, tags, action=action)
        engine.run()
    replay_first()
    engine.run()
    assert (receiver.requests[-1].tag_ids, host.flags(TAGS)) == ([8], [DELIVERED] * 3)


@pytest.mark.parametrize("value", ['"},{"x":"', "\\", "😀 \u2028\x00\x7f/", ""])
def test_parsing_a_body_keeps_the_bytes_of_each_event(value):
    about = payload.friend(1, "U1")
    built = [payload.friend_info(about, {1: "set"}, 1, -2, value.encode(), 4), payload.tag(about, ADD, 7)]
    assert [event.content for event in payload.parse(payload.body(built))] == built


def test_a_failed_row_that_a_job_has_yet_to_queue_is_on_its_way(failed, host, receiver, engine, clock):
    host.add_tags(1, [7], action=REMOVE)
    fail_for_good(engine, clock, receiver)
    job = replay_jobs.create(replay_jobs.Failures(clock() - timedelta(hours=1), clock()), "ann")
    assert count_first() == 1
    replay_jobs.stop(job.pk)
    assert count_first() == 0


def test_a_row_that_had_arrived_supersedes_even_after_a_replay_left_it_out(failed, host, receiver, engine, clock):
    host.add_tags(1, [7, 9], action=REMOVE)
    engine.run()
    arrived = receiver.requests[-1].delivery_id
    host.add_tags(1, [7])
    receiver.default = lambda request: request.reply(200 if request.delivery_id == arrived else 503)
    run("relay_replay", arrived, "--yes")
    pass_minutes(engine, clock, 3)
    assert (host.flags(TAGS)[2:], Link.objects.get(row_id=3).in_body) == ([DELIVERED, DELIVERED, FAILED], False)
    assert count_first() == 1
