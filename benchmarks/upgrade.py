"""Publishes through an upgrade as docs/upgrading.md makes it, and says how long calls waited and how many failed.

    python -m benchmarks.upgrade PATH_TO_A_CHECKOUT_OF_THE_LAST_RELEASE [--events N]

This script holds the port, as systemd's socket unit does.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import requests

from tests.support.receiver import Receiver
from tests.support.servers import find_mariadb
from tests.support.site import ROOT, Site

CALLS_A_SECOND = 20


def manage(checkout, *arguments):
    return subprocess.run(
        [sys.executable, "manage.py", *arguments], cwd=checkout, check=True, capture_output=True
    ).stdout


def start_web(checkout, port):
    gunicorn = f"{sys.executable} -m gunicorn relayproject.wsgi --workers 2 --threads 8 --preload --log-level error"
    return subprocess.Popen(["sh", "-c", f"LISTEN_PID=$$ LISTEN_FDS=1 exec {gunicorn} 3<&0"], cwd=checkout, stdin=port)


def post(port, path, key, body):
    """Returns whether the call succeeded, and its seconds."""
    started = time.monotonic()
    with requests.Session() as session:
        session.trust_env = False
        try:
            url = f"http://127.0.0.1:{port.getsockname()[1]}{path}"
            succeeded = session.post(url, json=body, headers={"Authorization": f"Bearer {key}"}, timeout=60).ok
        except requests.RequestException:
            succeeded = False
    return succeeded, time.monotonic() - started


def upgrade(web, port):
    """Returns the new web process, and the seconds that `migrate` took."""
    time.sleep(1)
    web.terminate()
    web.wait()
    web, started = start_web(ROOT, port), time.monotonic()
    manage(ROOT, "migrate")
    return web, time.monotonic() - started


def copy_history(server, copies):
    """Stores the first thousand events again and again, with their deliveries, bodies and attempts, under new ids."""
    for table in ("relay_event", "relay_delivery", "relay_body", "relay_attempt"):
        names = [name for name, *_ in server.run(f"SHOW COLUMNS FROM relay.{table}")]
        new = {name: f"{name} + seq * 2000" for name in ("id", "delivery_id", "reference")}
        new["uuid"] = "CONCAT(LPAD(HEX(seq), 8, '0'), SUBSTR(uuid, 9))"
        values = ", ".join(new.get(name, f"`{name}`") for name in names)
        server.run(
            "USE relay", f"INSERT INTO {table} SELECT {values} FROM seq_0_to_{copies} STRAIGHT_JOIN {table} WHERE seq"
        )


def main(old, events):
    with (
        closing(
            Site(
                find_mariadb(),
                server_options=["--innodb-buffer-pool-size=2G"],
                RELAY_CHANNELS="",
                ALLOWED_HOSTS="127.0.0.1",
            )
        ) as site,
        closing(Receiver(site.authority)) as receiver,
        socket.create_server(("127.0.0.1", 0), backlog=4096) as port,
        ThreadPoolExecutor(1300) as threads,
    ):
        os.environ["RELAY_ALLOWED_PORTS"] = str(receiver.port)
        manage(old, "migrate")
        manage(old, "relay_event_types", "order.paid")
        account, key = json.loads(manage(old, "relay_account", "Shop")), json.loads(manage(old, "relay_platform_key"))
        event = {"account_id": account["account_id"], "type": "order.paid", "data": {"text": os.urandom(250).hex()}}
        web = start_web(old, port)
        try:
            assert post(port, "/v1/webhooks", account["api_key"], {"url": receiver.url()})[0]
            assert post(port, "/v1/events/batch", key["api_key"], {"events": [event] * 1000})[0]
            manage(old, "relay_worker", "--drain")
            copy_history(site.server, events // 1000 - 1)
            upgrading, calls = threads.submit(upgrade, web, port), []
            while not upgrading.done():
                calls.append(threads.submit(post, port, "/v1/events", key["api_key"], event))
                time.sleep(1 / CALLS_A_SECOND)
            web, seconds = upgrading.result()
            results = [call.result() for call in calls]
        finally:
            web.terminate()
            web.wait()
    print(f"With {events:,} delivered events, migrate took {seconds:.1f} s.")
    failed, longest = sum(not ok for ok, _ in results), max(wait for _, wait in results)
    print(f"{failed} of {len(results)} calls failed, and the longest took {longest:.1f} s.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old")
    parser.add_argument("--events", type=int, default=1_000_000)
    options = parser.parse_args()
    main(options.old, options.events)
