"""Removes what is old, in small batches. Nothing unfinished is ever removed."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from axes.models import AccessAttempt, AccessFailureLog, AccessLog
from django.conf import settings
from django.contrib.admin.models import LogEntry
from django.core.management import call_command
from django.db import transaction
from django.db.models import Q
from django_q.models import Task

from relay.delivery import clock
from relay.delivery.history.retention import remove_finished
from relay.delivery.integration.registry import active_channels, active_integrations
from relay.delivery.models import Outage, Tally, Throttle
from relay.delivery.replays import replay_jobs
from relay.models import AlertedOutage, Receipt

_TALLIES_KEPT = timedelta(days=2)
_AUDIT_KEPT = timedelta(days=400)


def steps() -> Iterator[int]:
    """Yields how many rows each step removed. It may be dropped at any step, and started again."""
    now = clock.now()
    before = now - settings.RELAY_RETENTION
    yield from remove_finished(before, active_channels())
    yield from _remove_records(before, now)
    for integration in active_integrations():
        yield from integration.purge(before)


def audit_start(before: datetime) -> datetime:
    """Returns from when on the records of who did what, and why, are kept. They are small, and wanted for longer."""
    return min(before, clock.now() - _AUDIT_KEPT)


def _remove_records(before: datetime, now: datetime) -> Iterator[int]:
    for hour in Tally.objects.filter(hour__lt=now - _TALLIES_KEPT).values_list("hour", flat=True).distinct():
        yield Tally.objects.filter(hour=hour).delete()[0]
    yield replay_jobs.remove_finished(before)
    yield _remove_abandoned_outages(before)
    in_use = Q(held_until__gt=before) | Q(next_request_at__gt=before) | Q(next_probe_at__gt=before)
    yield Throttle.objects.exclude(in_use).delete()[0]
    yield Task.objects.filter(stopped__lt=before).delete()[0]
    call_command("clearsessions")
    yield LogEntry.objects.filter(action_time__lt=audit_start(before)).delete()[0]
    for log in (AccessAttempt, AccessFailureLog, AccessLog):
        yield log.objects.filter(attempt_time__lt=audit_start(before)).delete()[0]
    yield Receipt.objects.filter(expires_at__lt=now).delete()[0]


def _remove_abandoned_outages(before: datetime) -> int:
    """Nothing has been sent to these destinations for long. Their alerts go too, or they would pass for recovered."""
    abandoned = Outage.objects.filter(last_failure_at__lt=before)
    with transaction.atomic():
        AlertedOutage.objects.filter(destination__in=abandoned.values("destination")).delete()
        return abandoned.delete()[0]
