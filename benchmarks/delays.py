"""Times a healthy customer's rows from commit to arrival, starting at the commit of the other customers' load."""

import json
import random
import time
from datetime import timedelta
from statistics import quantiles

from benchmarks import traffic
from benchmarks.nginx import FIRST_TIMED_NUMBER
from benchmarks.traffic import OUTBOX
from relay.delivery import clock, sql
from relay.delivery.models import Delivery
from relay.delivery.records import outages
from relay.endpoints.models import Account, Endpoint
from relay.endpoints.subscriptions import registry
from tests.support.host import CALLBACKS
from tests.support.waiting import wait_until

HEALTHY_BOT = 100_000
TWO_TIMEOUTS = 35


def quiet(bench, source=CALLBACKS):
    return _time_beside(bench, source, lambda: None, seconds=20)


def receivers(bench, count, path, rows_each=20):
    """Beside many bots, each with a backlog and a receiver of one kind."""
    bots = traffic.add_owners(bench, CALLBACKS, count, path)
    return _time_beside(bench, CALLBACKS, lambda: traffic.write_many(bench, CALLBACKS, count * rows_each, bots))


def dead_endpoints(bench, endpoints=3000, events=10):
    account = traffic.add_account(bench, "/hang", endpoints)
    return _time_beside(bench, OUTBOX, lambda: traffic.write_many(bench, OUTBOX, events, [account]))


def reported_outages(bench, endpoints=5000, seconds=TWO_TIMEOUTS):
    """Beside many endpoints whose outages are reported together, by operational webhooks and by e-mail."""
    account, since = traffic.add_account(bench, "/hang", endpoints), clock.now() - timedelta(hours=1)
    Account.objects.filter(pk=account).update(email="customer@example.com")
    registry.create(None, {"url": bench.url("/instant"), "events": ["endpoint.failing"]}, operational=True)
    failing = Endpoint.objects.filter(account=account)
    failing.update(failure_count=1, failing_since=since)
    failures = [outages.AttemptEnd(since, endpoint.destination, "timeout", None, "") for endpoint in failing]
    figures = _time_beside(bench, OUTBOX, lambda: outages.record(failures), seconds)
    return figures | {"reported": Delivery.objects.filter(event_type="endpoint.failing", state="delivered").count()}


def fan_out(bench, endpoints=20, members=50_000):
    account = traffic.add_account(
        bench, "/instant", endpoints, "tonetify", events=["message.created", "notification.message"]
    )
    statement = f"INSERT INTO {OUTBOX} (account_id, type, data, members) VALUES (%s, 'message.created', %s, %s)"
    listed = json.dumps([{"user_id": number} for number in range(1, members + 1)], separators=(",", ":"))
    row = [account, '{"channel_id":1,"message":{"id":1}}', listed]
    return _time_beside(bench, OUTBOX, lambda: sql.execute(statement, row))


def burst(bench, source, rows=300_000):
    noisy = traffic.add_owners(bench, source, 1, "/instant")
    return _time_beside(bench, source, lambda: traffic.write_many(bench, source, rows, noisy), seconds=20)


def _time_beside(bench, source, commit_load, seconds=TWO_TIMEOUTS):
    """The worker has not sent to the healthy customer before."""
    (healthy,) = traffic.add_owners(bench, source, 1, "/timed", HEALTHY_BOT)
    bench.start()
    bench.timed.forget_arrivals()
    commit_load()
    committed, spacing, end = {}, random.Random(1), time.monotonic() + seconds
    while time.monotonic() < end:
        number = FIRST_TIMED_NUMBER + len(committed)
        traffic.write_one(bench, source, healthy, number)
        committed[number] = time.time()
        time.sleep(spacing.uniform(0.05, 0.35))
    wait_until(lambda: bench.timed.arrivals().keys() >= committed.keys(), 120)
    arrivals = bench.timed.arrivals()
    delays = [(arrivals[number] - at) * 1000 for number, at in committed.items()]
    return {"p95_ms": quantiles(delays, n=20)[-1], "max_ms": max(delays), "MB": bench.peak_megabytes()}
