"""Collects the stalls of the whole installation, and the loss after a restore, for everything that reports them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from django.db import DatabaseError
from django.utils.translation import gettext as _

from relay import languages
from relay.delivery import clock
from relay.delivery.health import database_faults, stalls, timeline
from relay.delivery.health.stalls import Stall
from relay.delivery.integration.findings import Problem
from relay.delivery.integration.registry import active_channels
from relay.delivery.models import Worker
from relay.operations.monitoring import source_readings
from relay.operations.monitoring.source_readings import Reading

WEB_JOB = "web requests"
_HOST_SECONDS = 2


def read() -> list[Stall]:
    """Returns the stalls. The host's databases are asked only about channels that have no worker."""
    try:
        workers = list(Worker.objects.alive())
        sources = [source for name in unserved(workers) for source in active_channels()[name].sources]
        return find(workers, source_readings.read(sources, _HOST_SECONDS)[0] if sources else {})
    except DatabaseError as error:
        return [Stall.from_error(WEB_JOB, error)]


def find(workers: Sequence[Worker], readings: Mapping[str, Reading]) -> list[Stall]:
    """Returns what the live workers report, what waits for a worker that is missing, and what this process has met."""
    found = [Stall(*stall) for worker in workers for stall in worker.stalls or ()]
    found += [Stall(job, stalls.NO_WORKER) for name in unserved(workers) for job in _overdue_jobs(name, readings)]
    found += [Stall(WEB_JOB, database_faults.FULL, setting) for setting in database_faults.lately_full()]
    return sorted(set(found))


def unserved(workers: Sequence[Worker]) -> list[str]:
    """Returns the channels that none of these workers sends for."""
    served = {name.strip() for worker in workers for name in worker.channels.split(",")}
    return [name for name in active_channels() if name not in served]


def describe(found: Sequence[Stall]) -> list[str]:
    """Returns a sentence for each cause, which names the jobs that it stops."""
    jobs_by_reason = defaultdict(list)
    for stall in found:
        jobs_by_reason[languages.translate_reason(stall.reason)].append(stall.job)
    return [f"{reason} ({', '.join(jobs)})." for reason, jobs in jobs_by_reason.items()]


def stall_problem(found: Sequence[Stall]) -> Problem:
    return Problem("stall", _("Work has stopped"), " ".join(describe(found)), critical=True, alert_after=timedelta())


def loss_problem() -> Problem | None:
    """Returns what operators must redo, if the database went back in time and they have not said that they did."""
    if not (loss := timeline.open_loss()):
        return None
    advice = _(
        "What was stored between %(start)s and %(end)s may be missing. Publish that period's events again, with "
        "their idempotency keys. Repeat its changes to accounts, endpoints, secrets, users and pauses: revoked keys "
        "and portal links work again, and deleted accounts are back. L Message's rows are taken again by themselves. "
        "Then run `manage.py relay_restored --done`."
    )
    advice %= {"start": languages.zoned_time(loss[0]), "end": languages.zoned_time(loss[1])}
    return Problem("restored", _("The database went back in time"), advice, critical=True, alert_after=timedelta())


def _overdue_jobs(channel: str, readings: Mapping[str, Reading]) -> Iterator[str]:
    long_ago = clock.now() - stalls.STALLED_AFTER
    if stalls.has_due_work(channel, long_ago):
        yield stalls.dispatch_job(channel)
    for source in active_channels()[channel].sources:
        if _has_unseen_row_from(readings.get(source.name, Reading()), long_ago):
            yield stalls.intake_job(source.name)


def _has_unseen_row_from(reading: Reading, time: datetime) -> bool:
    return bool(reading.unseen.count) and not reading.awaits_baseline and (reading.unseen.oldest or time) <= time
