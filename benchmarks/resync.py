"""Resyncs one bot in a large table that has no index on the bot: `python -m benchmarks.resync [--rows N]`.

A worker counts and sends it, while that bot and another get live events. It needs MariaDB and nginx.
"""

import argparse
import time
from contextlib import closing
from statistics import quantiles

from tests.support.servers import find_mariadb
from tests.support.site import Site
from tests.support.waiting import wait_until

RESYNCED_BOT, OTHER_BOT = 1, 100_000
TAGS_PER_FRIEND = 10
QUIET_SECONDS = 5


def fill(bench, rows, bots, friends):
    """Writes years of delivered history. The bots take turns."""
    run = bench.host.sql
    run(f"INSERT IGNORE INTO line_user (id, line_id) SELECT seq, CONCAT('U', MD5(seq)) FROM seq_1_to_{friends}")
    for first in range(1, rows + 1, 500_000):
        run(
            "INSERT INTO tag_history (id, bot_id, line_user_id, tag_id, action, created_at, status_sync)"
            f" SELECT seq, 1 + seq MOD {bots}, 1 + CRC32(seq) MOD {friends}, CRC32(-seq) MOD {TAGS_PER_FRIEND},"
            f" 1 + seq MOD 2, '2020-01-01', 2 FROM seq_{first}_to_{min(first + 499_999, rows)}"
        )


def write_live_rows(bench, committed, goes_on):
    """Writes a row for each of the two bots ten times a second. Returns the rows' numbers by bot."""
    from benchmarks import traffic
    from benchmarks.nginx import FIRST_TIMED_NUMBER

    numbers = {RESYNCED_BOT: [], OTHER_BOT: []}
    while len(numbers[OTHER_BOT]) < 2 or goes_on():
        for bot, own in numbers.items():
            own.append(FIRST_TIMED_NUMBER + len(committed))
            traffic.write_one(bench, traffic.TAGS, bot, own[-1])
            committed[own[-1]] = time.time()
        time.sleep(0.093)
    return numbers


def run(bench, options):
    from benchmarks import traffic
    from relay.lme.models import Resync
    from relay.lme.resync import report, resyncs

    bench.reset()
    fill(bench, options.rows, options.bots, options.friends)
    traffic.add_bots(bench, [RESYNCED_BOT, OTHER_BOT], "/timed")
    bench.start()
    committed, phases, quiet_until = {}, {}, time.monotonic() + QUIET_SECONDS
    phases["quiet"] = write_live_rows(bench, committed, lambda: time.monotonic() < quiet_until)
    wait_until(lambda: not bench.host.unfinished())
    quiet_arrivals = bench.timed.arrivals()  # the resync sends these again
    resync = resyncs.start(RESYNCED_BOT, None, "benchmark", confirmed=True)
    for state in (Resync.State.COUNTING, Resync.State.SENDING):
        started = time.monotonic()
        phases[state.value] = write_live_rows(bench, committed, Resync.objects.filter(state=state).exists)
        print(f"{state.value}: {time.monotonic() - started:.1f} s")
    resync.refresh_from_db()
    assert report.events(resync).delivered == resync.events, bench.relay.log
    print(f"{resync.events:,} events from {options.rows:,} rows. The worker's peak: {bench.peak_megabytes():.0f} MB")
    wait_until(lambda: not bench.host.unfinished())
    arrivals = bench.timed.arrivals() | quiet_arrivals
    for phase, by_bot in phases.items():
        for bot, numbers in by_bot.items():
            delays = [1000 * (arrivals[number] - committed[number]) for number in numbers]
            p95 = quantiles(delays, n=20, method="inclusive")[-1]
            print(f"{phase:9} bot {bot:<7} live events: p95 {p95:.0f} ms, longest {max(delays):.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--bots", type=int, default=10, help="how many share the table")
    parser.add_argument("--friends", type=int, default=50_000)
    options = parser.parse_args()
    with closing(Site(find_mariadb(), server_options=["--innodb-buffer-pool-size=2G"])) as site:
        site.migrate()
        from benchmarks.bench import Bench

        with closing(Bench(site)) as bench:
            run(bench, options)


if __name__ == "__main__":
    main()
