"""Removes old error rows from the host's table, if `RELAY_ERROR_RETENTION_DAYS` asks for that."""

import logging
from collections.abc import Iterator
from datetime import datetime
from itertools import takewhile

from django.conf import settings
from django.db import DatabaseError

from relay.delivery import clock
from relay.lme.models import ErrorRow
from relay.lme.models.host import MAIN
from relay.operations import databases

logger = logging.getLogger(__name__)

_BATCH = 500


def remove_old_errors() -> Iterator[int]:
    """Yields the size of each batch."""
    if not settings.RELAY_ERROR_RETENTION:
        return
    try:
        yield from _remove_before(clock.now() - settings.RELAY_ERROR_RETENTION)
    except DatabaseError as error:
        logger.error("Old error rows were not removed. %s See `manage.py relay_check`.", databases.explain(MAIN, error))


def _remove_before(before: datetime) -> Iterator[int]:
    # No index starts with the time, so this goes by id and stops at the first row that must stay.
    rows = ErrorRow.objects.order_by("pk").values_list("pk", "occurred_at")
    while old := list(takewhile(lambda row: row[1] is None or row[1] < before, rows[:_BATCH])):
        yield ErrorRow.objects.filter(pk__in=[pk for pk, _ in old]).delete()[0]
