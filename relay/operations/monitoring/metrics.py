"""Prometheus metrics. They come from the database, so any web process speaks for all workers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from functools import partial
from itertools import accumulate

from django.db import DatabaseError
from django.db.models import Sum
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from relay.delivery import clock
from relay.delivery.health import stalls, timeline
from relay.delivery.health.stalls import Stall
from relay.delivery.integration.findings import Sample
from relay.delivery.integration.registry import active_channels, active_integrations
from relay.delivery.models import Counter, Outage, State, Unreported
from relay.operations.monitoring import backlog, health, status

_HOST_SECONDS = 2  # a scrape must be answered within 3 s
_RECENT_FAILURE = timedelta(days=1)

Counts = dict[str, dict[tuple[str, str], int]]
"""The totals by counter name, then by source and label."""


def exposition() -> bytes:
    """Returns all metrics in Prometheus's text format."""
    return generate_latest(_Collector())


class _Collector(Collector):
    def collect(self) -> list[Metric]:
        try:
            current = status.read(seconds=_HOST_SECONDS)
            counts = _read_counters([each.source for each in current.backlogs])
            return [*_families(_samples(current, counts)), _delays(counts)]
        except DatabaseError as error:  # without the relay's own database, only the cause can be told
            return _families(_stalled([Stall.from_error(health.WEB_JOB, error)]))


def _families(samples: Iterable[Sample]) -> list[Metric]:
    families: dict[str, Metric] = {}
    for sample in samples:
        name = f"relay_{sample.name}"
        family_type = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        family = families.setdefault(name, family_type(name, sample.description))
        family.add_sample(name, dict(sample.labels), sample.value)
    return list(families.values())


def _samples(current: status.Status, counts: Counts) -> Iterator[Sample]:
    yield from _stalled(current.stalls)
    yield from _installation(current)
    for each in current.backlogs:
        yield from _backlog(each)
    yield from _totals(counts)
    yield from _failing_destinations()
    for integration in active_integrations():
        yield from integration.metrics()


def _stalled(found: Sequence[Stall]) -> Iterator[Sample]:
    for cause in stalls.CAUSES:
        count = sum(stall.cause == cause for stall in found)
        yield Sample("stalled_jobs", "Jobs whose work is due and does not move.", count, {"cause": cause})


def _installation(current: status.Status) -> Iterator[Sample]:
    faulty_workers = sum(bool(worker.fault) for worker in current.workers)
    unreported, has_loss = Unreported.objects.count(), bool(timeline.open_loss())
    yield Sample("workers_alive", "Workers that sent a heartbeat in the last 15 seconds.", len(current.workers))
    yield Sample("workers_faulty", "Live workers whose requests fail through a fault of ours.", faulty_workers)
    yield Sample("in_flight", "Requests in flight.", sum(worker.in_flight for worker in current.workers))
    yield Sample("held_deliveries", "Deliveries that are held, as for an unreadable secret.", backlog.held_count())
    yield Sample("unreported_deliveries", "Finished deliveries that are yet to be written back.", unreported)
    yield Sample("pauses", "Pauses in force, whether of a destination or of everything.", len(current.pauses))
    yield Sample("went_back_in_time", "Whether work must be redone after a restore or failover.", has_loss)
    yield Sample("cluster_up", "Whether the task cluster is running.", current.cluster_running)
    for setting, problem in current.databases.items():
        yield Sample("database_up", "Whether the host's database can be reached.", not problem, {"setting": setting})


def _backlog(waiting: backlog.Backlog) -> Iterator[Sample]:
    of_source = partial(Sample, labels={"source": waiting.source})
    age = max((clock.now() - waiting.oldest).total_seconds(), 0) if waiting.oldest else 0
    yield of_source("backlog", "Deliveries that have not finished.", waiting.queued)
    yield of_source("oldest_age_seconds", "Age of the oldest unfinished delivery or unseen row.", age)
    yield of_source("source_up", "Whether the source can be read.", not waiting.problem)
    yield of_source("awaits_baseline", "Whether it awaits a baseline.", waiting.awaits_baseline)
    if not waiting.problem:
        yield of_source("unseen_rows", "Source rows that are not yet taken in, counted up to 10,000.", waiting.unseen)
        text = "Source rows that the host has left unfinished for too long, counted up to 10,000."
        yield of_source("stuck_rows", text, waiting.stuck)


def _failing_destinations() -> Iterator[Sample]:
    """Counts the outages. One with no request for a day is left out, or an abandoned URL would count for ever."""
    text = "Destinations whose latest attempt failed, within a day."
    recent = Outage.objects.filter(last_failure_at__gte=clock.now() - _RECENT_FAILURE)
    for name in active_channels():
        count = recent.filter(destination__startswith=f"{name}:").count()
        yield Sample("failing_destinations", text, count, {"channel": name})


def _totals(counts: Counts) -> Iterator[Sample]:
    for (source, cause), count in counts[Counter.ATTEMPTS].items():
        labels = {"source": source, "outcome": cause or "success"}
        yield Sample("attempts_total", "Attempts, by success or the cause of failure.", count, labels)
    for (source, state), count in counts[Counter.FINISHED].items():
        yield Sample("deliveries_total", "Deliveries that finished.", count, {"source": source, "state": state})
    for (source, _), count in counts[Counter.LOCAL_FAULTS].items():
        text = "Requests that failed through a fault of ours, and so used no attempt."
        yield Sample("local_faults_total", text, count, {"source": source})


def _read_counters(sources: list[str]) -> Counts:
    counts: Counts = defaultdict(lambda: defaultdict(int))
    # A series that starts at zero lets Prometheus's `increase` see its first step.
    for source in sources:
        for name in (Counter.ATTEMPTS, Counter.DELAY_SUM, Counter.LOCAL_FAULTS):
            counts[name][source, ""] = 0
        counts[Counter.FINISHED].update({(source, state): 0 for state in State.values if state != State.PENDING})
    for name, source, label, value in Counter.objects.values_list("name", "source", "label").annotate(Sum("value")):
        counts[name][source, label] = int(value)
    return counts


def _delays(counts: Counts) -> Metric:
    delays = HistogramMetricFamily("relay_delay_seconds", "From being queued to the first attempt.", labels=["source"])
    for (source, _), milliseconds in sorted(counts[Counter.DELAY_SUM].items()):
        within = accumulate(counts[Counter.DELAY][source, str(bound)] for bound in Counter.DELAY_BOUNDS)
        buckets = list(zip(map(floatToGoString, Counter.DELAY_BOUNDS), within, strict=True))
        delays.add_metric([source], buckets, milliseconds / 1000)
    return delays
