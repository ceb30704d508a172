"""One of the databases goes back in time."""

from datetime import timedelta

import pytest
from django.db import connection, transaction

from relay.delivery import sql
from relay.delivery.health import timeline
from relay.delivery.integration.registry import active_channels
from relay.delivery.models import Delivery, Queued
from relay.delivery.queue import controls
from relay.lme.intake import audit
from tests.console.browsing import BOTS, ERRORS, words
from tests.operations.history import run
from tests.support.host import CALLBACKS, DELIVERED, FAILED, SKIPPED, TAGS, TAKEN, ago, numbered

COUNTER = "consecutive_failure_count"
REMOVE = 2


@pytest.fixture(autouse=True)
def bot(host, receiver, settings):
    settings.RELAY_LME_RETRY = timedelta()
    host.add_bot(1, line=receiver.url("/line"), lme=receiver.url("/lme"))


def back_up():
    """Returns a function that puts the relay's tables back as they are now."""
    tables = [name for name in connection.introspection.table_names() if name.startswith("relay_")]
    saved = {table: sql.select(f"SELECT * FROM {table}") for table in tables}

    def restore():
        with connection.constraint_checks_disabled(), transaction.atomic(), connection.cursor() as cursor:
            for table, rows in saved.items():
                cursor.execute(f"DELETE FROM {table}")
                if rows:
                    cursor.executemany(f"INSERT INTO {table} VALUES ({sql.marks(rows[0])})", rows)

    return restore


def changes(receiver):
    return [(event["action"], *event["tag_ids"]) for each in receiver.to("/lme") for event in each.json["events"]]


def test_lost_rows_are_taken_again_under_their_ids(host, receiver, engine, operator, monkeypatch):
    monkeypatch.setattr(audit, "_PAGE", 2)
    engine.run()
    restore = back_up()
    host.add_callbacks(1, numbered(5))
    engine.take_in()
    engine.send()
    restore()
    assert "has lost its delivery" in words(operator.get(f"{BOTS}trace/", {"bot": 1}))
    engine.run()
    assert host.flags() == [DELIVERED] * 5
    assert timeline.open_loss()
    assert (len(receiver.requests), len({(each.delivery_id, each.body) for each in receiver.requests})) == (10, 5)


def test_a_row_that_was_taken_after_the_audit_had_passed_it_is_found_too(host, engine):
    host.add_callbacks(1, status=0, created_at=ago(hours=1))
    host.add_callbacks(1)
    for _ in range(2):
        engine.run()
    restore = back_up()
    host.sql(f"UPDATE {CALLBACKS} SET status = 2")
    engine.take_in()
    restore()
    engine.run()
    assert host.flags() == [DELIVERED] * 2


def test_a_lost_change_does_not_undo_a_newer_one(host, receiver, engine):
    engine.run()
    host.add_tags(1, [7, 8], status_sync=TAKEN)
    host.add_tags(1, [7], action=REMOVE, status_sync=DELIVERED)
    engine.run()
    assert (changes(receiver), host.flags(TAGS)) == ([("add", 8)], [SKIPPED, DELIVERED, DELIVERED])


@pytest.mark.parametrize("flag", ["NULL", TAKEN])
@pytest.mark.parametrize("loses_errors", [False, True])
def test_the_host_losing_our_flags_sends_nothing_twice(host, receiver, engine, flag, loses_errors):
    for receiver.default in (200, 500):
        host.add_callbacks(1)
        engine.run()
    receiver.requests.clear()
    host.sql(f"UPDATE {CALLBACKS} SET status_sync = {flag}")
    if loses_errors:
        host.sql("DELETE FROM webhook_relay_error")
        host.change(1, **{COUNTER: 0})
    engine.run()
    assert (host.flags(), receiver.requests) == ([DELIVERED, FAILED], [])
    assert (len(host.errors()), host.setting(1, COUNTER)) == (1, 1)


@pytest.mark.parametrize("had_started", [True, False])
def test_what_failed_after_the_backup_can_be_replayed(host, receiver, engine, operator, had_started):
    if had_started:
        engine.run()
    restore = back_up()
    receiver.default = 500
    host.add_callbacks(1)
    host.add_tags(1, [7, 8])
    engine.run()
    receiver.default = 200
    host.add_tags(1, [7], action=REMOVE)
    engine.run()
    first_id, errors = receiver.to("/line")[0].delivery_id, host.errors()
    restore()
    receiver.requests.clear()
    engine.run()
    assert (receiver.requests, Delivery.objects.filter(state="failed", cause="lost").count()) == ([], 2)
    assert "Not kept" not in words(operator.get(ERRORS))
    run("relay_replay", "--since", "1d", "--cause", "lost", "--yes")
    engine.run()
    assert ([each.delivery_id for each in receiver.to("/line")], changes(receiver)) == ([first_id], [("add", 8)])
    assert (host.flags(), host.flags(TAGS), host.errors()) == ([DELIVERED], [SKIPPED, DELIVERED, DELIVERED], errors)


