"""Measures publishing over HTTP, under gunicorn: `python -m benchmarks.publishing [--rounds N] [--seconds S]`.

It needs MariaDB. No worker runs. Each event has one endpoint, so it also creates one delivery. `single` and `batch` use
`/v1/events`. `message` uses the platform API as the Svix client libraries do, with a new `Idempotency-Key` each time.
"""

import argparse
import json
import re
import socket
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import cycle
from statistics import median
from uuid import uuid4

from tests.support.processes import Relay
from tests.support.servers import find_mariadb
from tests.support.site import Site
from tests.support.waiting import unused_port, wait_until

ACCOUNTS = 100
BATCH_EVENTS = 500
GUNICORN = ("--workers", "2", "--threads", "8", "--preload")  # as in deploy/
NEW_KEY = "<new key>"
DATA = {"order_id": 7, "currency": "JPY", "total": 1980, "customer": {"id": 12, "name": "山田 太郎"}, "note": "x" * 200}


def start_gunicorn(relay, module):
    """Returns its port."""
    port = unused_port()
    relay.spawn("-m", "gunicorn", module, "--bind", f"127.0.0.1:{port}", *GUNICORN)

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(listens)
    return port


def add_customers():
    """Returns a platform key, and an event for each account."""
    from relay.endpoints.accounts import registry as account_registry
    from relay.endpoints.models import Endpoint
    from relay.endpoints.services import api_keys
    from relay.endpoints.services.callers import Caller
    from relay.endpoints.subscriptions import catalogue, registry

    catalogue.add({"order.paid": ""})
    accounts = [account_registry.create({"name": f"Shop {number}"}) for number in range(ACCOUNTS)]
    for account in accounts:
        registry.register(Endpoint(account=account, url="https://127.0.0.1/", events=["*"]))
    return api_keys.issue(Caller.of_command()).text, [
        {"account_id": each.pk, "type": "order.paid", "data": DATA} for each in accounts
    ]


def http_request(path, key, content, headers=""):
    body = json.dumps(content).encode()
    head = (
        f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nX-Forwarded-Proto: https\r\nAuthorization: Bearer {key}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n{headers}\r\n"
    )
    return head.encode() + body


def post_until(deadline, port, requests):
    """Returns how many were answered. It uses a plain socket, to leave the processors to the servers."""
    with socket.create_connection(("127.0.0.1", port)) as server, server.makefile("rb") as replies:
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for count, request in enumerate(cycle(requests)):
            if time.perf_counter() > deadline:
                return count
            server.sendall(request.replace(NEW_KEY.encode(), uuid4().hex.encode()))
            head = b"".join(iter(lambda: replies.readline().strip(b"\r\n"), b""))
            assert head.startswith(b"HTTP/1.1 202"), head
            if length := re.search(rb"Content-Length: (\d+)", head):
                replies.read(int(length[1]))
            else:
                while size := int(replies.readline(), 16):
                    replies.read(size + 2)
                replies.readline()
    return 0


def events_a_second(port, requests, table, clients, seconds):
    """Counts the rows that were stored, so a refused event does not count."""
    from relay.delivery import sql

    ((before,),) = sql.select(f"SELECT COUNT(*) FROM {table}")
    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(lambda _: post_until(started + seconds, port, requests), range(clients)))
    elapsed = time.perf_counter() - started
    ((after,),) = sql.select(f"SELECT COUNT(*) FROM {table}")
    return (after - before) / elapsed


def run(site, options):
    from relay.delivery import sql

    sql.execute("CREATE TABLE bare_event (id SERIAL PRIMARY KEY, account_id BIGINT, type VARCHAR(255), data LONGTEXT)")
    key, events = add_customers()
    singles = [http_request("/v1/events", key, event) for event in events]
    batches = [http_request("/v1/events/batch", key, {"events": events * (BATCH_EVENTS // ACCOUNTS)})]
    message, header = {"eventType": "order.paid", "payload": DATA}, f"Idempotency-Key: {NEW_KEY}\r\n"
    paths = [f"/api/v1/app/app_{event['account_id']}/msg?with_content=false" for event in events]
    messages = [http_request(path, key, message, header) for path in paths]
    relay, rates = Relay(site.folder, ALLOWED_HOSTS="127.0.0.1"), defaultdict(list)
    try:
        bare, ours = (start_gunicorn(relay, module) for module in ("benchmarks.bare_view", "relayproject.wsgi"))
        scenarios = {
            "bare": (bare, singles, "bare_event", options.clients),
            "single": (ours, singles, "relay_delivery", options.clients),
            "message": (ours, messages, "relay_delivery", options.clients),
            "batch": (ours, batches, "relay_delivery", options.clients),
        }
        for name in ("bare", "single", "message"):
            events_a_second(*scenarios[name], seconds=2)  # the first requests import the views and connect
        for _ in range(options.rounds):
            for name, scenario in scenarios.items():
                rates[name].append(events_a_second(*scenario, options.seconds))
            print(*(f"{name}={values[-1]:,.0f}" for name, values in rates.items()), flush=True)
    finally:
        for server in relay.processes:
            server.terminate()  # a killed gunicorn would leave its workers running
            server.wait()
    return {name: median(values) for name, values in rates.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="medians are reported")
    parser.add_argument("--seconds", type=float, default=4, help="how long each scenario runs in a round")
    parser.add_argument("--clients", type=int, default=16, help="requests under way at once: by default, one a thread")
    options = parser.parse_args()
    with closing(Site(find_mariadb(), server_options=["--innodb-buffer-pool-size=2G"])) as site:
        site.migrate()
        rates = run(site, options)
    print()
    for name, base in (("single", "bare"), ("message", "bare"), ("batch", "single")):
        print(
            f"{name:7} {rates[name]:7,.0f} events/s = {rates[name] / rates[base]:5.2f} of {base} ({rates[base]:,.0f})"
        )


if __name__ == "__main__":
    main()
