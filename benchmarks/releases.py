"""Compares this checkout with another, side by side: `python -m benchmarks.releases FOLDER [--rounds N] [NAME…]`.

Each checkout migrates a database of its own, and is used only as its docs say. Bodies are random text.
`celery` needs `pip install 'celery[redis]'` and Debian's redis-server.
"""

import argparse
import json
import subprocess
from collections import defaultdict
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import mean

from tests.support.servers import find_mariadb
from tests.support.site import ROOT, Site
from tests.support.waiting import unused_port, wait_until

_REGISTER = """
from django.test import Client
headers = {{"Authorization": "Bearer {key}"}}
reply = Client().post("/v1/webhooks", {fields!r}, "application/json", secure=True, headers=headers)
assert reply.status_code == 201, reply.content
"""
_CELERY_POOLS = (("solo", 1), ("prefork", 2), ("prefork", 4), ("threads", 8))


def random_json(size):
    """Returns SQL for a JSON object of this many bytes, which is another in each row."""
    text = f"LEFT(REPLACE(TO_BASE64(RANDOM_BYTES({size})), '\\n', ''), {size - 8})"
    return f"""CONCAT('{{"a":"', {text}, '"}}')"""


def line(bench, rows=20_000):
    from benchmarks import rates, traffic
    from tests.support.host import CALLBACKS, DELIVERED, ago

    traffic.add_bots(bench, range(1, 101), "/instant")
    bench.start()
    bench.host.sql(
        f"INSERT INTO {CALLBACKS} (bot_id, created_at, type, status, request)"
        f" SELECT 1 + seq MOD 100, %s, 'message', 2, {random_json(500)} FROM seq_1_to_{rows}",
        [ago()],
    )
    return rates.measure(bench, rows, lambda: bench.rate_of_flags(CALLBACKS, rows, DELIVERED)) | disk(bench, rows)


def tags(bench, friends, rows=200_000):
    """Four bots, whose rows add and remove five tags at random."""
    from benchmarks import rates, traffic
    from tests.support.host import DELIVERED, TAGS, ago

    bench.host.sql(
        f"INSERT IGNORE INTO line_user (id, line_id) SELECT seq, CONCAT('U', MD5(seq)) FROM seq_1_to_{friends}"
    )
    traffic.add_bots(bench, range(1, 5), "/instant")
    bench.start()
    bench.host.sql(
        f"INSERT INTO {TAGS} (bot_id, created_at, line_user_id, action, tag_id) SELECT 1 + seq MOD 4, %s,"
        f" 1 + CRC32(seq) MOD {friends}, 1 + CRC32(-seq) MOD 2, CRC32(MD5(seq)) MOD 5 FROM seq_1_to_{rows}",
        [ago()],
    )
    figures = rates.measure(bench, rows, lambda: bench.rate_of_flags(TAGS, rows, DELIVERED))
    return figures | {"requests": bench.site.server.run("SELECT COUNT(*) FROM relay.relay_delivery")[0][0]}


def outbox(bench, rows=20_000, **fields):
    from benchmarks import rates
    from relay.delivery import sql

    bench.manage("relay_event_types", "order.paid")
    account = json.loads(bench.manage("relay_account", "Customer"))
    bench.manage(
        "shell", "-c", _REGISTER.format(key=account["api_key"], fields={"url": bench.url("/instant"), **fields})
    )
    bench.start()
    sql.execute(
        "INSERT INTO relay_outbox (account_id, type, data)"
        f" SELECT {account['account_id']}, 'order.paid', {random_json(500)} FROM seq_1_to_{rows}"
    )
    waiting = "SELECT EXISTS (SELECT 1 FROM relay_outbox) OR EXISTS (SELECT 1 FROM relay_queue)"
    figures = rates.measure(bench, rows, lambda: bench.rate_until(lambda: not sql.select(waiting)[0][0], rows))
    assert sql.select("SELECT COUNT(*) FROM relay_delivery WHERE state = 'delivered'")[0][0] == rows
    return figures | disk(bench, rows)


