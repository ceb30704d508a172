"""In New York the clocks go back on 1 November 2026 at 06:00 UTC, so the hour from 01:00 comes twice."""

import html
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.db import connections

from relay.delivery.integration.registry import active_channels
from relay.operations.parsing import end_time, host_time
from tests.console.browsing import BOTS, ERRORS, OVERVIEW, listed, words

CHANGE = datetime(2026, 11, 1, 6, tzinfo=UTC)
COUNTER = "consecutive_failure_count"


@pytest.fixture(autouse=True)
def new_york(settings, clock, monkeypatch):
    settings.HOST_TIME_ZONE = settings.TIME_ZONE = "America/New_York"
    settings.RELAY_LME_RETRY = timedelta()
    monkeypatch.setitem(vars(connections["host"]), "timezone", ZoneInfo("America/New_York"))
    clock.advance(seconds=(CHANGE - timedelta(minutes=10) - clock()).total_seconds())


@pytest.fixture
def fails_then_arrives(host, receiver, engine, clock):
    """One row fails at 01:50 summer time, and one arrives 20 minutes later, at 01:10."""
    host.add_bot(1, line=receiver.url())
    for receiver.default in (500, 200):
        host.add_callbacks(1)
        engine.run()
        clock.advance(minutes=20)


@pytest.mark.usefixtures("fails_then_arrives")
def test_a_success_in_the_repeated_hour_resets_the_counter(host):
    assert (len(host.errors()), host.setting(1, COUNTER)) == (1, 0)


@pytest.mark.usefixtures("fails_then_arrives")
def test_each_hour_of_the_chart_lists_what_it_counts(operator):
    bars = re.findall(r'<a href="([^"]*)" title="01:00: (\d+) ', operator.get(OVERVIEW).text)
    assert [int(count) for _, count in bars] == [0, 1, 1, 0]
    assert [len(listed(operator.get(html.unescape(link)))) for link, _ in bars] == [0, 1, 1, 0]


@pytest.mark.usefixtures("fails_then_arrives")
def test_a_range_across_the_change_finds_its_rows(operator):
    trace = words(operator.get(f"{BOTS}trace/", {"bot": 1, "since": "45m"}))
    assert re.findall(r"callback_event (\d)", trace) == ["1", "2"]
    assert "Error 1" in trace
    assert "SERVER_ERROR HTTP 500" in words(operator.get(ERRORS, {"since": "45m", "until": "now"}))


def test_a_new_row_in_the_repeated_hour_is_neither_old_nor_stuck(host, clock):
    clock.advance(minutes=15)
    host.add_callbacks(1)
    host.add_callbacks(1, status=0)
    (source,) = active_channels()["line"].sources
    assert clock() - source.unseen(10).oldest < timedelta(minutes=1)
    assert source.stuck(10) is None


def test_a_typed_time_covers_both_unless_it_names_its_zone():
    first, second = CHANGE - timedelta(minutes=30), CHANGE + timedelta(minutes=30)
    assert (host_time("2026-11-01 01:30"), end_time("2026-11-01 01:30:00.0")) == (first, second)
    assert (host_time("2026-11-01 01:30 EDT"), host_time("2026-11-01 01:30 EST")) == (first, second)
    assert end_time("2026-11-01") - host_time("2026-11-01") == timedelta(hours=25) - timedelta.resolution
