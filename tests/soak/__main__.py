import argparse
import sys
from contextlib import closing

from tests import soak
from tests.soak.faults import LAYOUTS
from tests.support.servers import find_mariadb
from tests.support.site import Site

parser = argparse.ArgumentParser(prog="python -m tests.soak", description=soak.__doc__)
parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=["replicas", "galera"], help="one round for each")
parser.add_argument("--rows", type=int, default=50_000, help="in each round")
parser.add_argument("--seconds", type=float, default=70, help="for how long a round writes rows")
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()

has_problems = False
with closing(Site(find_mariadb())) as site:
    from tests.soak.run import run

    site.migrate()
    for layout in options.layouts:
        site.reset()
        (folder := site.folder / layout).mkdir()
        counts, problems = run(site, folder, options.rows, options.seconds, options.seed, layout)
        print(f"\n== {layout}")
        for name, count in (counts | problems).items():
            print(f"{name:72}{count:>9,}", flush=True)
        has_problems |= any(problems.values())
sys.exit(has_problems)
