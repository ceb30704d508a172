"""The bench: MariaDB with full durability, nginx, and workers with the default settings."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

from django.conf import settings
from django.db import connection, connections

from benchmarks.nginx import Nginx
from relay.delivery import sql
from relay.delivery.models import Worker
from relay.demo import tables
from relay.lme.models import Scan
from tests.support.host import Host
from tests.support.processes import Relay
from tests.support.site import ROOT
from tests.support.waiting import wait_until


class Bench:
    def __init__(self, site):
        self.site, self.nginx = site, Nginx(site)
        self.timed = Nginx(site, "timed")
        """The receiver of the customer whose delay is measured. As in real life, it is not the others' server."""
        settings.RELAY_ALLOWED_PORTS = [self.nginx.port, self.timed.port]
        self.relay = Relay(site.folder, RELAY_ALLOWED_PORTS=f"{self.nginx.port},{self.timed.port}")
        self.workers = []
        self.manage_py = ROOT / "manage.py"
        self.uses_names = False
        """Whether each bot has a host name of its own."""

    def reset(self):
        self.stop()
        with connection.constraint_checks_disabled():
            for table in ("delivery", "body", "attempt", "link", "queue", "event", "outbox"):
                sql.execute(f"TRUNCATE relay_{table}")
        self.site.reset()
        self.uses_names = False
        self.host = Host(friends=1000)

    def install(self, checkout):
        """Starts again with empty databases, which that checkout's own migrations have made."""
        self.stop()
        connections.close_all()
        self.site.server.run("DROP DATABASE relay", "CREATE DATABASE relay")
        self.manage_py = checkout / "manage.py"
        self.manage("migrate")
        tables.create()
        self.host = Host(friends=0)

    def manage(self, *arguments):
        return subprocess.check_output([sys.executable, self.manage_py, *arguments], env=self.relay.environment)

    def url(self, path, name=None):
        return (self.timed if path.startswith("/timed") else self.nginx).url(path, name)

    def start(self, workers=1):
        command = ["-m", "benchmarks.worker_with_names"] if self.uses_names else [self.manage_py, "relay_worker"]
        self.workers = [self.relay.spawn(*command) for _ in range(workers)]
        wait_until(lambda: Worker.objects.count() == workers and Scan.objects.count() == 3, 120)
        time.sleep(0.5)

    def stop(self):
        self.relay.close()

    def rate_of_flags(self, table, count, flag):
        """Rows a second, from now until every row has its final flag."""
        first = f"SELECT 1 FROM {table} FORCE INDEX (idx_status_sync) WHERE status_sync <=> %s LIMIT 1"
        rate = self.rate_until(lambda: not self.host.sql(first, [None]) and not self.host.sql(first, [1]), count)
        assert self.host.sql(f"SELECT status_sync, COUNT(*) FROM {table} GROUP BY 1") == [(flag, count)], self.relay.log
        return rate

    def rate_until(self, finished, count):
        started = time.perf_counter()
        while not finished():
            assert all(worker.poll() is None for worker in self.workers), self.relay.log
            time.sleep(0.1)
        return count / (time.perf_counter() - started)

    def statements(self):
        """How many the database server has received so far."""
        return self._status("Questions")

    def rows_read(self):
        return self._status("Handler_read_%")

    def _status(self, pattern):
        return sum(int(value) for _, value in sql.select("SHOW GLOBAL STATUS LIKE %s", [pattern]))

    def connections(self):
        """How many TCP connections the machine has accepted so far."""
        names, values = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines() if line[:4] == "Tcp:")
        return int(values[names.index("PassiveOpens")])

    def peak_megabytes(self):
        status = Path(f"/proc/{self.workers[0].pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6

    def processor_seconds(self):
        """Used so far by the workers, and by the database server."""
        return sum(map(_processor_seconds, self.workers)), _processor_seconds(self.site.server.process)

    def close(self):
        self.stop()
        self.nginx.close()
        self.timed.close()


def _processor_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