def test_what_the_backup_holds_as_waiting_ends_as_the_flags_say(host, receiver, engine):
    host.add_tags(1, [7])
    engine.take_in()
    restore = back_up()
    for receiver.default in (500, 200):
        engine.run()
        host.add_tags(1, [7], action=REMOVE)
    host.sql(f"DELETE FROM {TAGS} WHERE id = 3")
    restore()
    receiver.requests.clear()
    active_channels()["lme"].before_sending()
    assert not Queued.objects.exists()
    engine.run()
    assert (receiver.requests, host.flags(TAGS), len(host.errors())) == ([], [FAILED, DELIVERED], 1)


def test_no_event_joins_a_request_whose_attempt_was_lost(host, receiver, engine):
    host.add_tags(1, [7])
    engine.take_in()
    restore = back_up()
    engine.send()
    restore()
    connection.close()
    host.add_tags(1, [8])
    engine.run()
    first_id = receiver.requests[0].delivery_id
    assert [each.tag_ids for each in receiver.requests if each.delivery_id != first_id] == [[8]]


def test_after_a_restore_a_backlog_that_still_waits_hides_nothing_behind_it(host, receiver, engine, clock, monkeypatch):
    monkeypatch.setattr(audit, "_QUEUED_PER_PAGE", 1)
    host.add_bot(2, lme=receiver.url("/paused"))
    controls.pause("lme:2")
    for bot in (2, 1):
        host.add_tags(bot, [7])
        engine.take_in()
    restore = back_up()
    engine.run()
    restore()
    timeline.note_loss(clock())
    active_channels()["lme"].before_sending()
    assert list(Queued.objects.values_list("destination", flat=True)) == ["lme:2"]


def test_a_table_with_no_flag_keeps_its_ids_and_its_one_error_row(host, receiver, engine, settings, clock):
    settings.RELAY_CALLBACK_FLAG_COLUMN = None
    engine.run()
    restore = back_up()
    receiver.default = 500
    host.add_callbacks(1, numbered(2))
    engine.run()
    restore()
    clock.advance(hours=5)
    engine.run()
    assert (len(receiver.requests), len({each.delivery_id for each in receiver.requests})) == (12, 2)
    assert (len(host.errors()), host.setting(1, COUNTER)) == (2, 2)


def test_a_lost_request_of_channel_2_gets_no_second_error_row(host, receiver, engine, clock):
    engine.run()
    restore = back_up()
    receiver.default = 500
    host.add_tags(1, [7, 8])
    engine.run()
    restore()
    host.sql(f"UPDATE {TAGS} SET status_sync = {TAKEN}")  # the loss came between the error row and the flags
    clock.advance(minutes=1)
    engine.run()
    assert len({each.delivery_id for each in receiver.requests}) == 2
    assert (len(host.errors()), host.setting(1, f"notify_{COUNTER}"), host.flags(TAGS)) == (1, 1, [FAILED] * 2)


def test_a_taken_row_that_is_older_than_our_records_is_left_to_an_operator(host, receiver, engine):
    host.add_callbacks(1, status_sync=TAKEN, created_at=ago(days=90))
    host.add_callbacks(1, status_sync=FAILED, created_at=ago(days=90))
    engine.run()
    assert (receiver.requests, host.errors(), host.flags()) == ([], [], [FAILED] * 2)
    assert list(Delivery.objects.values_list("reference", "cause")) == [(1, "lost")]


def test_a_row_that_is_changed_and_changed_back_does_not_stall_intake(host, receiver, engine):
    host.add_callbacks(1, ["a"])
    for body in ("b", "a", ""):
        engine.run()
        host.sql(f"UPDATE {CALLBACKS} SET request = %s, status_sync = NULL", [body])
    assert [each.body for each in receiver.requests] == [b"a", b"b", b"a"]


def test_the_ids_of_one_second_follow_their_rows_and_a_waiting_delivery_has_no_detail(host, engine):
    host.add_callbacks(1, numbered(50), created_at=ago())
    engine.take_in()
    by_id = list(Delivery.objects.order_by("uuid").values_list("reference", "detail"))
    assert by_id == [(row, "") for row in range(1, 51)]


def test_the_rule_for_ids_does_not_change(host, receiver, engine, settings):
    host.add_callbacks(1, ["{}"], id=7, created_at="2026-12-01 09:00:00")
    run("relay_baseline", "--send-all")
    engine.run()
    assert receiver.requests[0].delivery_id == "01a22ee6-b000-7000-8007-7070f0edfd25"
