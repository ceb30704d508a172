"""Times each list of the platform API with 1,000 messages and with 1,000,000, under gunicorn, on a throwaway MariaDB.

    python -m benchmarks.api_lists [--messages N] [--repeats N]

Each size has its own database and web process, and one application holds all of its messages. Requests alternate
between the sizes, so other load on the machine falls on both alike. It exits 1 if a ratio is above 3.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime, timedelta
from statistics import median
from time import perf_counter

import requests

from benchmarks.publishing import GUNICORN
from tests.support.processes import Relay
from tests.support.servers import find_mariadb
from tests.support.site import Site
from tests.support.waiting import unused_port, wait_until

SMALL, MAX_RATIO = 1000, 3
RARE = 60
"""So many of the oldest messages have a type, a tag and an endpoint that no others have. They fill a page."""
SPAN = timedelta(days=20)
START = datetime.now(UTC).replace(microsecond=0) - SPAN

MESSAGES = "/app/acme/msg"
AT_ENDPOINT = "/app/acme/endpoint/main/msg"
ATTEMPTS = "/app/acme/attempt/endpoint/main"
MESSAGE_FILTERS = {
    "": "",
    ", a page from the middle": "iterator={middle}",
    ", backward from the middle": "iterator=-{middle}",
    ", in a time range": "after={early}&before={late}",
    ", of two common types": "event_types=order.paid,order.sent",
    ", of a rare type": "event_types=order.rare",
    ", of a type that none has": "event_types=none",
    ", in a channel": "channel=c0",
    ", with a rare tag": "tag=rare",
    ", with a tag and a type": "tag=t1&event_types=order.sent",
    ", with a tag and a channel that never meet": "tag=t1&channel=c0",
}
STATUS_FILTERS = {
    ", succeeded": "status=0",
    ", failed": "status=2",
    ", failed, from the middle": "status=2&iterator={middle}",
    ", failed, in a time range": "status=2&after={early}&before={late}",
    ", failed, of a type that never fails": "status=2&event_types=order.sent",
}
LISTS = {
    "Applications": "/app",
    "Event types": "/event-type",
    "Endpoints": "/app/acme/endpoint",
    "API keys": "/app/acme/key",
    "A message's endpoints": f"{MESSAGES}/e30/endpoint",
    "A message's attempts": "/app/acme/attempt/msg/e30",
    **{f"Messages{name}": f"{MESSAGES}?{query}" for name, query in MESSAGE_FILTERS.items()},
    **{f"An endpoint's messages{name}": f"{AT_ENDPOINT}?{q}" for name, q in (MESSAGE_FILTERS | STATUS_FILTERS).items()},
    "An endpoint's messages, not yet tried (none)": f"{AT_ENDPOINT}?status=1",
    "An endpoint's messages, waiting for a retry": f"{AT_ENDPOINT}?status=3",
    "An endpoint's messages, cancelled (none)": f"{AT_ENDPOINT}?status=4",
    "A quiet endpoint's messages": "/app/acme/endpoint/quiet/msg",
    "A quiet endpoint's messages, in a channel": "/app/acme/endpoint/quiet/msg?channel=c0",
    **{f"Attempts{name}": f"{ATTEMPTS}?{query}" for name, query in (MESSAGE_FILTERS | STATUS_FILTERS).items()},
    "Attempts, with their messages": f"{ATTEMPTS}?with_msg=true",
    "Attempts, of a class of status, before a time": f"{ATTEMPTS}?status_code_class=200&before={{early}}",
    "Attempts, of a class of status that none has": f"{ATTEMPTS}?status_code_class=300",
    "A quiet endpoint's attempts": "/app/acme/attempt/endpoint/quiet",
}
NOT_JUDGED = {"An endpoint's stats": "/app/acme/endpoint/main/stats"}
"""This is no list. It gives a platform key exact counts, so it takes as long as what it counts."""


def filling(count: int, account_id: int) -> Iterator[str]:
    """Of every ten messages, one has failed at the endpoint `main` and one waits for a retry."""
    step = SPAN // count // timedelta(microseconds=1)
    drawn = (
        f"(SELECT seq, '{START:%F %T}' + INTERVAL seq * {step} MICROSECOND AS at,"
        f" IF(seq <= {RARE}, 'order.rare', IF(seq % 2, 'order.sent', 'order.paid')) AS type,"
        f" CONCAT('c', seq % 2) AS channel, IF(seq <= {RARE}, 'rare', CONCAT('t', seq % 2)) AS tag,"
        " CASE seq % 10 WHEN 0 THEN 'failed' WHEN 2 THEN 'pending' ELSE 'delivered' END AS state"
        f" FROM seq_1_to_{count}) s"
    )
    yield "SET unique_checks = 0"
    yield (
        "INSERT INTO relay_event (id, uuid, account_id, type, occurred_at, created_at, data, uid, uid_digest, channels,"
        " tags) SELECT seq, CONCAT('00000000-0000-7000-8000-', LPAD(seq, 12, '0')),"
        f" {account_id}, type, at, at,"
        " JSON_OBJECT('order_id', seq), IF(seq <= 100, CONCAT('e', seq), NULL),"
        f" IF(seq <= 100, SHA2(CONCAT('{account_id}:uid:e', seq), 256), NULL),"
        f" JSON_ARRAY(channel), JSON_ARRAY(tag) FROM {drawn}"
    )
    for kind in ("channel", "tag"):
        yield (
            "INSERT INTO relay_event_label (event_id, digest, type, created_at)"
            f" SELECT seq, SHA2(CONCAT('{account_id}:{kind}:', {kind}), 256), type, at FROM {drawn}"
        )
    for endpoint, first_id, last in ((2, 0, RARE), (1, RARE, count)):
        yield (
            "INSERT INTO relay_delivery (id, uuid, destination, source, reference, event_type, items, write_back,"
            " state, cause, detail, http_status, attempts, replays, created_at, finished_at)"
            f" SELECT {first_id} + seq, CONCAT('0000000{endpoint}-0000-7000-8000-', LPAD(seq, 12, '0')),"
            f" 'endpoint:{endpoint}', 'events', seq, type, 1, 0, state, IF(state = 'delivered', '', 'server_error'),"
            " '', IF(state = 'delivered', 200, 500), 1, 0, at, IF(state = 'pending', NULL, at)"
            f" FROM {drawn} WHERE seq <= {last}"
        )
    yield (
        "INSERT INTO relay_attempt (id, delivery_id, destination, number, started_at, milliseconds, http_status, cause,"
        " detail, url) SELECT id, id, destination, 1, created_at, 20, http_status, cause, '', 'https://example.com/'"
        " FROM relay_delivery"
    )
    yield (
        "INSERT INTO relay_queue (delivery_id, destination, source, lane, queued_at, due_at, attempts, hold_reason)"
        " SELECT id, destination, source, 0, created_at, created_at, 1, '' FROM relay_delivery WHERE state = 'pending'"
    )
    yield "ANALYZE TABLE relay_event, relay_event_label, relay_delivery, relay_attempt, relay_queue"


def session_with(key: str) -> requests.Session:
    session = requests.Session()
    session.trust_env = False
    session.headers["Authorization"] = f"Bearer {key}"
    return session


def start_site(stack: ExitStack) -> Site:
    binary = find_mariadb() or sys.exit("This needs MariaDB and mysqlclient.")
    memory = ("--innodb-buffer-pool-size=1G", "--innodb-log-file-size=512M")
    return stack.enter_context(closing(Site(binary, server_options=memory, ALLOWED_HOSTS="127.0.0.1")))


class Installation:
    """A database with this many messages, and a web process on it. No worker runs, so nothing is sent."""

    def __init__(self, site: Site, count: int, stack: ExitStack) -> None:
        self.count, database, port = count, f"relay_{count}", unused_port()
        site.server.run(f"CREATE DATABASE {database}")
        relay = Relay(site.folder, DATABASE_URL=site.server.url(database))
        stack.callback(relay.close)
        relay.run("migrate", timeout=600).check_returncode()
        self.key = json.loads(relay.run("relay_platform_key", "--manage").stdout)["api_key"]
        self.web = relay.spawn("-m", "gunicorn", "--bind", f"127.0.0.1:{port}", *GUNICORN, "relayproject.wsgi")
        stack.callback(self.web.wait)
        stack.callback(self.web.terminate)
        self.origin, self._session = f"http://127.0.0.1:{port}", session_with(self.key)
        self._url = f"{self.origin}/api/v1"
        wait_until(self._is_healthy)
        account_id = self.call("POST", "/app", {"name": "Acme", "uid": "acme"}).json()["accountId"]
        for uid in ("main", "quiet"):
            self.call("POST", "/app/acme/endpoint", {"url": "https://127.0.0.1/", "uid": uid})
        site.server.run(f"USE {database}", *filling(count, account_id))
        middle = int((START + SPAN / 2).timestamp()) * 10**6
        self._values = {
            "middle": f"{middle}_{count // 2}",
            "early": f"{START + SPAN / 10:%FT%TZ}",
            "late": f"{START + SPAN * 0.7:%FT%TZ}",
        }

    def get(self, path: str) -> tuple[float, int]:
        """Returns the milliseconds that the request took, and the number of items on its page."""
        started = perf_counter()
        response = self.call("GET", path.format_map(self._values))
        return (perf_counter() - started) * 1000, len(response.json().get("data", ()))

    def call(self, method: str, path: str, body: object = None) -> requests.Response:
        response = self._session.request(method, self._url + path, json=body, timeout=120)
        if not response.ok:
            sys.exit(f"{method} {path} answered {response.status_code}: {response.text}")
        return response

    def _is_healthy(self) -> bool:
        with suppress(requests.ConnectionError):
            return self._session.get(f"{self._url}/health", timeout=60).ok
        return False


def compare(small: Installation, large: Installation, repeats: int) -> bool:
    print(f"| List | {small.count:,} messages, ms | {large.count:,} messages, ms | Ratio | Items |")
    print("|---|--:|--:|--:|--:|")
    passed = True
    for name, path in (LISTS | NOT_JUDGED).items():
        runs = [(small.get(path), large.get(path)) for _ in range(repeats + 1)][1:]  # the first warms the caches
        few, many = (median(run[size][0] for run in runs) for size in (0, 1))
        within = many <= MAX_RATIO * few
        passed &= within or name in NOT_JUDGED
        note = " (not judged)" if name in NOT_JUDGED else "" if within else " (FAILS)"
        items = ", ".join(str(count) for _, count in runs[0])
        print(f"| {name}{note} | {few:.1f} | {many:.1f} | {many / few:.2f} | {items} |", flush=True)
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=11)
    options = parser.parse_args()
    if options.messages <= SMALL or options.repeats < 1:
        parser.error(f"--messages must be more than {SMALL}, and --repeats at least 1")
    with ExitStack() as stack:
        site = start_site(stack)
        passed = compare(Installation(site, SMALL, stack), Installation(site, options.messages, stack), options.repeats)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
