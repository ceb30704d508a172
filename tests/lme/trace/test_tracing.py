import json
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.db import connections
from django.test.utils import CaptureQueriesContext

from relay.delivery import clock as relay_clock
from relay.delivery.models import Delivery, Queued
from relay.delivery.queue import controls
from relay.lme.models import SkipReason
from relay.lme.trace import search, tracing
from relay.lme.trace.query import TraceQuery, parse_friend
from tests.operations.history import add_worker, exhaust
from tests.support.host import CALLBACKS, TAGS, ago

MESSAGE = '{"events":[{"source":{"userId":"U2"},"message":{"text":"private words"}}]}'


def trace(bot=1, minutes=60, **more):
    now = relay_clock.now()
    return tracing.run(TraceQuery(bot, now - timedelta(minutes=minutes), now, **more))


def fates(**more):
    return [(entry.status, entry.explanation) for entry in trace(**more).entries]


def command(*args):
    out = StringIO()
    call_command("relay_trace", *args, stdout=out)
    return out.getvalue()


def test_a_row_is_followed_from_unseen_to_delivered(host, receiver, engine):
    host.add_bot(1, lme=receiver.url())
    host.add_tags(1)
    host.add_tags(2)
    assert fates() == [("unseen", "No worker has taken it in yet.")]
    engine.take_in()
    assert fates() == [("waiting", "It waits because no worker is running for its channel.")]
    add_worker()
    assert fates() == [("waiting", "It is due, and waits for a worker.")]
    controls.pause("lme:1", "ann")
    assert "its destination is paused" in fates()[0][1]
    controls.resume("lme:1")
    engine.run()
    ((status, explanation),) = fates()
    assert status == "delivered"
    assert f"in request {receiver.requests[0].delivery_id}" in explanation


def test_a_waiting_row_names_the_request_ahead_of_it(host, receiver, engine):
    host.add_bot(1, line=receiver.url())
    host.add_callbacks(1, ["{}", "{}"])
    engine.take_in()
    first = Delivery.objects.earliest("pk").uuid
    add_worker()
    assert fates()[1] == ("waiting", f"It waits behind a backlog of this bot, which includes request {first}.")
    Queued.objects.exclude(delivery__uuid=first).update(behind=Delivery.objects.get(uuid=first).pk, due_at=None)
    assert fates()[1][1].endswith(f"must go first, and uses no attempts. The one ahead is request {first}.")


def test_rows_that_the_host_keeps_or_repeats_and_held_ones(host, receiver, engine):
    host.add_bot(1, line=receiver.url(), lme=receiver.url())
    host.change(1, signing_secret=None)
    host.add_callbacks(1, status=100, created_at=ago(minutes=3))
    host.add_callbacks(1, status=11, created_at=ago(minutes=2))
    host.add_tags(1)
    engine.run()
    processing, repeat, held = trace().entries
    assert (processing.status, repeat.status, held.status) == ("processing", "skipped", "held")
    assert "repeat from LINE" in repeat.explanation
    assert not repeat.can_be_sent


def test_each_row_of_a_failed_request_links_to_its_error_row(host, receiver, engine, clock):
    receiver.default = 503
    host.add_bot(1, lme=receiver.url())
    host.add_tags(1, [7, 8])
    host.add_tags(1, [9], line_user_id=999)
    exhaust(engine, clock)
    first, second, broken = trace().entries
    ((error,),) = host.sql("SELECT id FROM webhook_relay_error")
    assert [entry.error_row for entry in (first, second, broken)] == [error, error, None]
    assert "Unavailable (503)" in second.explanation
    assert broken.status == "failed"
    assert "Friend 999 is not in line_user" in broken.explanation


def test_a_skip_keeps_the_reason_of_its_time_and_costs_no_record_for_each_row(host, receiver, engine):
    host.add_bot(1)
    host.add_tags(1, range(50))
    engine.run()
    host.change(1, notify_is_enabled=1)
    host.add_tags(1)
    engine.run()
    host.change(1, notify_endpoint_url=receiver.url())
    entries = trace().entries
    assert "The channel is off" in entries[49].explanation
    assert "The URL is blank" in entries[50].explanation
    assert not any(entry.inferred for entry in entries)
    assert SkipReason.objects.count() == 2


def test_a_reason_that_was_not_recorded_is_called_inferred(host):
    host.add_bot(1)
    host.add_tags(1, status_sync=4)
    (entry,) = trace().entries
    assert entry.inferred
    assert "inferred from the settings as they are now: The channel is off" in entry.explanation


def test_a_table_without_a_flag_is_traced_by_its_cursor(host, receiver, engine, settings):
    settings.RELAY_CALLBACK_FLAG_COLUMN = None
    host.add_bot(1)
    host.add_callbacks(1)
    engine.run()
    host.change(1, is_enabled=1, endpoint_url=receiver.url())
    host.add_callbacks(1)
    host.add_callbacks(1, status=0)
    engine.run()
    host.add_callbacks(1)
    assert [status for status, _ in fates()] == ["skipped", "delivered", "processing", "unseen"]


def test_old_rows_before_and_after_the_baseline(host, receiver, engine):
    host.add_bot(1, lme=receiver.url())
    host.add_tags(1, created_at=ago(days=2))
    engine.run()
    assert "left alone until `manage.py relay_baseline`" in fates(minutes=5000)[0][1]
    call_command("relay_baseline", "--skip-before", "1d", stdout=StringIO(), stderr=StringIO())
    assert "older than the baseline" in fates(minutes=5000)[0][1]


