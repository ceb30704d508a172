"""Bulk replays. A job is a row, and workers queue its deliveries a batch at a time."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import DatabaseError
from django.db.models import Count, Q, QuerySet

from relay.delivery import clock, sql
from relay.delivery.causes import Cause
from relay.delivery.index_hints import using_index
from relay.delivery.integration.channel import Channel, channel_of, number_of
from relay.delivery.integration.registry import active_channels, all_channels
from relay.delivery.models import Delivery, Lane, Queued, ReplayCount, ReplayJob, State, Worker
from relay.delivery.replays import recovery
from relay.delivery.replays.replay import finished_after, replay

logger = logging.getLogger(__name__)

BATCH = 500
_MOST_COUNTED = 5000
BEING_CAUGHT_UP = Q(state=State.PENDING, queued__lane=Lane.BACKGROUND, queued__replay_of=State.FAILED)
"""Failed deliveries that catching up is trying at this moment."""


@dataclass(frozen=True)
class Failures:
    """Deliveries that failed from `since` up to, but not at, `until`. An empty field stands for all."""

    since: datetime
    until: datetime
    destinations: tuple[str, ...] = ()
    source: str = ""
    cause: str = ""

    def deliveries(self, state: Q | None = None) -> QuerySet[Delivery]:
        failed = Delivery.objects.filter(
            state or Q(state=State.FAILED), finished_at__gte=self.since, finished_at__lt=self.until
        )
        filters = {"destination__in": self.destinations, "source": self.source, "cause": self.cause}
        return failed.filter(**{name: value for name, value in filters.items() if value})

    def being_caught_up(self) -> Counter[str]:
        """Counts by cause those that are missing from `by_cause` only while catching up tries them."""
        return _count_causes(self.deliveries(BEING_CAUGHT_UP))

    def by_cause(self) -> dict[str, int]:
        """Counts them by cause, the commonest first."""
        if self.source:
            return dict(_count_causes(self.deliveries()).most_common())
        # The index by destination holds the causes, so this reads no row.
        names = self.destinations or list(Delivery.objects.values_list("destination", flat=True).distinct())
        failed = using_index(Delivery, "delivery_destination_state") & self.deliveries()
        counts = (_count_causes(failed.filter(destination__in=batch)) for batch in sql.batches(names, BATCH))
        return dict(sum(counts, Counter[str]()).most_common())


@dataclass(frozen=True)
class Results:
    """What has become of the deliveries that a job has queued."""

    waiting: int
    delivered: int
    failed_again: Mapping[str, int]
    """By cause."""
    superseded: int
    switched_off: int
    """Not sent, since their destination was off."""
    cancelled: int


def create(failures: Failures, by: str, *, skip_superseded: bool = False) -> ReplayJob:
    """Stores a job for a range of failures. Later failures are left out, so that a job never chases its own."""
    now = clock.now()
    return ReplayJob.objects.create(
        since=failures.since,
        until=min(failures.until, now + timedelta(microseconds=1)),
        destinations=" ".join(failures.destinations),
        source=failures.source,
        cause=failures.cause,
        skip_superseded=skip_superseded,
        by=by,
        total=sum(failures.by_cause().values()),
        cursor_time=failures.since,
        created_at=now,
        stepped_at=now,
    )


def create_for(ids: Collection[int], by: str, *, skip_superseded: bool = False) -> ReplayJob:
    """Stores a job for exactly these deliveries, whichever way they finished."""
    now, ordered = clock.now(), sorted(set(ids))
    times = dict.fromkeys(("since", "until", "cursor_time", "created_at", "stepped_at"), now)
    return ReplayJob.objects.create(ids=ordered, skip_superseded=skip_superseded, by=by, total=len(ordered), **times)


def start(job: ReplayJob) -> None:
    """Queues a small job's deliveries at once. Workers take up a large one within a second."""
    if job.total <= BATCH:
        list(steps(job.pk))


def steps(job: int, channels: Mapping[str, Channel] | None = None) -> Iterator[int]:
    """Runs a job, and yields how many deliveries each step dealt with. After a database error it stays unfinished."""
    channels = active_channels() if channels is None else channels
    try:
        while dealt := _queue_batch(job, channels):
            yield dealt
    except DatabaseError as error:
        logger.warning("Replay %d is interrupted: %s", job, error)
        ReplayJob.objects.filter(pk=job).update(trouble=str(error))


def advance_all() -> bool:
    """Gives each unfinished job one step, so that a large one delays no other. Returns True if any moved."""
    if not (jobs := _one_job_of_each_owner()):
        return False
    # A job must not leave out the deliveries of a channel that only another worker serves.
    served = Worker.objects.alive().channel_names()
    channels = {name: channel for name, channel in all_channels().items() if channel.enabled or name in served}
    return sum(next(steps(job, channels), 0) for job in jobs) > 0


