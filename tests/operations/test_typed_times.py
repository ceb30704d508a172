from datetime import UTC, datetime, timedelta

import pytest

from relay.operations.parsing import end_time, host_time

MINUTE, SECOND, DAY = timedelta(minutes=1), timedelta(seconds=1), timedelta(days=1)
AFTERNOON = datetime(2026, 12, 1, 5, 5, tzinfo=UTC)
MIDNIGHT = datetime(2026, 11, 30, 15, tzinfo=UTC)


@pytest.mark.parametrize(
    ("typed", "start", "length"),
    [
        ("2026/12/01 14:05", AFTERNOON, MINUTE),
        ("２０２６／１２／１　１４：０５", AFTERNOON, MINUTE),
        ("２０２６ー１２ー０１ 14:05", AFTERNOON, MINUTE),
        ("2026年12月1日14時5分", AFTERNOON, MINUTE),
        ("2026年12月1日（火） 14:05", AFTERNOON, MINUTE),
        ("2026年12月1日 14時05分00秒", AFTERNOON, SECOND),
        ("ngày 1 tháng 12 năm 2026 14h05", AFTERNOON, MINUTE),
        ("2026-12-01 14:05:00 JST", AFTERNOON, SECOND),
        ("2026-12-01T14:05+09:00", AFTERNOON, MINUTE),
        ("2026-12-01T05:05:00.000Z", AFTERNOON, timedelta.resolution),
        ("2026年12月1日", MIDNIGHT, DAY),
        ("2026.12.1", MIDNIGHT, DAY),
    ],
    ids=ascii,
)
def test_a_typed_time_stands_for_its_whole_unit(typed, start, length):
    assert (host_time(typed), end_time(typed)) == (start, start + length - timedelta.resolution)


@pytest.mark.parametrize("typed", ["2h", "2時間前", "120分前", "2 giờ trước"], ids=ascii)
def test_a_span_before_now(typed, monkeypatch):
    monkeypatch.setattr("relay.delivery.clock.now", lambda: AFTERNOON)
    assert host_time(typed) == end_time(typed) == AFTERNOON - timedelta(hours=2)


@pytest.mark.parametrize("typed", ["01/12/2026", "2026年13月1日", "2026-12-01 14:05 EST", "25:00"], ids=ascii)
def test_what_is_ambiguous_or_impossible_is_refused(typed):
    with pytest.raises(ValueError, match="Write it like"):
        host_time(typed)
