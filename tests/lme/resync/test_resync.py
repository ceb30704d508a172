import random
from datetime import timedelta

import pytest
from django.core.management import CommandError

from relay.delivery.health import timeline
from relay.delivery.models import Delivery, Queued
from relay.delivery.queue import controls
from relay.lme.events import payload
from relay.lme.host import history_scan
from relay.lme.models import Resync, ResyncPoints, ResyncSubject
from relay.lme.resync import resyncs, sending
from tests.console.browsing import BOTS, Page, agree, log_in, words
from tests.operations.history import run
from tests.support.host import DELIVERED, FAILED, FRIEND_INFO, SKIPPED, TAGS, ago

ADD, REMOVE = 1, 2
SET, CLEAR, PLUS = 1, 3, 4
OLD = {"status_sync": DELIVERED, "created_at": "2020-01-01 00:00:00"}


@pytest.fixture(autouse=True)
def bot(host, receiver, settings, monkeypatch):
    settings.RELAY_LME_RETRY = timedelta()
    settings.RELAY_FRIEND_INFO_ACTIONS = {SET: "set", CLEAR: "clear", PLUS: "point_plus"}
    monkeypatch.setattr(resyncs, "sleep", lambda seconds: None)
    host.add_bot(1, lme=receiver.url())


def finish(engine):
    for _ in range(50):
        engine.run_jobs()
        engine.run()
        if not Resync.objects.filter(finished_at=None).exists():
            return
    pytest.fail("the resync does not end")


def sent(receiver):
    return [
        (event["lmessage_friend_id"], event.get("field_id") or event["tag_ids"][0], event["action"], event.get("value"))
        for request in receiver.requests
        for event in request.json["events"]
    ]


def test_it_sends_the_newest_row_of_each_subject_and_writes_nothing(host, receiver, engine, monkeypatch):
    monkeypatch.setattr(history_scan, "IDS_PER_STEP", 2)
    host.add_tags(1, [7, 8], **OLD)
    host.add_tags(2, [9], **OLD)
    host.add_tags(1, [7], action=REMOVE, id=4_000_000_000, **OLD | {"status_sync": SKIPPED})
    host.add_friend_info(1, field=-2, value="a", **OLD)
    host.add_friend_info(1, field=-2, action=CLEAR, **OLD | {"status_sync": FAILED})
    host.change(1, notify_consecutive_failure_count=3)
    flags = host.flags(TAGS), host.flags(FRIEND_INFO)
    output = run("relay_resync", "--bot", "1", "--yes")
    assert all(text in output for text in ("to bot 1: 3.", "only what the history tables still hold"))
    finish(engine)
    assert sorted(sent(receiver)) == [(1, -2, "clear", None), (1, 7, "remove", None), (1, 8, "add", None)]
    assert (host.flags(TAGS), host.flags(FRIEND_INFO)) == flags
    assert host.setting(1, "notify_consecutive_failure_count") == 3


@pytest.mark.parametrize("friend", ["2", "u2"])
def test_one_friend(host, receiver, engine, friend):
    for number in (1, 2):
        host.add_tags(1, line_user_id=number, **OLD)
    run("relay_resync", "--bot", "1", "--friend", friend, "--yes")
    finish(engine)
    assert sent(receiver) == [(2, 7, "add", None)]


