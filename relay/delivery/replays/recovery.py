"""The steps of a replay job that recovers one destination, and so chooses by failed attempts.

It first replays what has failed, and then brings waiting retries forward, so that those of one key keep their order.
Each step reads a fixed number of rows, however few of them it chooses.
"""

from datetime import UTC, datetime

from django.db.models import Exists, OuterRef, Q, QuerySet

from relay.delivery import clock
from relay.delivery.index_hints import using_index
from relay.delivery.models import Attempt, Delivery, Queued, ReplayJob, State
from relay.delivery.queue import controls, ordering

_BATCH = 500
_MOST_SORTED = 5000
FAILED, _WAITING = "failed", "waiting"
_NEW_URL, _PARKED = "new_url", "parked"
AFTER_A_CHANGE = (_NEW_URL, _PARKED)
"""The stages of jobs that follow a change of settings. They replay nothing, and can run beside a recovery."""
_BEGINNING = datetime(1970, 1, 1, tzinfo=UTC)


def create(destination: str, since: datetime, until: datetime, by: str, total: int, stage: str = FAILED) -> ReplayJob:
    now = clock.now()
    times = {"since": since, "until": until, "cursor_time": _BEGINNING, "created_at": now, "stepped_at": now}
    return ReplayJob.objects.create(destinations=destination, by=by, total=total, recovery_stage=stage, **times)


def retry_waiting(destination: str) -> None:
    """Brings all of a destination's retries forward, as when it gets another URL. Workers do so for a long queue."""
    waiting = Queued.objects.filter(destination=destination)
    if waiting[_BATCH:].exists():
        _leave_to_workers(destination, _NEW_URL, by="a new URL")
    else:
        controls.retry_now(waiting)


def end_order(destination: str) -> None:
    """Wakes what is parked, once a destination is no longer ordered. Workers do so for a long queue."""
    if Queued.objects.filter(destination=destination)[_BATCH:].exists():
        _leave_to_workers(destination, _PARKED, by="the end of its order")
    else:
        ordering.wake_next(destination, _BATCH)


def had_failed_attempt(since: datetime, until: datetime) -> Q:
    """Returns the condition on a delivery, or on its row in the queue."""
    attempts = Attempt.objects.filter(delivery=OuterRef("pk"), started_at__range=(since, until))
    return Q(Exists(attempts.exclude(cause="")))


def step(job: ReplayJob) -> tuple[list[int], bool]:
    """Moves the job on. Returns the deliveries to replay, and whether the job has ended."""
    if job.recovery_stage == _PARKED:
        job.cursor_id = ordering.wake_next(job.destinations, _BATCH, job.cursor_id)
        return [], not job.cursor_id
    if job.recovery_stage == FAILED and (chosen := _next_failed(job)) is not None:
        return chosen, False
    queued = using_index(Queued, "queue_order").filter(destination=job.destinations, pk__gt=job.cursor_id)
    ids = list(queued.order_by("pk").values_list("pk", flat=True)[:_BATCH])
    job.cursor_id = max(ids, default=job.cursor_id)
    retries = Queued.objects.filter(had_failed_attempt(job.since, job.until), pk__in=ids)
    controls.retry_now(retries.exclude(job_id=job.pk))
    return [], len(ids) < _BATCH


def _leave_to_workers(destination: str, stage: str, by: str) -> None:
    """Stores a job that goes through the destination's queue. If there is one already, it starts again."""
    same = ReplayJob.objects.filter(finished_at=None, destinations=destination, recovery_stage=stage)
    if not same.update(until=clock.now(), cursor_id=0):
        create(destination, _BEGINNING, clock.now(), by, 0, stage)


def _next_failed(job: ReplayJob) -> list[int] | None:
    """Chooses among the next failed deliveries. When none is left, it starts the second stage and returns None."""
    ids = list(_to_examine(job.destinations).filter(pk__gt=job.cursor_id).values_list("pk", flat=True)[:_BATCH])
    if not ids:
        job.recovery_stage, job.cursor_id = _WAITING, 0
        return None
    job.cursor_id = ids[-1]
    # One that failed while its destination was off has had no attempt.
    in_period = Q(finished_at__range=(job.since, job.until)) | had_failed_attempt(job.since, job.until)
    examined = using_index(Delivery, "PRIMARY").filter(pk__in=ids)
    return list(examined.filter(in_period, state=State.FAILED).values_list("pk", flat=True))


def _to_examine(destination: str) -> QuerySet[Delivery]:
    """Returns a destination's failed deliveries, oldest first. If they are too many to sort, it returns all others too.

    The order of failing would not do: once a destination is off, new deliveries fail before those that were waiting.
    """
    failed = using_index(Delivery, "delivery_destination_state").filter(destination=destination, state=State.FAILED)
    if failed[_MOST_SORTED:].exists():
        return using_index(Delivery, "delivery_log").filter(destination=destination).order_by("pk")
    return failed.order_by("pk")
