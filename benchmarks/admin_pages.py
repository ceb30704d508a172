"""Times each admin page with 1,000 deliveries and error rows, and with 1,000,000, on one throwaway MariaDB.

    python -m benchmarks.admin_pages [--rows N] [--repeats N] [--only TEXT]

The two sizes are two sets of databases. Requests alternate between them, so other load on the machine falls on
both alike. It exits 1 if a page takes more than three times as long, or over five more queries.
A search or a count that reaches its limit takes a few more, while a query for each row would take fifty.
The number of rows that the server read does not depend on load, and is shown beside the times.
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from statistics import median_low
from time import perf_counter
from typing import NamedTuple

from tests.support.servers import find_mariadb
from tests.support.site import Site

SMALL, MOST_RATIO, BOTS, SPAN_SECONDS = 1000, 3, 100, 20 * 3600
UUID = "00000000-0000-7000-8000-000000000300"
BODY = '{"events":[{"lmessage_friend_id":FRIEND,"line_friend_id":"U1","type":"tag","action":"add","tag_ids":[7]}]}'

DELIVERIES, ERRORS = "/admin/delivery/delivery/", "/admin/lme/errorrow/"
PAGES = {
    "Overview": "/admin/",
    "Deliveries": DELIVERIES,
    "Deliveries, a page from the middle": DELIVERIES + "?before={middle}_{middle}",
    "Deliveries by id": f"{DELIVERIES}?q={UUID}",
    "Deliveries by source row": f"{DELIVERIES}?row=300",
    "Deliveries of the largest bot": f"{DELIVERIES}?q=1",
    "Deliveries of a source": f"{DELIVERIES}?source=tag_history",
    "Deliveries in a time range": f"{DELIVERIES}?since=15h&until=5h",
    "Delivered, of a source": f"{DELIVERIES}?state=delivered&source=tag_history&since=24h",
    "Failed": f"{DELIVERIES}?state=failed",
    "Failed, of the largest bot": f"{DELIVERIES}?state=failed&q=1",
    "Failed, by cause": f"{DELIVERIES}?state=failed&cause=timeout",
    "Delivered, a filter that nothing matches": f"{DELIVERIES}?state=delivered&source=friend_info_history",
    "Waiting": f"{DELIVERIES}?state=pending",
    "Waiting, of the largest bot": f"{DELIVERIES}?state=pending&q=1",
    "Held": f"{DELIVERIES}?state=held",
    "One delivery": f"{DELIVERIES}300/change/",
    "Errors": ERRORS,
    "Errors by code": f"{ERRORS}?code=TIMEOUT",
    "Errors by source row": f"{ERRORS}?row=" + "{newest}",
    "Errors, a filter that nothing matches": f"{ERRORS}?code=NOT_FOUND",
    "Errors of the largest bot": f"{ERRORS}?bot=1",
    "Errors of the largest bot, by code and time": f"{ERRORS}?bot=1&code=TIMEOUT&since=15h",
    "Bot settings": "/admin/lme/botsetting/",
    "The largest bot": "/admin/lme/botsetting/1/change/",
    "Pauses": "/admin/delivery/pause/",
    "Replays": "/admin/relay/replayjob/",
    "Replay, counting one bot's failures": "/admin/relay/replayjob/new/?since=24h&destination=2",
    "Replay, counting the last hour": "/admin/relay/replayjob/new/?since=1h",
    "Replay, counting every failure": "/admin/relay/replayjob/new/?since=24h",
    "Replay, counting the largest bot's failures": "/admin/relay/replayjob/new/?since=24h&destination=1",
    "History": "/admin/admin/logentry/",
    "/metrics": "/metrics",
}


class Measurement(NamedTuple):
    milliseconds: float
    queries: int
    rows_read: int


def filling(rows: int) -> Iterator[str]:
    """Over 20 hours: 10% failed and 6% wait, a sixth of those held. A third of all belongs to one bot."""
    own, host = f"relay_{rows}", f"main_{rows}"
    at = f"UTC_TIMESTAMP(6) - INTERVAL ({rows} - seq) * {SPAN_SECONDS * 10**6 // rows} MICROSECOND"
    drawn = (
        f"(SELECT seq, {at} AS at, IF(seq % 3 = 0, 1, 2 + seq DIV 100 % {BOTS - 1}) AS bot, seq % 7 = 0 AS tag,"
        f" CASE WHEN seq % 100 < 10 THEN 'failed' WHEN seq % 100 < 16 THEN 'pending' ELSE 'delivered' END AS state"
        f" FROM seq_1_to_{rows}) s"
    )
    yield "SET unique_checks = 0"
    yield f"INSERT INTO {host}.bots (id) SELECT seq FROM seq_1_to_{BOTS}"
    yield (
        f"INSERT INTO {host}.webhook_relay_setting (bot_id, endpoint_url, is_enabled)"
        f" SELECT seq, CONCAT('https://example.com/', seq), 1 FROM seq_1_to_{BOTS}"
    )
    yield (
        f"INSERT INTO {host}.webhook_relay_error (bot_id, channel, queue_id, occurred_at, event_type, error_code)"
        " SELECT bot, 1 + tag, seq, at + INTERVAL 9 HOUR + INTERVAL 1 SECOND, IF(tag, 'tag', 'message'),"
        f" IF(seq % 2, 'TIMEOUT', 'UNAVAILABLE') FROM {drawn}"
    )
    yield f"USE {own}"
    yield (
        "INSERT INTO relay_delivery (id, uuid, destination, source, reference, event_type, items, write_back,"
        " state, cause, detail, attempts, replays, created_at, finished_at)"
        " SELECT seq, CONCAT('00000000-0000-7000-8000-', LPAD(seq, 12, '0')), CONCAT(IF(tag, 'lme:', 'line:'), bot),"
        " IF(tag, 'tag_history', 'callback_event'), seq, IF(tag, 'tag', 'message'), 1, 1, state,"
        " IF(state = 'failed', IF(seq % 2, 'timeout', 'unavailable'), ''), '', 1, 0, at,"
        f" IF(state = 'pending', NULL, at) FROM {drawn}"
    )
    yield (
        "INSERT INTO relay_body (delivery_id, content)"
        f" SELECT seq, REPLACE('{BODY}', 'FRIEND', seq) FROM seq_1_to_{rows}"
    )
    yield (
        "INSERT INTO relay_attempt (delivery_id, number, started_at, milliseconds, cause, detail)"
        " SELECT id, 1, created_at, 20, cause, '' FROM relay_delivery"
    )
    yield (
        "INSERT INTO relay_link (source, row_id, fingerprint, delivery_id, friend, overwrites)"
        " SELECT IF(tag, 2, 1), seq, 0, seq, IF(tag, seq, NULL), IF(tag, 7, NULL)"
        f" FROM {drawn}"
    )
    yield (
        "INSERT INTO relay_queue (delivery_id, destination, source, lane, queued_at, due_at, attempts, held_since,"
        " hold_reason) SELECT id, destination, source, 1, created_at, created_at, 1,"
        " IF(id % 100 = 10, created_at, NULL), IF(id % 100 = 10, 'No secret', '') FROM relay_delivery"
        " WHERE state = 'pending'"
    )
    for destination, which in (("''", "state <> 'pending'"), ("destination", "state = 'failed'")):
        yield (
            "INSERT INTO relay_tally (hour, source, destination, state, shard, value)"
            f" SELECT DATE_FORMAT(finished_at, '%Y-%m-%d %H:00:00'), source, {destination}, state, 0, COUNT(*)"
            f" FROM relay_delivery WHERE {which} GROUP BY 1, 2, 3, 4"
        )
    yield f"ANALYZE TABLE relay_delivery, relay_queue, relay_link, relay_tally, {host}.webhook_relay_error"


class Installation:
    def __init__(self, site: Site, rows: int, statements: Callable[[int], Iterator[str]] = filling) -> None:
        from django.contrib.auth.models import User
        from django.core.management import call_command
        from django.test import Client

        from relay.demo import tables

        self.rows = rows
        self._names = {"default": f"relay_{rows}", "host": f"main_{rows}", "callback": f"callback_{rows}"}
        site.server.run(*(f"CREATE DATABASE {name}" for name in self._names.values()))
        self._enter()
        call_command("migrate", verbosity=0)
        tables.create()
        site.server.run(*statements(rows))
        self._client = Client(headers={"Host": "localhost", "Authorization": "Bearer benchmark"})
        self._client.force_login(User.objects.create_superuser("admin"))

    def get(self, path: str) -> Measurement:
        """Requests a page, and exits if it does not answer."""
        from django.db import connections

        self._enter()
        queries, read_before = [], _rows_read()
        with ExitStack() as stack:
            for connection in connections.all():
                stack.enter_context(connection.execute_wrapper(lambda run, *query: queries.append(1) or run(*query)))
            started = perf_counter()
            response = self._client.get(path.format(middle=self.rows // 2, newest=self.rows), secure=True)
            took = perf_counter() - started
        if response.status_code != 200 or b"cannot be used" in response.content:
            sys.exit(f"{path} did not answer with its page (status {response.status_code})")
        return Measurement(took * 1000, len(queries), _rows_read() - read_before)

    def _enter(self) -> None:
        from django.db import connections

        for alias, name in self._names.items():
            connections[alias].settings_dict["NAME"] = name
            connections[alias].ensure_connection()
            connections[alias].connection.select_db(name)


def _rows_read() -> int:
    """Returns how many rows and index entries the server has read since it started."""
    from relay.delivery import sql

    return sum(int(count) for _, count in sql.select("SHOW GLOBAL STATUS LIKE %s", ["Handler_read%"]))


def measure(requests: Sequence[tuple[Installation, str]], repeats: int) -> list[Measurement]:
    """Makes the requests in turn, and returns each one's medians. A first round warms the caches."""
    rounds = [[installation.get(path) for installation, path in requests] for _ in range(repeats + 1)][1:]
    return [Measurement._make(map(median_low, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]


def print_heading(subject: str, small: Installation, large: Installation) -> None:
    print(f"| {subject} | {small.rows:,} rows, ms | {large.rows:,} rows, ms | Ratio | Queries | Rows read |")
    print("|---|--:|--:|--:|--:|--:|")


def judge(name: str, few: Measurement, many: Measurement, *, allow_more_queries: bool = False) -> bool:
    """Prints one line of the table, and returns whether the larger size is within the limits."""
    ratio = many.milliseconds / few.milliseconds
    passed = ratio <= MOST_RATIO and (allow_more_queries or many.queries <= few.queries + 5)
    print(
        f"| {name}{'' if passed else ' (FAILS)'} | {few.milliseconds:.1f} | {many.milliseconds:.1f} | {ratio:.2f}"
        f" | {few.queries}, {many.queries} | {few.rows_read:,}, {many.rows_read:,} |",
        flush=True,
    )
    return passed


def compare(small: Installation, large: Installation, repeats: int, only: str) -> bool:
    print_heading("Page", small, large)
    passed = True
    for name, path in PAGES.items():
        if only in name:
            few, many = measure([(small, path), (large, path)], repeats)
            passed &= judge(name, few, many)
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=15)
    parser.add_argument("--only", default="", help="time only the pages whose name holds this text")
    options = parser.parse_args()
    if options.rows <= SMALL or options.repeats < 1:
        parser.error(f"--rows must be more than {SMALL}, and --repeats at least 1")
    binary = find_mariadb() or sys.exit("This needs MariaDB and mysqlclient.")
    memory = ("--innodb-buffer-pool-size=1G", "--innodb-log-file-size=512M")
    site = Site(binary, server_options=memory, ALLOWED_HOSTS="localhost", RELAY_METRICS_TOKEN="benchmark")
    try:
        passed = compare(Installation(site, SMALL), Installation(site, options.rows), options.repeats, options.only)
    finally:
        site.close()
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
