"""The bench: MariaDB with full durability, nginx, and workers with the default settings."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

from benchmarks import bare
from benchmarks.nginx import Nginx
from relay.delivery import sql
from relay.delivery.models import Worker
from relay.lme.models import Scan
from tests.support.host import CALLBACKS, TAGS, Host, ago
from tests.support.processes import Relay
from tests.support.site import ROOT
from tests.support.waiting import wait_until


class Bench:
    def __init__(self, site):
        self.site, self.nginx = site, Nginx(site)
        self.relay = Relay(site.folder, RELAY_ALLOWED_PORTS=str(self.nginx.port))
        self.workers = []

    def reset(self):
        self.stop()
        for table in ("delivery", "body", "attempt", "link", "queue"):
            sql.execute(f"TRUNCATE relay_{table}")
        self.site.reset()
        self.host = Host(friends=1000)

    def add_bots(self, bots, path):
        for bot in bots:
            self.host.add_bot(bot, line=self.nginx.url(f"{path}/{bot}"), lme=self.nginx.url(f"{path}/{bot}"))

    def start(self, workers=1):
        self.workers = [self.relay.start() for _ in range(workers)]
        wait_until(lambda: Worker.objects.count() == workers and Scan.objects.count() == 3)
        time.sleep(0.5)

    def stop(self):
        self.relay.close()

    def write_callbacks(self, count, bots):
        self.host.sql(
            f"INSERT INTO {CALLBACKS} (bot_id, type, request, status, created_at)"
            f" SELECT 1 + seq MOD {bots}, 'message', %s, 2, %s FROM seq_1_to_{count}",
            [bare.BODY, ago()],
        )

    def write_tags(self, count, bots):
        self.host.sql(
            f"INSERT INTO {TAGS} (bot_id, line_user_id, tag_id, action, created_at)"
            f" SELECT 1 + seq MOD {bots}, 1 + seq MOD 997, seq, 1, %s FROM seq_1_to_{count}",
            [ago()],
        )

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

    def bare_rate(self):
        self.stop()
        command = [sys.executable, "-m", "benchmarks.bare", self.nginx.url("/instant"), self.site.ca_file, "20000"]
        return float(subprocess.check_output(command, cwd=ROOT))

    def peak_megabytes(self):
        status = Path(f"/proc/{self.workers[0].pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6

    def processor_seconds(self):
        """Used so far by the workers, and by the database server."""
        return sum(map(_processor_seconds, self.workers)), _processor_seconds(self.site.server.process)

    def close(self):
        self.stop()
        self.nginx.close()


def _processor_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