def test_points_go_from_the_last_value_and_what_cannot_be_sent_is_counted(host, receiver, engine, operator):
    rows = [(1, PLUS), (1, SET), (1, PLUS), (1, PLUS), (2, PLUS), (3, 99), (3, PLUS)]
    for value, (field, action) in enumerate(rows):
        host.add_friend_info(1, field, action, str(value), **OLD)
    host.add_tags(1, line_user_id=999, **OLD)
    assert "1 field is left out" in run("relay_resync", "--bot", "1", "--yes")
    finish(engine)
    assert sent(receiver) == [(1, 1, "set", "1"), (1, 1, "point_plus", "2"), (1, 1, "point_plus", "3")]
    assert "2 tags and fields were left out" in words(
        operator.get(f"/admin/lme/resync/{Resync.objects.get().pk}/change/")
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_copy_ends_right_whatever_is_written_meanwhile(host, receiver, engine, monkeypatch, seed):
    monkeypatch.setattr(payload, "MOST_PER_REQUEST", 3)
    monkeypatch.setattr(sending, "_MOST_POINT_CHANGES", 4)
    monkeypatch.setattr(resyncs, "_REQUESTS_QUEUED", 1)
    dice, truth = random.Random(seed), {}

    def write(action=None, subject=None, **columns):
        friend, field = subject or dice.choice(list(truth))
        action, value = action or dice.choice([SET, PLUS, PLUS, PLUS]), dice.randrange(1, 100)
        truth[friend, field] = value if action == SET else truth[friend, field] + value
        host.add_friend_info(1, field, action, str(value), line_user_id=friend, **columns)

    for subject in [(friend, field) for friend in (1, 2, 3, 4) for field in (-1, 1)]:
        write(SET, subject, **OLD)
    for _ in range(15):
        write(**OLD)
    write()
    run("relay_resync", "--bot", "1", "--yes")
    for _ in range(40):
        dice.choice([write, write, engine.take_in, engine.send, resyncs.advance_all])()
    finish(engine)
    copy = {}
    for friend, field, action, value in sent(receiver):
        copy[friend, field] = int(value) + (0 if action == "set" else copy.get((friend, field), 0))
    assert copy == truth


def test_replays_undo_neither_a_resync_nor_what_came_after_one(host, receiver, engine):
    receiver.default = 500
    host.add_friend_info(1, action=SET, value="10", **OLD)
    host.add_friend_info(1, action=PLUS, value="1")
    host.add_tags(1, [7, 8], **OLD)
    engine.run()
    run("relay_resync", "--bot", "1", "--yes")
    receiver.default = lambda request: request.reply(500 if b'"tag"' in request.body else 200)
    finish(engine)
    assert len(host.errors()) == 1
    receiver.default = 200
    host.add_tags(1, [7], action=REMOVE)
    engine.run()
    receiver.requests.clear()
    run("relay_replay", "--since", "1h", "--yes")
    engine.run()
    assert sent(receiver) == [(1, 8, "add", None)]


def test_few_requests_wait_and_cancelling_ends_them(host, receiver, engine, monkeypatch):
    monkeypatch.setattr(payload, "MOST_PER_REQUEST", 2)
    host.add_tags(1, range(30), **OLD)
    run("relay_resync", "--bot", "1", "--yes")
    assert "under way already" in run("relay_resync", "--bot", "1", "--yes")
    engine.run_jobs()
    assert Queued.objects.count() == 4
    assert "1 resync was cancelled" in run("relay_resync", "--bot", "1", "--cancel")
    finish(engine)
    assert (receiver.requests, set(Delivery.objects.values_list("state", flat=True))) == ([], {"cancelled"})


def test_switching_the_channel_off_cancels_it(host, receiver, engine):
    host.add_tags(1, **OLD)
    run("relay_resync", "--bot", "1", "--yes")
    host.change(1, notify_is_enabled=0)
    finish(engine)
    assert list(Resync.objects.values_list("state", "reason")) == [("cancelled", "The channel is off")]


def test_a_restore_cancels_it(host, receiver, engine, clock):
    host.add_tags(1, **OLD)
    run("relay_resync", "--bot", "1", "--yes")
    engine.run_jobs()
    timeline.note_loss(clock())
    finish(engine)
    assert (Resync.objects.get().state, receiver.requests) == ("cancelled", [])


def test_what_cannot_start_says_why_and_a_no_sends_nothing(host, receiver, engine, monkeypatch):
    host.add_bot(2)
    host.add_tags(1, **OLD)
    monkeypatch.setattr("builtins.input", lambda question: "n")
    for arguments, reason in (
        (["--bot", "3"], "Bot 3 is unknown"),
        (["--bot", "2"], "The channel is off"),
        (["--bot", "1", "--friend", "999"], "Friend 999 is unknown"),
        (["--bot", "1"], "Nothing was sent"),
    ):
        with pytest.raises(CommandError, match=reason):
            run("relay_resync", *arguments)
    assert "Friend U999 is unknown" in run("relay_resync", "--bot", "1", "--friend", "U999")
    host.add_tags(1, created_at=ago(days=2))
    with pytest.raises(CommandError, match="relay_baseline"):
        run("relay_resync", "--bot", "1")
    finish(engine)
    assert receiver.requests == []


def press(client, response, action):
    page = Page(response)
    (button,) = [button for button in page.buttons if button["formaction"].endswith(f"/{action}/")]
    return page.press(button).send(client)


def test_the_button_counts_first_and_sends_once(host, receiver, engine, operator):
    host.add_tags(1, [7, 8], **OLD)
    controls.pause("lme:1")
    counted = agree(operator, press(operator, operator.get(f"{BOTS}1/change/"), "resync"))
    assert all(text in words(counted) for text in ("Send 2 events to bot 1", "is paused", "No worker is alive"))
    engine.run_jobs()
    assert not Delivery.objects.exists()
    assert log_in("Viewer").post("/admin/lme/resync/send/", {"only": Resync.objects.get().pk}).status_code == 403
    assert "The resync has started" in words(press(operator, counted, "send"))
    controls.resume("lme:1")
    finish(engine)
    assert "Delivered 2" in words(operator.get(Page(counted).address))
    assert "in resync" in words(operator.get(f"/admin/delivery/delivery/{Delivery.objects.get().pk}/change/"))
    assert "Finished" in words(operator.get("/admin/lme/resync/", {"q": "Bot 1"}))


def test_an_unconfirmed_count_expires_and_old_resyncs_are_removed(host, engine, clock):
    host.add_friend_info(1, **OLD)
    host.add_friend_info(1, action=PLUS, **OLD)
    resync = resyncs.start(1, None, "ann")
    engine.run_jobs()
    clock.advance(minutes=61)
    assert not resyncs.confirm(resync.pk)
    engine.run_jobs()
    list(resyncs.remove_finished(clock() - timedelta(days=1)))
    assert [model.objects.count() for model in (Resync, ResyncSubject, ResyncPoints)] == [1, 0, 0]
    list(resyncs.remove_finished(clock()))
    assert not Resync.objects.exists()
