"""Finds rows that the host has left in a "being processed" status. Intake waits for those, so they are never sent."""

from datetime import timedelta

from django.conf import settings
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from relay.delivery import clock, sql
from relay.delivery.integration.channel import Stuck
from relay.delivery.integration.findings import Problem
from relay.lme.host import wall_clock
from relay.lme.host.tables import SourceTable
from relay.lme.models import OpenRange
from relay.operations.formatting import span

_MAX_RANGES = 1000
_AFTER_ZERO_DATE = "1971-01-01"


def find(table: SourceTable, position: int, limit: int) -> Stuck | None:
    """Looks at the oldest `limit` rows that intake has yet to deal with. `position` is the finder's."""
    if table.ready == SourceTable.ready:
        return None  # this table has no status
    oldest_rows = (
        f"SELECT id, created_at, {table.ready} AS ready FROM {table.name}"
        f" WHERE {_not_dealt_with(table, position)} ORDER BY id LIMIT {limit:d}"
    )
    ((count, first_id),) = sql.select(
        f"SELECT COUNT(*), MIN(id) FROM ({oldest_rows}) r WHERE NOT ready AND created_at > %s AND created_at < %s",
        [_AFTER_ZERO_DATE, wall_clock.earliest(clock.now() - settings.RELAY_LME_STUCK_AFTER)],
        table.using,
    )
    return Stuck(count, _problem(table, count, first_id)) if count else None


def _not_dealt_with(table: SourceTable, position: int) -> str:
    """Returns SQL. In a table with no flag, the rows behind the cursor that intake waits for are in open ranges."""
    if table.flag:
        return table.pending
    ranges = OpenRange.objects.filter(unfinished=True).order_by("first").values_list("first", "last")[:_MAX_RANGES]
    return " OR ".join([*(f"id BETWEEN {first} AND {last}" for first, last in ranges), f"id > {position}"])


def _problem(table: SourceTable, count: int, first_id: int) -> Problem:
    headline = ngettext("%(count)s row of %(table)s is stuck", "%(count)s rows of %(table)s are stuck", count)
    advice = _(
        "The host app has left them in a “being processed” status for over %(time)s, and they are not sent until "
        "that status changes. Check the host app's queue workers. The first is row %(id)s."
    )
    return Problem(
        f"stuck:{table.name}",
        headline % {"count": f"{count:,}", "table": table.name},
        advice % {"time": span(settings.RELAY_LME_STUCK_AFTER), "id": first_id},
        alert_after=timedelta(),
    )
