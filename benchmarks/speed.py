"""Runs the speed scenarios and prints their ratios: `python -m benchmarks.speed [--rounds N] [NAME…]`.

It needs MariaDB and Debian's nginx-light.
"""

import argparse
from collections import defaultdict
from contextlib import closing
from functools import partial
from statistics import median

from tests.support.servers import find_mariadb
from tests.support.site import Site

# Name: the figure, and the scenario whose figure it is divided by.
RATIOS = {
    "line": ("rate", "bare"),
    "django-q2": ("rate", "bare"),
    "outbox": ("rate", "bare"),
    "tags": ("rate", "bare"),
    "skip-tags": ("rate", "tags"),
    "skip-line": ("rate", "tags"),
    "slow": ("rate", "line"),
    "two-workers": ("rate", "line"),
    "5000-bots": ("rate", "line"),
    "deep": ("rate", "line"),
    "100-hanging": ("p95_ms", "quiet"),
    "100-resetting": ("p95_ms", "quiet"),
    "1000-hanging": ("p95_ms", "quiet"),
}


def catalogue():
    from benchmarks import scenarios as s

    return {
        "bare": lambda bench: {"rate": bench.bare_rate()},
        "line": s.line,
        "django-q2": s.django_q2,
        "outbox": s.outbox,
        "tags": s.tags,
        "skip-tags": partial(s.skips, table=s.TAGS),
        "skip-line": partial(s.skips, table=s.CALLBACKS),
        "slow": partial(s.line, path="/slow"),
        "two-workers": partial(s.line, workers=2),
        "5000-bots": partial(s.line, bots=5000),
        "deep": partial(s.line, rows=200_000, history=1_000_000),
        "quiet": s.delay,
        "100-hanging": partial(s.delay, dead=100),
        "100-resetting": partial(s.delay, dead=100, path="/reset"),
        "1000-hanging": partial(s.delay, dead=1000),
    }


def run(site, names, rounds):
    from benchmarks.bench import Bench

    scenarios, results = catalogue(), defaultdict(lambda: defaultdict(list))
    once = {"deep", "quiet", "100-hanging", "100-resetting", "1000-hanging"}
    with closing(Bench(site)) as bench:
        for number in range(1, rounds + 1):
            for name in (name for name in names or scenarios if number == rounds or name not in once):
                bench.reset()
                figures = scenarios[name](bench)
                print(f"{name:14}", *(f"{key}={value:,.0f}" for key, value in figures.items()), flush=True)
                for key, value in figures.items():
                    results[name][key].append(value)
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"bare, quiet, {', '.join(RATIOS)}")
    parser.add_argument("--rounds", type=int, default=3, help="how often the short scenarios run; medians are reported")
    options = parser.parse_args()
    if unknown := set(options.names) - {"bare", "quiet", *RATIOS}:
        parser.error(f"there is no scenario {min(unknown)!r}")
    with closing(Site(find_mariadb(), server_options=["--innodb-buffer-pool-size=2G"])) as site:
        site.migrate()
        results = run(site, options.names, options.rounds)
    print()
    for name, (key, base) in RATIOS.items():
        if name in results and base in results:
            value, yardstick = median(results[name][key]), median(results[base][key])
            print(f"{name:14} {key} {value:9,.0f} = {value / yardstick:6.2f} of {base} ({yardstick:,.0f})")


if __name__ == "__main__":
    main()
