import itertools
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from urllib.parse import urlsplit

from django.db import connections

from relay.delivery import clock
from relay.delivery.health import timeline
from relay.delivery.models import Attempt, Delivery
from tests.operations.outages import reconfigured
from tests.soak import copies, traffic
from tests.soak.audit import audit
from tests.soak.endpoints import PATH_PREFIX, App
from tests.soak.faults import LAYOUTS, SETTINGS, make_faults
from tests.support.host import Host
from tests.support.processes import Relay
from tests.support.receiver import Receiver
from tests.support.waiting import wait_until

WRITERS = 2
SHARE_OF_OUTBOX = SHARE_OF_API = 0.02
# A request may arrive this long after the commit that claimed it.
_CLAIM_SECONDS = 5


def run(site, folder, rows, seconds, seed, layout_name="one"):
    answers, numbers = traffic.Answers(seed), itertools.count(1)
    timing = {"RELAY_LME_TIMEOUT_SECONDS": "2", "RELAY_LME_RETRY_SECONDS": "1"}
    with (
        closing(LAYOUTS[layout_name](site, folder)) as layout,
        closing(Receiver(site.authority)) as receiver,
        closing(Relay(folder, RELAY_ALLOWED_PORTS=str(receiver.port), **timing)) as relay,
        _moved_to(layout.urls, relay),
        closing(App(relay, receiver)) as app,
        ThreadPoolExecutor(WRITERS + 3) as threads,
    ):
        host, receiver.default = Host(), answers
        traffic.add_bots(host, receiver)
        customers = copies.Copies(host, receiver, seed)
        each_writer = rows * (1 - SHARE_OF_OUTBOX - SHARE_OF_API) / WRITERS
        writers = [
            *(threads.submit(traffic.write, host, each_writer, seconds, seed + n, numbers) for n in range(WRITERS)),
            threads.submit(app.write, app.through_outbox, rows * SHARE_OF_OUTBOX, seconds, seed, numbers),
            threads.submit(app.write, app.through_api, rows * SHARE_OF_API, seconds, seed, numbers),
            threads.submit(customers.write, seconds),
        ]
        faults = make_faults(layout, relay, receiver, random.Random(seed), seconds)
        for writer in writers:
            writer.result()
        connections.close_all()
        if layout.lost_periods:  # as an operator would, on the relay's advice
            app.publish_again(since=wait_until(timeline.open_loss, 90)[0].timestamp())
        traffic.finish_callbacks(host)
        with suppress(TimeoutError):  # the audit says what is left
            wait_until(lambda: time.sleep(0.5) or not (host.unfinished() or app.missing()), 120 + seconds)

        def is_forgotten(request):
            """Whether the database may have lost its record of the request."""
            return any(start <= request.at <= end + _CLAIM_SECONDS for start, end in layout.lost_periods)

        copy_counts, copy_problems = customers.audit(relay)
        others = (PATH_PREFIX, copies.PATH_PREFIX)
        to_bots = [request for request in list(receiver.requests) if not request.target.startswith(others)]
        counts, problems = audit(host, to_bots, is_forgotten)
        app_counts, app_problems = app.audit(is_forgotten)
        _explain_unseen({request.delivery_id for request in list(receiver.requests)})
        problems["false alarms of lost commits"] = int(bool(timeline.open_loss()) and not layout.lost_periods)
        problems["workers that ended by themselves"] = sum(p.poll() not in (None, -9) for p in relay.processes)
        problems["tracebacks in the log"] = relay.log.count("Traceback")
    counts |= app_counts | copy_counts
    return _describe(faults, receiver.requests) | counts, problems | app_problems | copy_problems


@contextmanager
def _moved_to(urls, relay):
    """Points the relay, and this process too, at the layout's databases."""
    with ExitStack() as stack:
        for alias, url in urls.items():
            relay.env[SETTINGS[alias]] = url
            stack.enter_context(reconfigured(alias, PORT=urlsplit(url).port, USER=urlsplit(url).username))
        timeline.beat(clock.now())  # the copy is no restore
        yield


def _describe(faults, requests):
    """Counts the faults, and gives the longest time without a request that followed each kind."""
    times = sorted(request.at for request in requests)
    starts = sorted((start, name) for name, times_made in faults.items() for start in times_made)
    longest = dict.fromkeys(faults, 0)
    for last, following in itertools.pairwise(times):
        # A silence belongs to the last fault that began before it did, or just after.
        start, name = max((fault for fault in starts if fault[0] <= last + 0.5), default=(0, None))
        if last - start < 10:
            longest[name] = max(longest[name], following - last)
    counts = {name: len(times_made) for name, times_made in faults.items()}
    return counts | {f"longest silence after a {name}, in s": round(gap, 1) for name, gap in longest.items()}


def _explain_unseen(seen):
    for uuid in set(Delivery.objects.filter(write_back=True).values_list("uuid", flat=True)) - seen:
        attempts = Attempt.objects.filter(delivery__uuid=uuid).values_list("milliseconds", "detail")
        print(f"The receiver never saw {uuid}. Its attempts: {list(attempts)}")
