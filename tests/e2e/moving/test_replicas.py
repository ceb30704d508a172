"""A real primary and replica change places under a running worker and web process."""

from contextlib import closing

import pytest

from tests.conftest import FAST_SERVER_OPTIONS
from tests.e2e.moving.processes import start_hurried_worker
from tests.endpoints.app import App
from tests.support.host import DELIVERED, ago
from tests.support.replication import Pair
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.e2e, pytest.mark.mysql, pytest.mark.own_database]


def test_a_switchover_and_then_a_silent_primary_that_loses_commits(site, host, receiver, relay, web, tmp_path):
    """It is one test, since setting the servers up is what takes the time. All three databases move."""

    def write_row():
        columns = "bot_id, type, status, request, created_at"
        pair.primary.run(f"INSERT INTO callback.callback_event ({columns}) VALUES (1, 'message', 2, '{{}}', '{ago()}')")

    def flags():
        return [flag for (flag,) in pair.primary.run("SELECT status_sync FROM callback.callback_event")]

    def send_one_of_each():
        before = len(receiver.to("/hook"))
        write_row()
        event = {"account_id": customer.id, "type": "order.paid", "data": {}}
        assert web.call("POST", "/v1/events", app.key, json=event).status_code == 202
        wait_until(lambda: set(flags()) == {DELIVERED} and len(receiver.to("/hook")) > before)

    def loss():
        return pair.primary.run("SELECT lost_from FROM relay.relay_timeline")[0][0]

    app = App(receiver)
    (customer := app.customer()).register("/hook")
    host.add_bot(1, line=receiver.url("/line"))
    with closing(Pair(site.server, tmp_path, FAST_SERVER_OPTIONS)) as pair:
        names = {"DATABASE_URL": "relay", "HOST_DATABASE_URL": "main", "CALLBACK_DATABASE_URL": "callback"}
        relay.env |= {setting: f"{pair.url(name)}?connect_timeout=2&read_timeout=2" for setting, name in names.items()}
        pair.primary.run("UPDATE relay.relay_timeline SET written_at = UTC_TIMESTAMP(6)")  # the copy is no restore
        worker = start_hurried_worker(relay)
        web.start()
        send_one_of_each()

        pair.switch_over()
        send_one_of_each()
        assert (len(receiver.to("/line")), loss()) == (2, None)

        pair.stop_replicating()
        ((last_kept,),) = pair.replica.run("SELECT seen_at FROM relay.relay_worker")
        for _ in range(2):  # the second heartbeat shows that the worker has heard of the first one's commit
            seen = pair.primary.run("SELECT seen_at FROM relay.relay_worker")
            wait_until(lambda seen=seen: pair.primary.run("SELECT seen_at FROM relay.relay_worker") != seen)
        pair.fail_over()
        send_one_of_each()
        assert wait_until(loss) == last_kept
        wait_until(lambda: web.call("GET", "/healthz").ok)
        assert (worker.poll(), "Traceback" in relay.log) == (None, False)
