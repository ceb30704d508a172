"""In a burst, a row that is delivered within moments gets only its final flag."""

import pytest

from relay.delivery.queue.reports import Reporter
from relay.lme.channels import LmeChannel
from relay.lme.writeback import postponed
from tests.support.host import DELIVERED, TAGS, TAKEN


@pytest.fixture
def channel(host, receiver, engine, monkeypatch):
    """One worker's channel, which has just written back a row, and has taken in a burst of 1,000."""
    monkeypatch.setattr(postponed, "monotonic", lambda: 0)
    host.add_bot(1, lme=receiver.url())
    channel = LmeChannel()
    host.add_tags(1, [0])
    engine.take_in()
    engine.send()
    write_back(channel)
    host.add_tags(1, range(1, 1001))
    assert channel.sources[0].take_in() == 1000
    assert host.flags(TAGS)[1:] == [None] * 1000
    return channel


def write_back(channel):
    for stage in range(len(channel.write_backs)):
        Reporter(channel, stage).step()


def test_the_final_flag_is_the_only_one(channel, host, engine):
    engine.send()
    write_back(channel)
    assert host.flags(TAGS) == [DELIVERED] * 1001


def test_rows_that_wait_are_flagged_once_the_burst_is_over(channel, host):
    assert channel.sources[0].take_in() == 0
    assert host.flags(TAGS)[1:] == [TAKEN] * 1000


def test_after_a_crash_nothing_is_lost_or_sent_twice(channel, host, receiver, engine):
    engine.run()
    assert (host.flags(TAGS), len(receiver.requests)) == ([DELIVERED] * 1001, 2)


def test_after_a_stall_a_new_row_under_the_same_id_is_not_flagged(channel, host, engine, monkeypatch):
    engine.send()
    host.sql(f"UPDATE {TAGS} SET tag_id = 5000 WHERE id = 2")
    monkeypatch.setattr(postponed, "monotonic", lambda: 3)
    write_back(channel)
    assert host.flags(TAGS) == [DELIVERED, None] + [DELIVERED] * 999
