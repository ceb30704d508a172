"""Workers that die, race and freeze."""

import itertools
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import timedelta

import pytest
from django.db import connections
from django.utils.encoding import force_str

from relay.delivery.models import Delivery, Queued, Unreported
from relay.delivery.queue import claims
from relay.lme.intake.packing import Packer
from relay.lme.writeback import error_rows
from tests.support.host import DELIVERED, FAILED, SKIPPED, TAGS, Host, numbered
from tests.support.receiver import hang
from tests.support.waiting import wait_until

pytestmark = pytest.mark.e2e


def add_work(host, receiver):
    receiver.answers["/lme"] = 500
    host.add_bot(1, line=receiver.url("/line"), lme=receiver.url("/lme"))
    host.change(1, consecutive_failure_count=2)
    host.add_callbacks(1)
    host.add_callbacks(2)
    host.add_tags(1, [1, 2, 3])


def assert_done_once(host, receiver):
    assert (host.flags(), host.flags(TAGS)) == ([DELIVERED, SKIPPED], [FAILED] * 3)
    assert host.errors() == [(1, 2, 1, "tag", "SERVER_ERROR", 500)]
    assert [host.setting(1, f"{prefix}consecutive_failure_count") for prefix in ("", "notify_")] == [0, 1]
    assert len({(request.delivery_id, request.body) for request in receiver.requests}) == 2
    assert (
        sum(Delivery.objects.values_list("attempts", flat=True)),
        Queued.objects.count(),
        Unreported.objects.count(),
    ) == (4, 0, 0)


class Crash(BaseException):
    pass


def crashes_at_write(number, step):
    """Runs the step, but loses its connections just before that write. False if it made fewer."""
    writes = itertools.count(1)

    def crash(execute, statement, *rest):
        if force_str(statement).startswith(("INSERT", "UPDATE", "DELETE")) and next(writes) == number:
            raise Crash
        return execute(statement, *rest)

    with ExitStack() as stack, suppress(Crash):
        for alias in connections:
            stack.enter_context(connections[alias].execute_wrapper(crash))
        step()
        return False
    connections.close_all()
    return True


@pytest.mark.parametrize("stage", ["take_in", "write_back"])
def test_a_crash_before_each_write(site, receiver, engine, settings, stage):
    settings.RELAY_LME_RETRY = timedelta()
    for number in itertools.count(1):
        site.reset()
        receiver.requests.clear()
        add_work(host := Host(), receiver)
        if stage == "write_back":
            engine.take_in()
            engine.send()
        crashed = crashes_at_write(number, getattr(engine, stage))
        engine.run()
        assert_done_once(host, receiver)
        if not crashed:
            break
    assert number > 8


@pytest.mark.parametrize(
    "after",
    [
        "relay.lme.links.add",
        "relay.lme.intake.packing.Packer.store",
        "relay.lme.writeback.flags.Flags.mark",
        "relay.delivery.queue.changes.Changes.save",
        "relay.lme.writeback.error_rows._record",
        "relay.lme.links.rows_of",
    ],
)
def test_sigkill_between_steps(host, receiver, relay, after):
    add_work(host, receiver)
    assert relay.spawn("-m", "tests.support.faulty_worker", "KILL", after).wait(60) == -signal.SIGKILL
    # The test of a frozen worker waits for a claim to expire. These need not.
    Queued.objects.update(due_at="2020-01-01T00:00Z")
    relay.drain()
    assert_done_once(host, receiver)


def race(step, monkeypatch, owner, name):
    """Runs the step in two threads, which enter that function together each time."""
    together, original = threading.Barrier(2), getattr(owner, name)

    def meet(*args, **kwargs):
        with suppress(threading.BrokenBarrierError):
            together.wait(10)
        return original(*args, **kwargs)

    def run(_):
        try:
            step()
        finally:
            together.abort()
            connections.close_all()

    with monkeypatch.context() as patch, ThreadPoolExecutor(2) as threads:
        patch.setattr(owner, name, meet)
        list(threads.map(run, range(2)))


def test_two_workers_forced_onto_the_same_rows(host, receiver, engine, settings, monkeypatch):
    settings.RELAY_LME_RETRY = timedelta()
    add_work(host, receiver)
    race(engine.take_in, monkeypatch, Packer, "store")
    race(engine.send, monkeypatch, claims, "claim")
    race(engine.write_back, monkeypatch, error_rows, "_record")
    assert_done_once(host, receiver)
    assert len(receiver.requests) == 4


def test_three_workers_send_each_row_once(host, receiver, relay):
    relay.env["RELAY_LME_TIMEOUT_SECONDS"] = "60"
    for bot in range(1, 6):
        host.add_bot(bot, line=receiver.url())
        host.add_callbacks(bot, numbered(200, start=200 * bot))
    assert [worker.wait(90) for worker in [relay.start("--drain") for _ in range(3)]] == [0] * 3
    assert sorted(request.json["n"] for request in receiver.requests) == list(range(200, 1200))


@pytest.mark.own_database
def test_a_worker_frozen_past_its_claim_cannot_settle_it(host, receiver, relay):
    relay.env["RELAY_LME_TIMEOUT_SECONDS"] = "1"
    receiver.default = hang
    host.add_bot(1, line=receiver.url())
    host.add_callbacks(1)
    frozen = relay.spawn("-m", "tests.support.faulty_worker", "STOP", "relay.transport.client.Client.post")
    wait_until(lambda: "Fault injected" in relay.log)
    receiver.default = 200
    relay.env["RELAY_LME_TIMEOUT_SECONDS"] = "15"
    relay.drain()
    frozen.send_signal(signal.SIGCONT)
    frozen.terminate()
    assert frozen.wait(60) == 0
    assert (host.flags(), list(Delivery.objects.values_list("attempts", "http_status"))) == ([DELIVERED], [(1, 200)])
    assert len({request.delivery_id for request in receiver.requests}) == 1


@pytest.mark.mysql
@pytest.mark.own_database
def test_a_worker_frozen_in_a_transaction_loses_its_locks(host, receiver, relay):
    relay.env |= {"RELAY_CHANNELS": "lme"}
    host.add_bot(1, lme=receiver.url())
    host.add_tags(1, [1, 2])
    frozen = relay.spawn("-m", "tests.support.faulty_worker", "STOP", "relay.lme.links.add")
    wait_until(lambda: "Fault injected" in relay.log)
    relay.drain()
    frozen.send_signal(signal.SIGCONT)
    host.add_tags(1, [3])
    wait_until(lambda: not host.unfinished())
    assert [request.tag_ids for request in receiver.requests] == [[1, 2], [3]]