def stop(job: int) -> bool:
    """Stops a job, and returns False if it had finished. What it has queued stays queued."""
    return bool(ReplayJob.objects.filter(pk=job, finished_at=None).update(stopped=True, finished_at=clock.now()))


def yet_to_queue(deliveries: Collection[int]) -> set[int]:
    """Returns those of the deliveries that an operator's unfinished job is still going to replay."""
    found = set()
    for job in ReplayJob.objects.filter(finished_at=None, recovery_stage=""):
        if job.ids is not None:
            found |= set(job.ids[job.done :]).intersection(deliveries)
        else:
            found |= set(_rest_of(job).filter(pk__in=deliveries).values_list("pk", flat=True))
    return found


def results(job: ReplayJob) -> Results:
    ended: Counter[str] = Counter()
    failed_again: Counter[str] = Counter()
    for state, cause, count in ReplayCount.objects.filter(job_id=job.pk).values_list("state", "cause", "value"):
        if cause in (Cause.SUPERSEDED, Cause.SWITCHED_OFF):
            ended[cause] += count
        elif state == State.FAILED:
            failed_again[cause] += count
        else:
            ended[State.DELIVERED if state == State.DELIVERED else State.CANCELLED] += count
    not_ended = job.queued - ended.total() - failed_again.total()
    return Results(
        waiting=_count_waiting(job, not_ended) if not_ended > 0 else 0,
        delivered=ended[State.DELIVERED],
        failed_again=dict(failed_again.most_common()),
        superseded=ended[Cause.SUPERSEDED],
        switched_off=ended[Cause.SWITCHED_OFF],
        cancelled=ended[State.CANCELLED],
    )


def remove_finished(before: datetime) -> int:
    old = ReplayJob.objects.filter(finished_at__lt=before)
    ReplayCount.objects.filter(job_id__in=list(old.values_list("pk", flat=True))).delete()
    return old.delete()[0]


def _count_waiting(job: ReplayJob, not_ended: int) -> int:
    """Counts in the queue, since deliveries may be erased, and jobs from version 1.0 have no counts of their ends."""
    if not job.recovery_stage:
        return Queued.objects.filter(job_id=job.pk).count()
    # A customer can ask about a recovery, so a long queue is not read.
    queued = using_index(Queued, "queue_order").filter(destination=job.destinations)
    return not_ended if queued[_MOST_COUNTED:].exists() else queued.filter(job_id=job.pk).count()


def _one_job_of_each_owner() -> list[int]:
    """Returns the unfinished jobs. Of a customer's recoveries it returns only the one that has waited longest."""
    unfinished = ReplayJob.objects.filter(finished_at=None).order_by("stepped_at", "pk")
    jobs: dict[object, int] = {}
    for pk, stage, destination in unfinished.values_list("pk", "recovery_stage", "destinations"):
        owners = all_channels()[channel_of(destination)].owners([number_of(destination)]) if stage else {}
        jobs.setdefault(tuple(owners.values()) or pk, pk)
    return list(jobs.values())


@sql.transaction
def _queue_batch(pk: int, channels: Mapping[str, Channel]) -> int:
    """The job's progress commits with its deliveries, so none is replayed twice, whoever else runs the job."""
    job = ReplayJob.objects.select_for_update().filter(pk=pk, finished_at=None).first()
    if job is None:
        return 0
    batch: list[int] = []
    if job.sends_missing:
        is_last = all_channels()[channel_of(job.destinations)].queue_missing(job)
    elif job.recovery_stage:
        batch, is_last = recovery.step(job)
    else:
        batch = _take_batch(job)
        is_last = len(batch) < BATCH
    result = replay(batch, channels, skip_superseded=job.skip_superseded, job=job.pk)
    job.queued += result.queued
    job.unbuildable += result.unbuildable
    job.not_ready += result.not_ready
    job.trouble, job.stepped_at = "", clock.now()
    if is_last:
        job.finished_at = job.stepped_at
    job.save()
    return max(len(batch), 1) if job.recovery_stage else len(batch)


def _take_batch(job: ReplayJob) -> list[int]:
    """Returns the job's next deliveries, and moves its cursor past them."""
    if job.ids is not None:
        return list(job.ids[job.done : job.done + BATCH])
    batch = list(_rest_of(job).only("finished_at")[:BATCH])
    if batch:
        job.cursor_time, job.cursor_id = batch[-1].finished_at or job.cursor_time, batch[-1].pk
    return [delivery.pk for delivery in batch]


def _rest_of(job: ReplayJob) -> QuerySet[Delivery]:
    failures = Failures(job.since, job.until, tuple(job.destinations.split()), job.source, job.cause)
    return finished_after(failures.deliveries(), job.cursor_time, job.cursor_id)


def _count_causes(deliveries: QuerySet[Delivery]) -> Counter[str]:
    return Counter(dict(deliveries.values_list("cause").annotate(count=Count("*"))))