def test_the_command_sends_skipped_rows_only_after_a_yes(host, receiver, engine, monkeypatch):
    host.add_bot(1, lme=receiver.url())
    host.add_tags(1, status_sync=4)
    asked = ("--bot", "1", "--since", "1h", "--send-skipped")
    monkeypatch.setattr("builtins.input", lambda _: "")
    with pytest.raises(CommandError, match="Nothing was sent"):
        command(*asked)
    monkeypatch.setattr("builtins.input", lambda _: " Ｙ")
    assert "Rows queued: 1." in command(*asked)
    assert "can be sent: 0." in command(*asked)
    engine.run()
    assert [request.tag_ids for request in receiver.requests] == [[7]]


@pytest.mark.parametrize("typed", ["2", " #２ ", "Friend 2", "U2", "u2", "「U2」\u200b"])
def test_a_friend_is_found_in_all_three_tables_by_either_id(host, typed):
    host.add_bot(1)
    for friend in (2, 20):
        host.add_callbacks(1, [MESSAGE.replace("U2", f"U{friend}")])
        host.add_tags(1, line_user_id=friend)
        host.add_friend_info(1, line_user_id=friend)
    host.add_callbacks(1, ['{"events":[{"source":{"userId":"U3"},"message":{"text":"U2"}}]}'])
    entries = trace(friend=parse_friend(typed)).entries
    assert sorted((entry.table.number, entry.row.id) for entry in entries) == [(1, 1), (2, 1), (3, 1)]


def test_a_long_list_is_continued_without_gaps_or_repeats(host):
    host.add_tags(1, range(7))
    host.add_callbacks(1, ["{}"] * 4)
    seen, after = [], {}
    for _ in range(3):
        page = trace(limit=3, after=after)
        seen += [(entry.table.name, entry.row.id) for entry in page.entries]
        after = page.rest
    assert not after
    assert sorted(seen) == [(CALLBACKS, n) for n in range(1, 5)] + [(TAGS, n) for n in range(1, 8)]


def test_a_range_in_a_long_table_is_found_though_some_dates_are_wrong(host):
    for hours in range(12, 0, -1):
        host.add_tags(2, range(1000), created_at=ago(hours=hours))
        host.add_tags(2, created_at=ago(days=900))
        host.add_tags(1, [hours], created_at=ago(hours=hours))
    now = relay_clock.now()
    found = tracing.run(TraceQuery(1, now - timedelta(hours=7.5), now - timedelta(hours=5.5)))
    assert ([entry.item for entry in found.entries], found.notes) == ([7, 6], [])


def test_a_range_that_is_too_costly_names_the_index_that_then_helps(host, monkeypatch):
    monkeypatch.setattr(search, "MAX_ROWS_READ", 100)
    host.add_tags(2, range(150))
    host.add_tags(1)
    cut = trace()
    (note,) = cut.notes
    assert not cut.entries
    assert "cannot be searched cheaply" in note.text
    assert len(trace(after=cut.rest).entries) == 1
    host.sql(note.index_sql)
    try:
        assert (len(trace().entries), trace().notes) == (1, [])
    finally:
        on_table = "" if connections["host"].vendor == "sqlite" else f" ON {TAGS}"
        host.sql(f"DROP INDEX idx_{TAGS}_bot_id{on_table}")


def test_a_trace_neither_writes_nor_locks_on_the_host(host, receiver, engine):
    host.add_bot(1, lme=receiver.url())
    host.add_tags(1, status_sync=4)
    with CaptureQueriesContext(connections["host"]) as queries:
        assert trace().entries
    assert all(query["sql"].startswith("SELECT") for query in queries)
    assert not any(word in query["sql"] for query in queries for word in ("FOR UPDATE", "SHARE"))


def test_the_command_prints_values_only_when_asked(host, receiver, engine):
    host.add_bot(1, line=receiver.url())
    host.add_callbacks(1, [MESSAGE], created_at=ago(minutes=1))
    host.add_friend_info(1, value="090-1234")
    engine.run()
    asked = ("--bot", "Bot 1", "--since", "1h")
    report = json.loads(command(*asked, "--json"))
    assert report["complete"]
    assert [(row["table"], row["status"], row["delivery_id"]) for row in report["rows"]] == [
        (CALLBACKS, "delivered", receiver.requests[0].delivery_id),
        ("friend_info_history", "skipped", None),
    ]
    for form in ((), ("--json",)):
        for private in ("private words", "090-1234"):
            assert private not in command(*asked, *form)
            assert private in command(*asked, *form, "--values")


@pytest.mark.parametrize(
    ("args", "error"),
    [
        (("--bot", "x", "--since", "1h"), "not a bot's id"),
        (("--bot", "1", "--since", "1h", "--until", "2h"), "--since must be before"),
        (("--bot", "1", "--since", "1h", "--friend", "' OR 1"), "is not a friend"),
        (("--bot", "1", "--since", "1h", "--after", "9:1"), "is not a position"),
        (("--bot", "1", "--since", "1h", "--limit", "0"), "from 1 to"),
    ],
)
def test_the_command_names_what_is_wrong_with_its_input(db, args, error):
    with pytest.raises(CommandError, match=error):
        command(*args)
