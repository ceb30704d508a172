"""Times publishing while a customer with 1,000,000 deliveries calls its dearest routes as fast as it may.

    python -m benchmarks.busy_customer [--messages N] [--clients N] [--seconds S]

It exits 1 if publishing's 95th percentile is more than twice its quiet one, or a web process grows past 150 MB.
"""

import argparse
import multiprocessing
import re
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from statistics import median, quantiles

from benchmarks.api_lists import START, Installation, session_with, start_site

MAX_RATIO, MAX_MEGABYTES = 2, 150
APP, SINCE = "/api/v1/app/acme", f"{START:%FT%TZ}"
CALLS = [
    ("GET", "/v1/webhooks/1/deliveries?limit=250", None),
    ("GET", "/v1/webhooks/1/deliveries?event=order.rare", None),
    ("GET", "/v1/webhooks/1/deliveries?event=order.sent&status=failed", None),
    ("GET", f"{APP}/endpoint/main/stats?since={SINCE}", None),
    ("GET", f"{APP}/endpoint/main/msg?limit=250&status=2&channel=c0", None),
    ("GET", f"{APP}/attempt/endpoint/main?limit=250&with_msg=true", None),
    ("GET", f"{APP}/msg?tag=t1&channel=c0", None),
    ("POST", "/v1/webhooks/1/test", {}),
    ("POST", "/v1/webhooks/1/recover", {"since": SINCE}),
]


def publish_for(installation: Installation, seconds: float) -> list[float]:
    """Publishes for another account, about 30 times a second. Returns the milliseconds that each call took."""
    times, deadline = [], time.perf_counter() + seconds
    while (started := time.perf_counter()) < deadline:
        installation.call("POST", "/app/other/msg", {"eventType": "order.paid", "payload": {"order_id": 7}})
        times.append((time.perf_counter() - started) * 1000)
        time.sleep(0.025)
    return times


def call_until(deadline: float, origin: str, key: str, first: int) -> list[tuple[str, int, float]]:
    """Returns the path, status and milliseconds of each call. It waits only when the account has no calls left."""
    session, made = session_with(key), []
    for method, path, body in cycle(CALLS[first:] + CALLS[:first]):
        if (started := time.perf_counter()) > deadline:
            break
        response = session.request(method, origin + path, json=body, timeout=120)
        made.append((path, response.status_code, (time.perf_counter() - started) * 1000))
        if response.status_code == 429 and method == "GET":
            time.sleep(max(min(int(response.headers["Retry-After"]), deadline - time.perf_counter()), 0))
    return made


def peak_megabytes(parent: int) -> float:
    """Returns the most memory that any of gunicorn's workers has held."""
    workers = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
    statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in workers)
    return max(map(int, re.findall(r"VmHWM:\s+(\d+) kB", statuses))) / 1024


def run(installation: Installation, clients: int, seconds: float) -> bool:
    installation.call("POST", "/app", {"name": "Other", "uid": "other"})
    installation.call("POST", "/app/other/endpoint", {"url": "https://127.0.0.1/"})
    key = installation.call("POST", "/app/acme/key", {}).json()["key"]
    publish_for(installation, 1)  # the first requests import the views and connect
    quiet = publish_for(installation, seconds / 4)
    deadline = time.perf_counter() + seconds
    # In this process, the customer's threads would delay the one that measures.
    with ProcessPoolExecutor(clients, multiprocessing.get_context("fork")) as pool:
        callers = [
            pool.submit(call_until, deadline, installation.origin, key, each % len(CALLS)) for each in range(clients)
        ]
        busy = publish_for(installation, seconds)
    made = [call for caller in callers for call in caller.result()]
    for _, path, _ in CALLS:
        statuses = Counter(status for called, status, _ in made if called == path)
        served = [took for called, status, took in made if called == path and status < 300] or [0]
        print(f"{median(served):6.0f} ms  {path}  {dict(statuses)}")
    quiet_p95, busy_p95 = (quantiles(times, n=20)[-1] for times in (quiet, busy))
    megabytes = peak_megabytes(installation.web.pid)
    print(f"Publishing's p95: {quiet_p95:.1f} ms quiet, {busy_p95:.1f} ms busy, ratio {busy_p95 / quiet_p95:.2f}")
    print(f"The largest web process: {megabytes:.0f} MB")
    is_served = all(status < 300 or status == 429 for _, status, _ in made)
    return is_served and busy_p95 <= MAX_RATIO * quiet_p95 and megabytes <= MAX_MEGABYTES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--clients", type=int, default=4, help="the customer's requests under way at once")
    parser.add_argument("--seconds", type=float, default=60, help="the limits count by the minute")
    options = parser.parse_args()
    with ExitStack() as stack:
        passed = run(Installation(start_site(stack), options.messages, stack), options.clients, options.seconds)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
