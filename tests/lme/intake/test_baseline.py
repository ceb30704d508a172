from argparse import ArgumentTypeError
from datetime import UTC, datetime, timedelta
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from relay.delivery.integration.registry import active_channels
from relay.lme.intake import baseline
from relay.management.arguments import host_time
from tests.support.host import DELIVERED, SKIPPED, TAGS, ago, numbered


def run(*arguments):
    call_command("relay_baseline", *arguments, stdout=(output := StringIO()))
    return output.getvalue()


@pytest.fixture(params=["status_sync", None])
def history(request, host, receiver, settings):
    settings.RELAY_CALLBACK_FLAG_COLUMN = request.param
    host.add_bot(1, line=receiver.url("/line"), lme=receiver.url("/lme"))
    for n, created_at in enumerate([ago(days=400), None, ago(days=2), ago(days=30), ago(hours=1)]):
        host.add_callbacks(1, numbered(1, start=n), created_at=created_at)
    return lambda: sorted(request.json["n"] for request in receiver.to("/line"))


def test_history_waits_and_other_tables_go_on(host, engine, history):
    host.add_tags(1)
    engine.run()
    output = run()
    assert "callback_event: 5 unseen rows, 4 of them undated or before" in output
    assert output.count("awaits a baseline") == 1
    engine.run()
    assert (history(), set(host.flags()), host.flags(TAGS)) == ([], {None}, [DELIVERED])


def test_skip_before(engine, history):
    assert "3 are skipped" in run("--skip-before", ago(days=3))
    engine.run()
    assert history() == [2, 4]


def test_send_all_and_later_backlogs_of_any_age(host, engine, history):
    run("--send-all")
    host.add_callbacks(1, numbered(1, start=5), created_at=ago(days=900))
    assert "It has started" in run("--skip-before", "now")
    engine.run()
    assert history() == [0, 1, 2, 3, 4, 5]


def test_a_started_table_is_skipped_only_by_name(engine, history):
    run("--send-all")
    run("--skip-before", ago(days=1), "--table", " Callback_Event")
    engine.run()
    assert history() == [4]
    with pytest.raises(CommandError, match="'tags' is not a source table"):
        run("--send-all", "--table", "tags")


def test_a_baseline_that_is_cut_short_sends_nothing_and_resumes(engine, history, clock, monkeypatch):
    monkeypatch.setattr(baseline, "_SKIP_BATCH", 2)
    steps = baseline.skip_before(active_channels()["line"].sources[0], clock() - timedelta(days=1))
    assert (next(steps), next(steps)) == (2, 2)
    engine.run()
    assert history() == []
    run("--skip-before", ago(days=1))
    engine.run()
    assert history() == [4]


def test_another_pending_value_is_a_first_start_again(host, receiver, engine, settings):
    host.add_bot(1, lme=receiver.url())
    engine.run()
    host.add_tags(1, created_at=ago(days=2), status_sync=0)
    settings.RELAY_FLAG_PENDING = 0
    engine.run()
    assert host.flags(TAGS) == [0]
    run("--skip-before", "now")
    host.add_tags(1, created_at=ago(days=2))
    settings.RELAY_FLAG_PENDING = None
    engine.run()
    assert host.flags(TAGS) == [SKIPPED, None]


@pytest.mark.parametrize("ahead", [timedelta(minutes=2), timedelta(days=365)])
def test_a_time_in_the_future_skips_nothing(host, history, ahead):
    with pytest.raises(CommandError, match="is in the future"):
        run("--skip-before", ago(seconds=-ahead.total_seconds()), "--trust-dates")
    assert set(host.flags()) == {None}
    assert "awaits a baseline" in run()


def test_one_table_with_shifted_dates_stops_them_all_unless_they_are_trusted(host, history):
    host.add_tags(1, created_at=ago(hours=-9))
    assert "in the future. Check HOST_TIME_ZONE" in run()
    with pytest.raises(CommandError, match=r"newest row of tag_history .* Nothing was skipped"):
        run("--skip-before", "1d")
    assert set(host.flags()) == {None}
    assert "4 are skipped" in run("--skip-before", "1d", "--trust-dates")


@pytest.mark.parametrize(
    "typed",
    [
        "2026-12-01",
        " '2026/12/1' ",
        "2026-12-01  0:00",
        "２０２６-１２-０１",
        "2026-11-30t15:00z",
        "2026-11-30 16:00+01:00",
    ],
)
def test_times_as_people_type_them(typed):
    assert host_time(typed) == datetime(2026, 11, 30, 15, tzinfo=UTC)


@pytest.mark.parametrize("typed", ["", "soon", "2026-13-01", "0001-01-01"])
def test_what_is_not_a_time(typed):
    with pytest.raises(ArgumentTypeError, match="is not a time"):
        host_time(typed)
