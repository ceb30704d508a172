"""How many rows a second go from their commit to their final flag."""

import subprocess
import sys

from django_q.models import OrmQ
from django_q.signing import SignedPackage

from benchmarks import traffic
from benchmarks.traffic import OUTBOX
from relay.delivery import sql
from relay.delivery.models import Delivery
from tests.support.host import CALLBACKS, DELIVERED, SKIPPED, TAGS
from tests.support.site import ROOT
from tests.support.waiting import wait_until

FILTER_AND_HEADERS = {"filter": {"destination": "U0"}, "headers": {"Authorization": "Bearer x", "X-Team": "shop"}}


def bare(bench, requests=20_000, names=0):
    bench.stop()
    urls = [bench.nginx.url("/instant", name) for name in range(1, names + 1)] or [bench.nginx.url("/instant")]
    command = [sys.executable, "-m", "benchmarks.bare", bench.site.ca_file, str(requests), *urls]
    return {"rate": float(subprocess.check_output(command, cwd=ROOT))}


def line(bench, rows=20_000, bots=100, path="/instant", workers=1, history=0, names=False):
    bench.uses_names = names
    owners = traffic.add_owners(bench, CALLBACKS, bots, path)
    if history:
        _add_history(history)
    bench.start(workers)
    traffic.write_many(bench, CALLBACKS, rows, owners)
    return measure(bench, rows, lambda: bench.rate_of_flags(CALLBACKS, rows, DELIVERED))


def tags(bench, rows=200_000):
    owners = traffic.add_owners(bench, TAGS, 4, "/instant")
    bench.start()
    traffic.write_many(bench, TAGS, rows, owners)
    return measure(bench, rows, lambda: bench.rate_of_flags(TAGS, rows, DELIVERED))


def outbox(bench, rows=20_000, **fields):
    accounts = [traffic.add_account(bench, "/instant", **fields) for _ in range(100)]
    bench.start()
    traffic.write_many(bench, OUTBOX, rows, accounts)
    waiting = f"SELECT EXISTS (SELECT 1 FROM {OUTBOX}) OR EXISTS (SELECT 1 FROM relay_queue)"
    figures = measure(bench, rows, lambda: bench.rate_until(lambda: not sql.select(waiting)[0][0], rows))
    assert Delivery.objects.filter(state="delivered").count() == rows
    return figures


def skips(bench, table, rows=200_000):
    bench.start()
    traffic.write_many(bench, table, rows, range(1, 2001))
    return measure(bench, rows, lambda: bench.rate_of_flags(table, rows, SKIPPED))


def django_q2(bench, tasks=20_000):
    """Enqueueing is not timed, and nothing is written back."""
    task = {"func": "benchmarks.q2_baseline.post", "args": (bench.nginx.url("/instant"), str(bench.site.ca_file))}
    payloads = (SignedPackage.dumps({**task, "id": f"{n:032x}", "name": str(n), "kwargs": {}}) for n in range(tasks))
    sql.insert("django_q_ormq", "`key`, payload, `lock`", [("relay", payload, "2000-01-01") for payload in payloads])
    cluster = bench.relay.spawn("manage.py", "qcluster", "--settings=benchmarks.q2_baseline")
    try:
        wait_until(lambda: OrmQ.objects.count() < tasks)
        bench.workers = [cluster]
        return {"rate": bench.rate_until(lambda: not OrmQ.objects.exists(), OrmQ.objects.count())}
    finally:
        cluster.terminate()
        cluster.wait()


def measure(bench, rows, rate):
    before, statements, connections = bench.processor_seconds(), bench.statements(), bench.connections()
    figures = {"rate": rate(), "MB": bench.peak_megabytes(), "connections": bench.connections() - connections}
    worker, database = ((now - then) / rows * 1e6 for now, then in zip(bench.processor_seconds(), before, strict=True))
    per_thousand = (bench.statements() - statements) / rows * 1000
    return figures | {"worker_us": worker, "database_us": database, "statements_per_1000": per_thousand}


def _add_history(count):
    sql.execute(
        "INSERT INTO relay_delivery (uuid, destination, source, reference, event_type, items, write_back, state,"
        " cause, detail, http_status, attempts, replays, created_at, finished_at)"
        " SELECT CONCAT('00000000-0000-7000-8000-', LPAD(seq, 12, '0')), CONCAT('line:', 1 + seq MOD 100),"
        " 'callback_event', seq, 'message', 1, 1, 'delivered', '', '', 200, 1, 0, UTC_TIMESTAMP(), UTC_TIMESTAMP()"
        f" FROM seq_1_to_{count}"
    )
    each = "FROM relay_delivery"
    sql.execute(f"INSERT INTO relay_body (delivery_id, content) SELECT id, REPEAT('x', 600) {each}")
    sql.execute(f"INSERT INTO relay_link (source, row_id, fingerprint, delivery_id) SELECT 1, reference, 0, id {each}")
    sql.execute(
        "INSERT INTO relay_attempt (delivery_id, number, started_at, milliseconds, http_status, cause, detail)"
        f" SELECT id, 1, created_at, 1, 200, '', '' {each}"
    )
    sql.execute(f"ALTER TABLE {CALLBACKS} AUTO_INCREMENT = {count + 1}", using="callback")
