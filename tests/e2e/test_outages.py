"""Databases that go away, a host that holds locks, and receivers that never answer."""

import threading
from contextlib import closing

import pytest
from django.db import connections

from relay.delivery.models import Delivery, Worker
from tests.support.host import CALLBACKS, DELIVERED, SKIPPED, TAGS, ago, numbered
from tests.support.receiver import hang
from tests.support.tcp_proxy import TcpProxy
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.e2e, pytest.mark.mysql]


@pytest.fixture(autouse=True)
def bot(host, receiver):
    host.add_bot(1, line=receiver.url("/line"), lme=receiver.url("/lme"))


@pytest.fixture
def proxy(site):
    with closing(TcpProxy(site.host_server.port)) as proxy:
        yield proxy


@pytest.mark.parametrize(("state", "at_start"), [("cut", True), ("cut", False), ("silent", True), ("silent", False)])
def test_channel_2_goes_on_without_the_callback_database(host, receiver, relay, proxy, state, at_start):
    relay.env["CALLBACK_DATABASE_URL"] = f"mysql://root@127.0.0.1:{proxy.port}/callback"
    proxy.state = state if at_start else "up"
    worker = relay.start()
    wait_until(Worker.objects.exists)
    proxy.state = state
    host.add_callbacks(1)
    host.add_tags(1)
    wait_until(lambda: host.flags(TAGS) == [DELIVERED])
    if state == "cut":
        wait_until(lambda: "The database in CALLBACK_DATABASE_URL cannot be reached" in relay.log)
    proxy.state = "up"
    wait_until(lambda: host.flags() == [DELIVERED])
    assert (len(receiver.requests), worker.poll(), "Traceback" in relay.log) == (2, None, False)


def test_without_the_main_database_no_attempt_is_used_and_no_row_is_skipped(host, receiver, relay, proxy):
    relay.env["HOST_DATABASE_URL"] = f"mysql://root@127.0.0.1:{proxy.port}/main"
    relay.start()
    host.add_callbacks(1)
    wait_until(lambda: not host.unfinished())
    proxy.state = "cut"
    wait_until(lambda: "HOST_DATABASE_URL cannot be reached" in relay.log)
    host.add_callbacks(1)
    wait_until(lambda: "HOST_DATABASE_URL" in Worker.objects.get().trouble)
    assert (host.flags(), "working again" in relay.log) == ([DELIVERED, None], False)
    proxy.state = "up"
    wait_until(lambda: host.flags() == [DELIVERED] * 2)
    assert list(Delivery.objects.values_list("attempts", flat=True)) == [1, 1]


@pytest.mark.own_database
def test_our_database_dying_after_a_200_causes_no_second_post(site, host, receiver, relay):
    relay.env["RELAY_LME_TIMEOUT_SECONDS"] = "60"
    receiver.default = lambda request: (site.server.kill(), request.reply(200))
    host.add_callbacks(1)
    relay.start()
    try:
        wait_until(lambda: "DATABASE_URL cannot be reached" in relay.log)
    finally:
        receiver.default = 200
        site.server.kill()
        site.server.start()
        connections.close_all()
    wait_until(lambda: host.flags() == [DELIVERED])
    assert len(receiver.requests) == 1


def test_rows_that_the_host_has_locked_hold_up_no_sending(site, host, receiver, relay):
    host.add_bot(2, line=receiver.url("/other"))
    host.change(1, consecutive_failure_count=1)
    host.add_callbacks(1)
    with site.host_server.connect("callback") as slow:
        slow.begin()
        slow.cursor().execute(f"SELECT id FROM {CALLBACKS} WHERE id = 1 FOR UPDATE")
        slow.cursor().execute("SELECT id FROM main.webhook_relay_setting WHERE bot_id = 1 FOR UPDATE")
        relay.start()
        wait_until(lambda: receiver.to("/line"))
        host.add_callbacks(2)
        wait_until(lambda: host.flags() == [None, DELIVERED])
    wait_until(lambda: host.flags() == [DELIVERED] * 2)
    assert (len(receiver.requests), host.setting(1, "consecutive_failure_count")) == (2, 0)


def test_no_transaction_is_open_during_a_request(site, host, receiver, relay):
    answer = threading.Event()
    receiver.default = lambda request: (answer.wait(), request.reply(200))
    relay.env["RELAY_LME_TIMEOUT_SECONDS"] = "60"
    host.add_callbacks(1)
    relay.start()
    wait_until(lambda: receiver.requests)
    site.server.run("SET innodb_lock_wait_timeout = 5", "SELECT * FROM relay.relay_queue FOR UPDATE")
    site.host_server.run(
        "SET innodb_lock_wait_timeout = 5",
        f"UPDATE callback.{CALLBACKS} SET status = 3",
        "UPDATE main.webhook_relay_setting SET is_enabled = 1",
    )
    answer.set()
    wait_until(lambda: host.flags() == [DELIVERED])
    assert len(receiver.requests) == 1


@pytest.mark.own_database
def test_more_hanging_receivers_than_there_is_room_for_leave_a_healthy_bot_alone(host, receiver, relay):
    relay.env |= {"RELAY_MAX_IN_FLIGHT": "32", "RELAY_LME_TIMEOUT_SECONDS": "300"}
    receiver.answers["/dead"] = hang
    relay.start()
    host.add_callbacks(1)
    wait_until(lambda: receiver.to("/line"))
    for bot in range(2, 62):
        host.add_bot(bot, line=receiver.url("/dead"))
        host.add_callbacks(bot, numbered(20))
    wait_until(lambda: len(receiver.to("/dead")) >= 16)
    host.add_callbacks(1, numbered(30))
    wait_until(lambda: len(receiver.to("/line")) == 31)
    assert len(receiver.to("/dead")) <= 30


def test_a_baseline_does_not_queue_behind_the_host(site, host, relay):
    host.add_callbacks(1, numbered(5), created_at=ago(days=5))
    with site.host_server.connect("callback") as slow:
        slow.begin()
        slow.cursor().execute(f"SELECT id FROM {CALLBACKS} WHERE id = 4 FOR UPDATE")
        result = relay.run("relay_baseline", "--skip-before", ago(days=1))
    assert "The host has locked" in result.stderr
    assert relay.run("relay_baseline", "--skip-before", ago(days=1)).returncode == 0
    assert host.flags() == [SKIPPED] * 5
