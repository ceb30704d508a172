"""Error rows, counters and final flags."""

from datetime import timedelta

import pytest

from relay.delivery.history.retention import remove_finished
from relay.delivery.integration.registry import active_channels
from relay.delivery.models import Delivery, Unreported
from relay.delivery.queue import controls
from relay.delivery.replays import replay
from relay.demo.encryption import encrypt
from relay.lme.models import ErrorRow, Link
from tests.support.host import CALLBACKS, DELIVERED, FAILED, SKIPPED, TAGS, TAKEN
from tests.support.receiver import hang, reset
from tests.support.site import SECRET

COUNTER = "consecutive_failure_count"


@pytest.fixture(autouse=True)
def bot(host, receiver, settings):
    settings.RELAY_LME_RETRY = timedelta()
    host.add_bot(1, line=receiver.url("/line"), lme=receiver.url("/lme"))


def replay_all():
    return replay.replay(list(Delivery.objects.values_list("pk", flat=True)), active_channels())


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (404, ("NOT_FOUND", 404)),
        (403, ("UNAUTHORIZED", 403)),
        (503, ("UNAVAILABLE", 503)),
        (502, ("SERVER_ERROR", 502)),
        (408, ("OTHER", 408)),
        (301, ("OTHER", 301)),
        (reset, ("OTHER", None)),
        (hang, ("TIMEOUT", 408)),
    ],
)
def test_the_error_code_names_the_last_attempt(host, receiver, engine, settings, answer, error):
    settings.RELAY_LME_TIMEOUT = timedelta(seconds=0.3 if answer is hang else 15)
    receiver.default = answer
    host.add_callbacks(1, type=None, id=9)
    engine.run()
    assert (host.errors(), host.flags(), host.setting(1, COUNTER)) == ([(1, 1, 9, "unknown", *error)], [FAILED], 1)
    row, delivery = ErrorRow.objects.get(), Delivery.objects.get()
    assert (delivery.attempts, row.occurred_at) == (3, delivery.finished_at.replace(microsecond=0))


def test_an_unusable_url_is_a_failure_to_connect(host, engine):
    host.change(1, notify_endpoint_url="http://plain.invalid/")
    host.add_friend_info(1)
    engine.run()
    assert host.errors() == [(1, 2, 1, "friend_info", "CONNECT_FAILED", None)]


@pytest.mark.parametrize(
    ("statuses", "counter"), [([500, 500], 7), ([500, 200], 0), ([200, 500], 1), ([500, 200, 500, 500], 2)]
)
def test_writing_back_twice_counts_once(host, receiver, engine, statuses, counter):
    host.change(1, **{COUNTER: 5})
    for receiver.default in statuses:
        host.add_callbacks(1)
        engine.take_in()
        engine.send()
    reports = list(Unreported.objects.all())
    for _ in range(2):
        engine.write_back()
        assert (host.setting(1, COUNTER), len(host.errors())) == (counter, statuses.count(500))
        Unreported.objects.bulk_create(reports)


def test_a_replay_waits_for_the_write_back_and_adds_no_error(host, receiver, engine):
    receiver.default = 500
    host.add_callbacks(1)
    engine.take_in()
    engine.send()
    assert replay_all().not_ready == 1
    engine.write_back()
    for receiver.default, flag, counter in ((500, FAILED, 1), (200, DELIVERED, 0), (500, DELIVERED, 0)):
        assert replay_all().queued == 1
        engine.run()
        assert (host.flags(), len(host.errors()), host.setting(1, COUNTER)) == ([flag], 1, counter)
    assert len({(request.delivery_id, request.body) for request in receiver.requests}) == 1


def test_a_cancelled_delivery_is_skipped_until_it_is_replayed(host, engine):
    host.add_tags(1, [1, 2])
    engine.take_in()
    assert controls.cancel([Delivery.objects.get().pk]) == 1
    engine.run()
    assert host.flags(TAGS) == [SKIPPED] * 2
    replay_all()
    engine.run()
    assert host.flags(TAGS) == [DELIVERED] * 2


def test_a_hold_uses_no_attempts_and_ends_after_30_days(host, receiver, engine, clock):
    host.change(1, signing_secret=None)
    host.add_tags(1)
    for days, flag in ((0, TAKEN), (29, TAKEN), (1.1, FAILED)):
        clock.advance(days=days)
        engine.run()
        assert host.flags(TAGS) == [flag]
    delivery = Delivery.objects.get()
    assert (delivery.cause, delivery.attempts, host.errors(), receiver.requests) == ("held_too_long", 0, [], [])


def test_an_older_app_key_still_opens_secrets(host, receiver, engine, settings):
    settings.LARAVEL_PREVIOUS_KEYS = [b"o" * 32]
    host.change(1, signing_secret=encrypt(SECRET, b"o" * 32))
    host.add_tags(1)
    engine.run()
    assert receiver.requests[0].is_signed_with(SECRET)


def test_retention_keeps_what_a_rescan_would_need(host, receiver, engine, clock):
    host.add_callbacks(1, ["{}", "[]"])
    engine.run()
    host.sql(f"UPDATE {CALLBACKS} SET status_sync = NULL WHERE id = 2")
    assert sum(remove_finished(clock() + timedelta(days=1), active_channels())) == 1
    engine.run()
    assert (Link.objects.get().row_id, host.flags(), len(receiver.requests)) == (2, [DELIVERED] * 2, 2)


def test_a_full_counter_stays_full(host, receiver, engine):
    receiver.default = 500
    host.change(1, consecutive_failure_count=2**31 - 1)
    host.add_callbacks(1)
    engine.run()
    assert (host.flags(), len(host.errors()), host.setting(1, COUNTER)) == ([FAILED], 1, 2**31 - 1)


def test_a_row_that_missed_its_first_flag_gets_no_final_one_before_its_error_row(host, receiver, engine):
    receiver.default = 500
    host.add_callbacks(1)
    engine.take_in()
    engine.send()
    host.sql(f"UPDATE {CALLBACKS} SET status_sync = NULL")
    engine.take_in()
    assert (host.flags(), host.errors()) == ([TAKEN], [])
    engine.write_back()
    assert (host.flags(), len(host.errors()), host.setting(1, COUNTER)) == ([FAILED], 1, 1)
