"""What a worker costs when it is idle or has large bodies, and how closely workers keep a rate limit."""

import time
from datetime import timedelta

from benchmarks import traffic
from benchmarks.nginx import FIRST_TIMED_NUMBER
from benchmarks.traffic import OUTBOX
from relay.delivery import clock, sql
from relay.delivery.models import Attempt, Delivery, Lane, Queued
from relay.delivery.queue import enqueue
from relay.delivery.queue.enqueue import NewDelivery
from tests.support.host import CALLBACKS
from tests.support.waiting import wait_until

IDLE_SECONDS = 10


def idle(bench, waiting=0, parked=0):
    """Counts the database's work in a second, while this many destinations wait for a retry.

    With `parked`, that many deliveries wait behind the first of them.
    """
    enqueue.enqueue([NewDelivery(f"line:{bot}", CALLBACKS, bot, "message", b"{}") for bot in range(1, waiting + 1)])
    Queued.objects.update(lane=Lane.RETRY, attempts=1, claims=1, due_at=clock.now() + timedelta(hours=1))
    if parked:
        first = Queued.objects.earliest("pk").pk
        sql.execute(
            "INSERT INTO relay_queue (delivery_id, destination, source, lane, queued_at, key_digest, behind)"
            f" SELECT 1000 + seq, 'endpoint:1', 'events', 0, UTC_TIMESTAMP(), 1, IF(seq = 1, {first}, 999 + seq)"
            f" FROM seq_1_to_{parked}"
        )
    bench.start()
    time.sleep(2)
    statements, rows = bench.statements(), bench.rows_read()
    time.sleep(IDLE_SECONDS)
    return {
        "queries": (bench.statements() - statements) / IDLE_SECONDS,
        "rows_read": (bench.rows_read() - rows) / IDLE_SECONDS,
    }


def large_bodies(bench, accounts=100, rows=400):
    """Each event has 1 MB of its own, and receivers take 2 s."""
    owners = traffic.add_owners(bench, OUTBOX, accounts, "/pause")
    traffic.write_many(bench, OUTBOX, rows, owners, f'{{"text":"{"x" * 1_000_000}"}}')
    bench.start()
    wait_until(lambda: time.sleep(0.5) or Delivery.objects.filter(state="delivered").count() == rows, 300)
    return {"MB": bench.peak_megabytes()}


def rate_limit(bench, rate=50, workers=4, seconds=20):
    """Gives the rate that an endpoint with a backlog got, and the delay of an endpoint that has no limit."""
    limited, healthy = traffic.add_account(bench, "/instant", throttle_rate=rate), traffic.add_account(bench, "/timed")
    bench.start(workers)
    bench.timed.forget_arrivals()
    traffic.write_many(bench, OUTBOX, 2 * rate * seconds, [limited])
    committed = {}
    for number in range(FIRST_TIMED_NUMBER, FIRST_TIMED_NUMBER + 5 * seconds):
        traffic.write_one(bench, OUTBOX, healthy, number)
        committed[number] = time.time()
        time.sleep(0.193)
    wait_until(lambda: bench.timed.arrivals().keys() >= committed.keys())
    delays = sorted(at - committed[number] for number, at in bench.timed.arrivals().items())
    starts = sorted(Attempt.objects.filter(url__endswith="/instant").values_list("started_at", flat=True))
    achieved = (len(starts) - 1) / (starts[-1] - starts[0]).total_seconds()
    return {"percent_of_limit": 100 * achieved / rate, "p95_ms": 1000 * delays[int(0.95 * len(delays))]}
