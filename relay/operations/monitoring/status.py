"""Reads the current state of the installation, for the overview, `relay_status`, the metrics and the alerts."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from relay import languages
from relay.delivery.health.stalls import NO_WORKER, Stall
from relay.delivery.integration.findings import Problem
from relay.delivery.integration.registry import active_integrations, active_sources
from relay.delivery.models import Pause, Worker
from relay.operations import cluster
from relay.operations.formatting import age
from relay.operations.monitoring import backlog, health, source_readings

# Alerts are checked once a minute, so this means at two checks in a row. A restart then sends no e-mail.
_TWO_CHECKS = timedelta(seconds=30)
_REASONS_SHOWN = 3


@dataclass(frozen=True)
class Status:
    """The state of the installation at one time."""

    workers: list[Worker]
    """The workers that are alive."""
    unserved: list[str]
    """The channels that no live worker sends for."""
    stalls: list[Stall]
    backlogs: list[backlog.Backlog]
    pauses: list[Pause]
    databases: dict[str, str]
    """For each setting that names a host's database, why it cannot be reached. Empty if it can."""
    cluster_running: bool
    stuck_problems: list[Problem]
    held_limit: int | None

    @cached_property
    def _held(self) -> tuple[list[backlog.Held], bool]:
        """Reads the held deliveries on first use, since that is slow and the metrics do not need it."""
        return backlog.held(self.held_limit)

    @property
    def held(self) -> list[backlog.Held]:
        return self._held[0]

    @property
    def more_held(self) -> bool:
        return self._held[1]

    @property
    def held_count(self) -> int:
        return sum(group.count for group in self.held)

    def problems(self) -> list[Problem]:
        """Returns what is wrong, the most serious first."""
        return [
            *self._missing_workers(),
            *self._stalled_work(),
            *filter(None, [health.loss_problem()]),
            *self._unreadable_databases(),
            *self._local_faults(),
            *self._global_pause(),
            *self._held_deliveries(),
            *self._missing_baselines(),
            *self.stuck_problems,
            *(problem for integration in active_integrations() for problem in integration.warnings()),
            *self._stopped_cluster(),
        ]

    def _missing_workers(self) -> Iterator[Problem]:
        if not self.unserved:
            return
        headline = _("No worker is alive")
        if self.workers:
            headline = _("No worker serves %(channels)s") % {"channels": ", ".join(self.unserved)}
        advice = _("Nothing is lost, but nothing is sent until `manage.py relay_worker` runs.")
        yield Problem("workers", headline, advice, critical=True, alert_after=_TWO_CHECKS)

    def _stalled_work(self) -> Iterator[Problem]:
        """A missing worker has a warning of its own."""
        if stalls := [stall for stall in self.stalls if stall.cause != NO_WORKER]:
            yield health.stall_problem(stalls)

    def _unreadable_databases(self) -> Iterator[Problem]:
        reasons = [*self.databases.values(), *(source.problem for source in self.backlogs)]
        if advice := " ".join(dict.fromkeys(filter(None, reasons))):
            yield Problem("database", _("A database cannot be read"), advice, critical=True, alert_after=_TWO_CHECKS)

    def _local_faults(self) -> Iterator[Problem]:
        if faults := [
            f"{worker.name}: {languages.translate_reason(worker.fault).rstrip('.')}"
            for worker in self.workers
            if worker.fault
        ]:
            headline = _("Requests fail through a fault on our side")
            advice = _("%(faults)s. The deliveries wait until that is fixed, and customers lose no attempts.")
            advice %= {"faults": ". ".join(faults[:_REASONS_SHOWN])}
            yield Problem("fault", headline, advice, critical=True, alert_after=_TWO_CHECKS)

    def _global_pause(self) -> Iterator[Problem]:
        for pause in self.pauses:
            if pause.destination == Pause.EVERYTHING:
                advice = _("%(name)s paused it %(time)s ago. The backlog is kept.")
                advice %= {"name": pause.by or _("Someone"), "time": age(pause.since)}
                yield Problem("pause", _("Everything is paused"), advice, critical=True)

    def _held_deliveries(self) -> Iterator[Problem]:
        if not self.held:
            return
        headline = ngettext("%(count)s delivery is held", "%(count)s deliveries are held", self.held_count)
        headline %= {"count": f"{self.held_count:,}{'+' * self.more_held}"}
        reasons = list(dict.fromkeys(languages.translate_reason(group.reason).rstrip(".") for group in self.held))
        advice = _("%(reasons)s. No attempts are used until that is fixed.")
        advice %= {"reasons": ". ".join(reasons[:_REASONS_SHOWN])}
        yield Problem("held", headline, advice, alert_after=timedelta())

    def _missing_baselines(self) -> Iterator[Problem]:
        if sources := [source.source for source in self.backlogs if source.awaits_baseline]:
            headline = _("Awaiting a baseline: %(sources)s") % {"sources": ", ".join(sources)}
            advice = _("Old unseen rows are left alone until you run `manage.py relay_baseline`.")
            yield Problem("baseline", headline, advice)

    def _stopped_cluster(self) -> Iterator[Problem]:
        if not self.cluster_running:
            advice = _("Delivery goes on, but retention and alerts wait for `manage.py qcluster`.")
            yield Problem("cluster", _("The task cluster is not running"), advice)


def read(limit: int | None = None, *, seconds: float = 20) -> Status:
    """Reads the status. Waiting deliveries are counted up to `limit`. A host's database has `seconds` to answer."""
    readings, database_problems = source_readings.read(active_sources().values(), seconds)
    workers = list(Worker.objects.alive().order_by("name"))
    return Status(
        workers=workers,
        unserved=health.unserved(workers),
        stalls=health.find(workers, readings),
        backlogs=backlog.by_source(readings, limit),
        pauses=list(Pause.objects.order_by("destination")),
        databases=database_problems,
        cluster_running=cluster.is_running(),
        stuck_problems=[reading.stuck.problem for reading in readings.values() if reading.stuck],
        held_limit=limit and limit // 5,  # each held row has to be read, while an index counts the others
    )