def disk(bench, rows):
    """Gives the bytes for each row in the used pages of the relay's tables and indexes, as sending has left them."""
    bench.stop()
    # The buffer pool holds every page by now. The server's statistics are estimates, and a file grows in large steps.
    sizes = bench.site.server.run(
        "SELECT table_name, COUNT(*) * @@innodb_page_size FROM information_schema.innodb_buffer_page"
        " WHERE table_name LIKE '`relay`.%' GROUP BY 1 HAVING COUNT(*) > 10"
    )
    emptied = ("relay_queue", "relay_outbox", "relay_unreported")
    per_row = {table: int(size) / rows for name, size in sizes if (table := name.split("`")[3]) not in emptied}
    print("Bytes for each row:", ", ".join(f"{name} {size:.0f}" for name, size in per_row.items()))
    return {"disk_bytes": sum(per_row.values())}


def celery(bench, tasks=6000):
    """Gives the rate of Celery's best pool. Enqueueing is not timed, and nothing is recorded."""
    import celery
    import redis

    port = unused_port()
    server = subprocess.Popen(
        ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""], stdout=subprocess.DEVNULL
    )
    bench.relay.env["BENCHMARK_BROKER"] = broker = f"redis://127.0.0.1:{port}"
    app, queue, found = celery.Celery(broker=broker), redis.Redis(port=port), []
    try:
        for pool, size in _CELERY_POOLS:
            for _ in range(tasks + 1000):
                app.send_task("post", (bench.url("/instant"), str(bench.site.ca_file)))
            options = f"-m celery -q -A benchmarks.celery_baseline worker -P {pool} -c {size} -l ERROR"
            bench.workers = [worker := bench.relay.spawn(*options.split())]
            wait_until(lambda: queue.llen("celery") < tasks, 60)
            found.append(bench.rate_until(lambda: not queue.llen("celery"), queue.llen("celery")))
            worker.terminate()
            worker.wait()
            queue.flushall()
    finally:
        server.terminate()
        server.wait()
    return {"rate": max(found)}


SCENARIOS = {
    "line": line,
    "tags-200": partial(tags, friends=200),
    "tags-200000": partial(tags, friends=200_000),
    "outbox": outbox,
    "ordered": partial(outbox, rows=2000, ordered=True),
    "celery": celery,
}


def run(site, checkouts, names, rounds):
    """Returns the values of each figure, by scenario and checkout."""
    from benchmarks.bench import Bench

    results = defaultdict(lambda: defaultdict(list))
    with closing(Bench(site)) as bench:
        for name in names * rounds:
            for label, checkout in list(checkouts.items())[: 1 if name == "celery" else None]:
                bench.install(checkout)
                figures = SCENARIOS[name](bench)
                print(f"{name:12} {label:6}", *(f"{key}={value:,.0f}" for key, value in figures.items()), flush=True)
                for key, value in figures.items():
                    results[name, label][key].append(value)
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, metavar="FOLDER", help="the other checkout")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SCENARIOS))
    parser.add_argument("--rounds", type=int, default=2, help="means are reported")
    options = parser.parse_intermixed_args()
    checkouts = {"this": ROOT, "other": options.other.resolve()}
    if checkouts["other"] == ROOT:
        del checkouts["other"]
    server_options = ["--innodb-buffer-pool-size=2G", "--max-connections=400"]
    with closing(Site(find_mariadb(), server_options=server_options, ALLOWED_HOSTS="testserver")) as site:
        results = run(site, checkouts, options.names or list(SCENARIOS), options.rounds)
    means = {key: {name: mean(values) for name, values in figures.items()} for key, figures in results.items()}
    for (name, label), other in means.items():
        if label == "other":
            this = means[name, "this"]
            for key, value in this.items():
                print(f"{name:12} {key:20} {value:9,.0f} = {value / other[key]:.2f} of {other[key]:,.0f}")
        if ("celery", "this") in means and name == "line":
            print(f"line of {label} / celery = {other['rate'] / means['celery', 'this']['rate']:.2f}")


if __name__ == "__main__":
    main()
