"""The steps of a replay job that recovers one destination, and so chooses by failed attempts.

It first replays what has failed, and then brings waiting retries forward, so that those of one key keep their order.
Each step reads a fixed number of rows, however few of them it chooses.
"""

from datetime import UTC, datetime

from django.db.models import Exists, OuterRef, Q

from relay.delivery import clock
from relay.delivery.index_hints import using_index
from relay.delivery.models import Attempt, Delivery, Queued, ReplayJob, State
from relay.delivery.queue import controls
from relay.delivery.replays.replay import finished_after

_BATCH = 500
FAILED, _WAITING = "failed", "waiting"
_BEGINNING = datetime(1970, 1, 1, tzinfo=UTC)


def create(destination: str, since: datetime, until: datetime, by: str, total: int, stage: str = FAILED) -> ReplayJob:
    now = clock.now()
    times = {"since": since, "until": until, "cursor_time": _BEGINNING, "created_at": now, "stepped_at": now}
    return ReplayJob.objects.create(destinations=destination, by=by, total=total, recovery_stage=stage, **times)


def retry_waiting(destination: str) -> None:
    """Brings all of a destination's retries forward, as when it gets another URL. Workers do so for a long queue."""
    waiting = Queued.objects.filter(destination=destination)
    if not waiting[_BATCH:].exists():
        controls.retry_now(waiting)
        return
    same = ReplayJob.objects.filter(finished_at=None, destinations=destination, since=_BEGINNING, total=0)
    if not same.update(until=clock.now(), cursor_id=0):
        create(destination, _BEGINNING, clock.now(), "a new URL", 0, _WAITING)


def had_failed_attempt(since: datetime, until: datetime) -> Q:
    """Returns the condition on a delivery, or on its row in the queue."""
    attempts = Attempt.objects.filter(delivery=OuterRef("pk"), started_at__range=(since, until))
    return Q(Exists(attempts.exclude(cause="")))


def step(job: ReplayJob) -> tuple[list[int], bool]:
    """Moves the job on. Returns the deliveries to replay, and whether the job has ended."""
    if job.recovery_stage == FAILED and (chosen := _next_failed(job)) is not None:
        return chosen, False
    queued = using_index(Queued, "queue_order").filter(destination=job.destinations, pk__gt=job.cursor_id)
    ids = list(queued.order_by("pk").values_list("pk", flat=True)[:_BATCH])
    job.cursor_id = max(ids, default=job.cursor_id)
    retries = Queued.objects.filter(had_failed_attempt(job.since, job.until), pk__in=ids)
    controls.retry_now(retries.exclude(job_id=job.pk))
    return [], len(ids) < _BATCH


def _next_failed(job: ReplayJob) -> list[int] | None:
    """Chooses among the next failed deliveries. When none is left, it starts the second stage and returns None."""
    failed = using_index(Delivery, "delivery_destination_state").filter(
        destination=job.destinations, state=State.FAILED
    )
    batch = list(finished_after(failed, job.cursor_time, job.cursor_id).only("finished_at")[:_BATCH])
    if not batch:
        job.recovery_stage, job.cursor_id = _WAITING, 0
        return None
    job.cursor_time, job.cursor_id = batch[-1].finished_at or job.cursor_time, batch[-1].pk
    # One that failed while its destination was off has had no attempt.
    in_period = Q(finished_at__range=(job.since, job.until)) | had_failed_attempt(job.since, job.until)
    return list(Delivery.objects.filter(in_period, pk__in=[each.pk for each in batch]).values_list("pk", flat=True))
