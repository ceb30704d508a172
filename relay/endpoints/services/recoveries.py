"""Recovering an endpoint: what failed in a period is sent again, and its waiting retries are brought forward.

Sending an endpoint the past events that it never got is a recovery too.
"""

from datetime import datetime
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import BooleanField, ExpressionWrapper, Q, QuerySet
from django.utils.translation import gettext as _

from relay.delivery import clock, sql
from relay.delivery.index_hints import using_index
from relay.delivery.integration.channel import number_of
from relay.delivery.models import Delivery, Queued, ReplayJob, State
from relay.delivery.queue import ordering
from relay.delivery.replays import recovery, replay_jobs
from relay.endpoints.errors import Conflict, Invalid
from relay.endpoints.formats.values import iso
from relay.endpoints.models import Endpoint
from relay.endpoints.publishing import missing
from relay.endpoints.services import history, limits, sends
from relay.endpoints.services.callers import Caller, EndpointName
from relay.endpoints.services.log import queries
from relay.endpoints.services.permissions import Operation
from relay.endpoints.subscriptions import switches
from relay.endpoints.subscriptions.catalogue import TEST_TYPE

_MAX_CHECKED = 2000


class Preview(NamedTuple):
    """What a recovery would do. Give `since`, `until` and `found` to `start`."""

    since: datetime
    until: datetime
    found: int
    """The failed deliveries, or the past events."""
    is_partial: bool
    """There are too many to count, so each number is the least that it can be."""
    remarks: list[str]
    """What a confirmation says after its count."""
    retrying: int = 0
    """Those that wait for a retry, which is brought forward."""

    @property
    def total(self) -> int:
        return self.found + self.retrying

    @property
    def may_send(self) -> bool:
        return bool(self.total) or self.is_partial

    @property
    def past_events_headline(self) -> str:
        count = {"count": f"{self.found:,}"}
        if self.is_partial:
            return _("Past events to send: at least %(count)s. There are too many to check them all now.") % count
        return _("Past events to send: %(count)s.") % count


class Progress(NamedTuple):
    job: ReplayJob
    waiting: int
    delivered: int
    failed_again: dict[str, int]
    """By cause."""
    not_sent: int

    @property
    def is_under_way(self) -> bool:
        # A search for past events can find more than were counted.
        return bool(self.waiting) or (self.job.sends_missing and not self.job.finished_at)


class CountChanged(Conflict):
    """What would be recovered is no longer what the confirmation showed."""

    code = "count_changed"


def first_failure(caller: Caller, name: EndpointName) -> datetime | None:
    """Returns the time from which a recovery misses nothing, however many outages there were. None if none failed."""
    endpoint = caller.authorize(Operation.RECOVER).endpoint(name)
    oldest = _failed(endpoint).order_by("finished_at").values_list("finished_at", flat=True).first()
    queued = using_index(Queued, "queue_order").filter(destination=endpoint.destination).order_by("pk")
    retrying = [at for at, attempts in queued.values_list("queued_at", "attempts")[:_MAX_CHECKED] if attempts]
    return min(filter(None, [oldest, endpoint.failing_since, *retrying]), default=None)


def preview(
    caller: Caller, name: EndpointName, since: datetime, until: datetime | None = None, *, past_events: bool = False
) -> Preview:
    endpoint = caller.authorize(Operation.RECOVER).endpoint(name)
    switches.require_on(endpoint)
    if until and until < since:
        raise Invalid("until", "is earlier than since")
    until = min(until or clock.now(), clock.now())
    return _count_past_events(endpoint, since, until) if past_events else _count_failed(caller, endpoint, since, until)


@sql.transaction
def start(
    caller: Caller,
    name: EndpointName,
    since: datetime,
    until: datetime | None = None,
    *,
    past_events: bool = False,
    shown: int | None = None,
) -> ReplayJob:
    """Has a worker recover the endpoint or, with `past_events`, send it those that it subscribes to and never got.

    With `shown`, it raises `CountChanged` unless it finds that many.
    """
    endpoint = sends.begin(caller, Operation.RECOVER, name)
    if running := _running(endpoint):
        if not past_events and _covers(caller, running, since, until):
            return running
        raise Conflict(_("A recovery of this endpoint is under way. Try again when it has ended"), "recovery_running")
    counted = preview(caller, endpoint.pk, since, until, past_events=past_events)
    if shown not in (None, counted.found):
        raise CountChanged("The count has changed")
    stage = ReplayJob.MISSING if past_events else recovery.FAILED
    job = recovery.create(endpoint.destination, since, counted.until, _name_of(caller), counted.found, stage)
    if past_events:
        history.record(caller, endpoint, f"Started to send past events since {iso(since)}. Events: {job.total:,}.")
        return job
    if not counted.total:
        job.finished_at = job.created_at
        job.save()
    history.record(caller, endpoint, f"Started a recovery since {iso(since)}. Deliveries: {job.total:,}.")
    return job


