"""Runs the worker's scenarios and prints their ratios: `python -m benchmarks.speed [--rounds N] [NAME…]`.

It needs MariaDB and Debian's nginx-light.
"""

import argparse
from collections import defaultdict
from contextlib import closing
from functools import partial
from statistics import median

from tests.support.servers import find_mariadb
from tests.support.site import Site

# The scenario and its figure, then the scenario and the figure that it is divided by.
RATIOS = [
    *((name, "rate", "bare", "rate") for name in ("line", "django-q2", "outbox", "outbox-filters", "tags")),
    *((name, "rate", "tags", "rate") for name in ("skip-tags", "skip-line")),
    *((name, "rate", "line", "rate") for name in ("slow", "two-workers", "5000-bots", "deep")),
    ("1000-names", "rate", "bare-1000-names", "rate"),
    ("eight-workers", "statements_per_1000", "line", "statements_per_1000"),
    *((name, "rows_read", "20-waiting", "rows_read") for name in ("20000-waiting", "million-parked")),
    *((name, "p95_ms", "quiet", "p95_ms") for name in ("5000-hanging", "2500-slow", "100-resetting")),
    ("100-backlogs", "p95_ms", "quiet", "p95_ms"),
    *((name, "p95_ms", "quiet-outbox", "p95_ms") for name in ("3000-dead", "5000-reported", "fan-out", "rate-limit")),
    *((name, "max_ms", "quiet", "p95_ms") for name in ("burst-line", "burst-tags", "burst-friend-info")),
    ("burst-outbox", "max_ms", "quiet-outbox", "p95_ms"),
]


def repeated_scenarios():
    from benchmarks import rates

    return {
        "bare": rates.bare,
        "line": rates.line,
        "django-q2": rates.django_q2,
        "outbox": rates.outbox,
        "outbox-filters": partial(rates.outbox, **rates.FILTER_AND_HEADERS),
        "tags": rates.tags,
        "skip-tags": partial(rates.skips, table=rates.TAGS),
        "skip-line": partial(rates.skips, table=rates.CALLBACKS),
        "slow": partial(rates.line, path="/slow"),
        "two-workers": partial(rates.line, workers=2),
        "eight-workers": partial(rates.line, workers=8),
        "5000-bots": partial(rates.line, bots=5000),
        "bare-1000-names": partial(rates.bare, names=1000),
        "1000-names": partial(rates.line, bots=1000, names=True),
    }


def single_scenarios():
    from benchmarks import costs, delays, rates, traffic

    return {
        "deep": partial(rates.line, rows=200_000, history=1_000_000),
        "quiet": delays.quiet,
        "quiet-outbox": partial(delays.quiet, source=traffic.OUTBOX),
        "5000-hanging": partial(delays.receivers, count=5000, path="/hang"),
        "2500-slow": partial(delays.receivers, count=2500, path="/crawl"),
        "100-resetting": partial(delays.receivers, count=100, path="/reset", rows_each=500),
        "100-backlogs": partial(delays.receivers, count=100, path="/instant", rows_each=1500),
        "3000-dead": delays.dead_endpoints,
        "5000-reported": delays.reported_outages,
        "fan-out": delays.fan_out,
        "burst-line": partial(delays.burst, source=traffic.CALLBACKS),
        "burst-tags": partial(delays.burst, source=traffic.TAGS),
        "burst-friend-info": partial(delays.burst, source=traffic.FRIEND_INFO),
        "burst-outbox": partial(delays.burst, source=traffic.OUTBOX),
        "20-waiting": partial(costs.idle, waiting=20),
        "20000-waiting": partial(costs.idle, waiting=20_000),
        "million-parked": partial(costs.idle, waiting=20, parked=1_000_000),
        "large-bodies": costs.large_bodies,
        "rate-limit": costs.rate_limit,
    }


def run(site, scenarios):
    """Takes names with their scenarios, and returns the values of each name's figures."""
    from benchmarks.bench import Bench

    results = defaultdict(lambda: defaultdict(list))
    with closing(Bench(site)) as bench:
        for name, scenario in scenarios:
            bench.reset()
            figures = scenario(bench)
            print(f"{name:22}", *(f"{key}={value:,.0f}" for key, value in figures.items()), flush=True)
            for key, value in figures.items():
                results[name][key].append(value)
    return results


def print_ratios(results):
    for name, key, base, base_key in RATIOS:
        if key in results.get(name, ()) and base in results:
            value, yardstick = median(results[name][key]), median(results[base][base_key])
            print(f"{name:22} {key} {value:9,.0f} = {value / yardstick:6.2f} of {base} ({yardstick:,.0f})")
    if rates := results.get("line", {}).get("rate"):
        print(f"The worst of {len(rates)} rounds of line is {min(rates) / median(rates):.2f} of their median")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the scenarios to run; see docs/performance.md")
    parser.add_argument("--rounds", type=int, default=3, help="how often the short scenarios run; medians are reported")
    options = parser.parse_args()
    with closing(
        Site(find_mariadb(), server_options=["--innodb-buffer-pool-size=2G", "--max-connections=400"])
    ) as site:
        scenarios = [*repeated_scenarios().items()] * options.rounds + [*single_scenarios().items()]
        if unknown := set(options.names) - dict(scenarios).keys():
            parser.error(f"there is no scenario {min(unknown)!r}; choose from {', '.join(dict(scenarios))}")
        site.migrate()
        results = run(site, [each for each in scenarios if each[0] in options.names] or scenarios)
    print()
    print_ratios(results)


if __name__ == "__main__":
    main()
