"""Removing what is old, in small batches. Nothing unfinished is ever removed."""

import logging
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import takewhile

from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError
from django_q.models import Task

from relay.channels import active_channels
from relay.delivery import clock, sql
from relay.delivery.models import Tally
from relay.delivery.retention import remove_finished
from relay.endpoints import housekeeping
from relay.lme.models import ErrorRow
from relay.lme.models.host import MAIN
from relay.models import ReplayJob
from relay.operations import databases

logger = logging.getLogger(__name__)

_BATCH = 500
_TALLIES_KEPT = timedelta(days=2)


def steps() -> Iterator[int]:
    """Yields how many rows each step removed. It may be dropped at any step, and started again."""
    now = clock.now()
    before = now - settings.RELAY_RETENTION
    yield from remove_finished(before, active_channels())
    housekeeping.run(before)
    yield from _remove_records(before, now)
    if settings.RELAY_ERROR_RETENTION and settings.RELAY_CHANNELS:
        try:
            yield from _remove_error_rows(now - settings.RELAY_ERROR_RETENTION)
        except DatabaseError as error:
            logger.error(
                "Old error rows were not removed. %s See `manage.py relay_check`.", databases.explain(MAIN, error)
            )


def _remove_records(before: datetime, now: datetime) -> Iterator[int]:
    for hour in Tally.objects.filter(hour__lt=now - _TALLIES_KEPT).values_list("hour", flat=True).distinct():
        yield Tally.objects.filter(hour=hour).delete()[0]
    yield ReplayJob.objects.filter(finished_at__lt=before).delete()[0]
    yield Task.objects.filter(stopped__lt=before).delete()[0]
    call_command("clearsessions")


def _remove_error_rows(before: datetime) -> Iterator[int]:
    """No index leads by time, so it goes by id, and stops at the first row that is to stay."""
    rows = ErrorRow.objects.order_by("pk").values_list("pk", "occurred_at")
    while old := list(takewhile(lambda row: row[1] is None or row[1] < before, rows[:_BATCH])):
        ids = sql.numbers(pk for pk, _ in old)
        yield sql.execute(f"DELETE FROM webhook_relay_error WHERE id IN ({ids})", using=MAIN)
