"""All three databases on a Galera cluster, whose active node dies and comes back."""

from contextlib import closing

import pytest

from tests.conftest import FAST_SERVER_OPTIONS
from tests.support import galera
from tests.support.host import DELIVERED, ago
from tests.support.waiting import wait_until


@pytest.mark.mysql
def test_two_workers_go_on_when_the_active_node_dies(site, host, receiver, relay):
    if not (galera.HAPROXY and site.server.is_mariadb):
        pytest.skip("needs MariaDB with Galera, and HAProxy (Debian: apt install galera-4 haproxy)")

    def write_rows(node):
        rows = ", ".join([f"(1, 'message', 2, '{{}}', '{ago()}')"] * 50)
        node.run(f"INSERT INTO callback.callback_event (bot_id, type, status, request, created_at) VALUES {rows}")

    def flags(node):
        return [flag for (flag,) in node.run("SELECT status_sync FROM callback.callback_event")]

    host.add_bot(1, line=receiver.url())
    with closing(galera.Cluster(site.server, FAST_SERVER_OPTIONS, galera.QUICK_TIMING)) as cluster:
        names = {"DATABASE_URL": "relay", "HOST_DATABASE_URL": "main", "CALLBACK_DATABASE_URL": "callback"}
        relay.env |= {setting: cluster.url(name) for setting, name in names.items()}
        workers = [relay.start(), relay.start()]
        first, second, _ = cluster.nodes
        write_rows(first)
        wait_until(lambda: flags(first) == [DELIVERED] * 50)
        first.kill()
        write_rows(second)
        wait_until(lambda: flags(second) == [DELIVERED] * 100, 60)
        cluster.rejoin(first)
        write_rows(first)
        wait_until(lambda: flags(first) == [DELIVERED] * 150)
        assert cluster.active is second
    assert len({request.delivery_id for request in receiver.requests}) == 150
    assert ([worker.poll() for worker in workers], "Traceback" in relay.log) == ([None, None], False)