def progress(caller: Caller, name: EndpointName, job_id: int) -> Progress:
    endpoint = caller.authorize(Operation.READ_LOG).endpoint(name)
    job = ReplayJob.objects.get(pk=job_id, destinations=endpoint.destination)
    results = replay_jobs.results(job)
    waiting = results.waiting + (0 if job.finished_at else max(job.total - job.done, 0))
    not_sent = max(job.total - waiting - sum(results.failed_again.values()) - results.delivered, 0)
    return Progress(job, waiting, results.delivered, dict(results.failed_again), not_sent)


def _count_failed(caller: Caller, endpoint: Endpoint, since: datetime, until: datetime) -> Preview:
    attempt_failed = recovery.had_failed_attempt(since, until)
    ended = _failed(endpoint).filter(finished_at__range=(since, until))
    ended_earlier = _failed(endpoint).filter(finished_at__lt=since).order_by("-finished_at")
    ended_later = _failed(endpoint).filter(finished_at__gt=until).order_by("finished_at")
    others = _matching(ended_earlier, attempt_failed) + _matching(ended_later, attempt_failed)
    queued = using_index(Queued, "queue_order").filter(destination=endpoint.destination).order_by("pk")
    retrying = _matching(queued, attempt_failed & Q(attempts__gt=0))
    checked = list(ended.values_list("pk", flat=True)[:_MAX_CHECKED])
    overtaken = _count_overtaken(endpoint, checked + others)
    failed = limits.bounded(caller, ended).count() + len(others)
    remarks = []
    if retrying:
        remarks.append(_("Waiting for a retry, which is brought forward: %(count)d.") % {"count": len(retrying)})
    if overtaken:
        remark = _(
            "Overtaken: %(count)d. A later event with the same ordering key has been delivered, "
            "so these will arrive after a newer one."
        )
        remarks.append(remark % {"count": overtaken})
    if is_partial := _MAX_CHECKED in (len(checked), len(retrying)):
        remarks.append(_("There are too many to check them all, so these numbers may be too low."))
    return Preview(since, until, failed, is_partial, remarks, len(retrying))


def _count_past_events(endpoint: Endpoint, since: datetime, until: datetime) -> Preview:
    if not endpoint.account_id:
        raise Conflict(_("Only an account's endpoint can be sent past events"), "no_account")
    counted, remarks = missing.count(endpoint, since, until), []
    if counted.with_key:
        remark = _("With an ordering key: %(count)d. These can arrive after newer events that have the same key.")
        remarks.append(remark % {"count": counted.with_key})
    if since < missing.oldest_time():
        days = settings.RELAY_RETENTION.days
        remarks.append(_("Events that are older than %(days)d days are left out.") % {"days": days})
    return Preview(since, until, counted.events, counted.is_partial, remarks)


def _running(endpoint: Endpoint) -> ReplayJob | None:
    """Locks the endpoint, so that of two requests only one starts a job."""
    Endpoint.objects.select_for_update().values_list("pk").get(pk=endpoint.pk)
    unfinished = ReplayJob.objects.filter(finished_at=None, destinations=endpoint.destination)
    return unfinished.exclude(recovery_stage__in=recovery.AFTER_A_CHANGE).first()


def _covers(caller: Caller, job: ReplayJob, since: datetime, until: datetime | None) -> bool:
    """Whether a job that is under way does all that a new recovery would, as when a request is repeated."""
    if job.recovery_stage != recovery.FAILED or since < job.since:
        return False
    later = preview(caller, number_of(job.destinations), min(job.until, until or job.until), until)
    return not later.total


def _name_of(caller: Caller) -> str:
    return caller.operator.get_username() if caller.operator else caller.front_end


def _failed(endpoint: Endpoint) -> QuerySet[Delivery]:
    return queries.deliveries_in_state(endpoint.destination, State.FAILED)


def _count_overtaken(endpoint: Endpoint, failed: list[int]) -> int:
    """At an ordered endpoint all events share one key, so any later one that has arrived counts."""
    if not endpoint.ordered:
        return ordering.count_overtaken(Delivery.objects.filter(pk__in=failed))
    delivered = queries.deliveries_in_state(endpoint.destination, State.DELIVERED).order_by("-finished_at")
    newest = max(_matching(delivered, ~Q(event_type=TEST_TYPE)), default=0)
    return sum(pk < newest for pk in failed)


def _matching(rows: QuerySet[Any], condition: Q) -> list[int]:
    """Returns the ids of those among the first rows that meet the condition."""
    checked = rows.values_list("pk", ExpressionWrapper(condition, BooleanField()))[:_MAX_CHECKED]
    return [pk for pk, matches in checked if matches]
