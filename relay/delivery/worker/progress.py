"""Judges whether work moves. A heartbeat only shows that a worker is alive."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from time import monotonic

from django.db import DatabaseError, connections
from django.db.models import QuerySet, Sum

from relay.delivery import clock
from relay.delivery.health import stalls
from relay.delivery.health.stalls import Stall
from relay.delivery.integration.channel import Source
from relay.delivery.models import Counter, Lease, Queued
from relay.delivery.worker.dispatcher import Dispatcher
from relay.delivery.worker.loops import LoopErrors

INTERVAL = timedelta(seconds=5)
_LONGEST_WAIT_AFTER_FAULT = timedelta(minutes=1)


@dataclass
class _Standstill:
    """For how long a job has had work, and its `position` has not changed."""

    position: object = None
    seconds: float = 0
    since: datetime = field(default_factory=lambda: clock.now())
    overdue: int = 0
    """How many deliveries have been due ever since."""


class ProgressWatch:
    def __init__(self, worker: str, dispatchers: Sequence[Dispatcher], errors: LoopErrors) -> None:
        self._worker, self._errors = worker, errors
        self.rows_taken: dict[str, int] = defaultdict(int)
        """What this worker has taken in from each source."""
        self._dispatchers = {stalls.dispatch_job(each.channel.name): each for each in dispatchers}
        self._standstills: dict[str, _Standstill] = defaultdict(_Standstill)
        self._looked_at = monotonic()

    def stalls(self) -> list[Stall]:
        """Returns the jobs that stand still. It uses no database, since the database may be the cause."""
        limit = stalls.STALLED_AFTER.total_seconds()
        standing = {job for job, standstill in self._standstills.copy().items() if standstill.seconds >= limit}
        # Every worker dispatches, so one that fails at it is no stall while the others send.
        failing = self._errors.failing_for(limit) - self._dispatchers.keys()
        return [self._with_cause(job) for job in sorted(standing | failing)]

    def step(self) -> bool:
        elapsed, self._looked_at = monotonic() - self._looked_at, monotonic()
        counted = Counter.objects.filter(name__in=[Counter.ATTEMPTS, Counter.FINISHED])
        totals = dict(counted.values_list("source").annotate(Sum("value")))
        others = Lease.objects.filter(expires_at__gt=clock.now()).exclude(holder=self._worker)
        jobs_of_others = set(others.values_list("job", flat=True))
        for job, dispatcher in self._dispatchers.items():
            sources = dispatcher.channel.sources
            self._watch_sending(job, dispatcher, [totals.get(source.name) for source in sources], elapsed)
            for source in sources:
                self._watch_intake(source, elapsed, is_ours=stalls.intake_job(source.name) not in jobs_of_others)
        return False

    def _watch_sending(self, job: str, dispatcher: Dispatcher, position: object, elapsed: float) -> None:
        """The position counts the attempts of all workers."""
        standstill, channel = self._standstills[job], dispatcher.channel.name
        # After a fault of ours a delivery is put back for a while, though nothing but that fault delays it.
        due_by = clock.now() + (_LONGEST_WAIT_AFTER_FAULT if dispatcher.fault else timedelta())
        if position != standstill.position:
            self._standstills[job] = _Standstill(position)
        elif self._errors.of(job):
            standstill.seconds += elapsed
        elif not stalls.has_due_work(channel, due_by):
            self._standstills[job] = _Standstill(position)
        elif not _has_request_in_flight(channel):
            # Parking a long backlog behind its keys, or holding it, makes no attempt but is progress too.
            overdue = _queued(channel).filter(due_at__lte=standstill.since).count()
            standstill.seconds = 0 if overdue < standstill.overdue else standstill.seconds + elapsed
            standstill.overdue = overdue

    def _watch_intake(self, source: Source, elapsed: float, *, is_ours: bool) -> None:
        job = stalls.intake_job(source.name)
        position = self.rows_taken[source.name]
        if is_ours and position == self._standstills[job].position and _has_unseen_rows(source):
            self._standstills[job].seconds += elapsed
        else:
            self._standstills[job] = _Standstill(position)

    def _with_cause(self, job: str) -> Stall:
        if error := self._errors.of(job):
            return Stall.from_error(job, error)
        is_faulty = job in self._dispatchers and self._dispatchers[job].fault
        return Stall(job, stalls.LOCAL_FAULT if is_faulty else stalls.UNKNOWN)


def _has_request_in_flight(channel: str) -> bool:
    """A slow receiver may take minutes, and that is no stall of ours."""
    return _queued(channel).filter(token__isnull=False, due_at__gt=clock.now()).exists()


def _queued(channel: str) -> QuerySet[Queued]:
    return Queued.objects.filter(destination__startswith=f"{channel}:")


def _has_unseen_rows(source: Source) -> bool:
    try:
        return source.unseen(1).count > 0 and not source.awaits_baseline()
    except DatabaseError:  # its intake fails too, and is reported for that
        connections[source.database].close()
        return False
