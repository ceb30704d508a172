"""Prometheus metrics. They come from the database, so any web process speaks for all workers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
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
from relay.delivery.integration.registry import active_channels, active_integrations
from relay.delivery.models import Counter, Outage, State, Unreported
from relay.operations.monitoring import backlog, health, status

_SUCCESS = "success"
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
            return list(self._read())
        except DatabaseError as error:  # without the relay's own database, only the cause can be told
            return [_stalled([Stall.from_error(health.WEB_JOB, error)])]

    def _read(self) -> Iterator[Metric]:
        current = status.read(seconds=_HOST_SECONDS)
        yield _stalled(current.stalls)
        yield from _installation(current)
        yield from _backlogs(current)
        yield from _totals([each.source for each in current.backlogs])
        yield _failing_destinations()
        yield from _of_integrations()


def _of_integrations() -> Iterator[Metric]:
    families: dict[str, Metric] = {}
    for integration in active_integrations():
        for sample in integration.metrics():
            name = f"relay_{sample.name}"
            family_type = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = families.setdefault(name, family_type(name, sample.description))
            family.add_sample(name, dict(sample.labels), sample.value)
    yield from families.values()


def _stalled(found: Sequence[Stall]) -> Metric:
    counts = {cause: sum(stall.cause == cause for stall in found) for cause in stalls.CAUSES}
    return _gauge("stalled_jobs", "Jobs whose work is due and does not move.", counts, "cause")


def _installation(current: status.Status) -> Iterator[Metric]:
    faulty_workers = sum(bool(worker.fault) for worker in current.workers)
    for name, text, value in (
        ("workers_alive", "Workers that sent a heartbeat in the last 15 seconds.", len(current.workers)),
        ("workers_faulty", "Live workers whose requests fail through a fault of ours.", faulty_workers),
        ("in_flight", "Requests in flight.", sum(worker.in_flight for worker in current.workers)),
        ("held_deliveries", "Deliveries that are held, as for an unreadable secret.", backlog.held_count()),
        ("unreported_deliveries", "Finished deliveries that are yet to be written back.", Unreported.objects.count()),
        ("pauses", "Pauses in force, whether of a destination or of everything.", len(current.pauses)),
        ("went_back_in_time", "Whether work must be redone after a restore or failover.", bool(timeline.open_loss())),
        ("cluster_up", "Whether the task cluster is running.", current.cluster_running),
    ):
        yield GaugeMetricFamily(f"relay_{name}", text, value)
    reached = {setting: not problem for setting, problem in current.databases.items()}
    yield _gauge("database_up", "Whether the host's database can be reached.", reached, "setting")


def _backlogs(current: status.Status) -> Iterator[Metric]:
    readable = [each for each in current.backlogs if not each.problem]
    now = clock.now()
    yield _gauge(
        "backlog", "Deliveries that have not finished.", {each.source: each.queued for each in current.backlogs}
    )
    yield _gauge(
        "unseen_rows",
        "Source rows that are not yet taken in, counted up to 10,000.",
        {each.source: each.unseen for each in readable},
    )
    yield _gauge(
        "stuck_rows",
        "Source rows that the host has left unfinished for too long, counted up to 10,000.",
        {each.source: each.stuck for each in readable},
    )
    yield _gauge(
        "oldest_age_seconds",
        "Age of the oldest unfinished delivery or unseen row.",
        {each.source: max((now - (each.oldest or now)).total_seconds(), 0) for each in current.backlogs},
    )
    yield _gauge(
        "source_up", "Whether the source can be read.", {each.source: not each.problem for each in current.backlogs}
    )
    yield _gauge(
        "awaits_baseline",
        "Whether it awaits a baseline.",
        {each.source: each.awaits_baseline for each in current.backlogs},
    )


def _failing_destinations() -> Metric:
    """Counts the outages. One with no request for a day is left out, or an abandoned URL would count for ever."""
    recent = Outage.objects.filter(last_failure_at__gte=clock.now() - _RECENT_FAILURE)
    counts = {name: recent.filter(destination__startswith=f"{name}:").count() for name in active_channels()}
    return _gauge("failing_destinations", "Destinations whose latest attempt failed, within a day.", counts, "channel")


def _totals(sources: list[str]) -> Iterator[Metric]:
    counts = _read_counters(sources)
    for metric, counter, text, label in (
        ("attempts", Counter.ATTEMPTS, "Attempts, by success or the cause of failure.", "outcome"),
        ("deliveries", Counter.FINISHED, "Deliveries that finished.", "state"),
    ):
        family = CounterMetricFamily(f"relay_{metric}", text, labels=["source", label])
        for (source, outcome), count in sorted(counts[counter].items()):
            family.add_metric([source, outcome or _SUCCESS], count)
        yield family

    text = "Requests that failed through a fault of ours, and so used no attempt."
    faults = CounterMetricFamily("relay_local_faults", text, labels=["source"])
    for (source, _), count in sorted(counts[Counter.LOCAL_FAULTS].items()):
        faults.add_metric([source], count)
    yield faults
    yield _delays(counts)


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


def _gauge(name: str, text: str, values: Mapping[str, float], label: str = "source") -> Metric:
    family = GaugeMetricFamily(f"relay_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
