"""Lists a bot's outages. Each is a run of error rows with no success between them, so a replay does not erase it."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from django.conf import settings

from relay.delivery import clock
from relay.delivery.integration.channel import destination_name
from relay.delivery.models import Delivery, State
from relay.lme.host import wall_clock
from relay.lme.host.bot_settings import ChannelColumns
from relay.lme.models import ErrorRow

MOST_COUNTED = 10_000


class PastOutage(NamedTuple):
    columns: ChannelColumns
    destination: str
    since: datetime
    until: datetime
    """The times of its first and last error rows."""
    last_error: ErrorRow
    ended_at: datetime | None
    """The first success after it. None if there has been none."""
    errors: int
    still_failed: int
    """Its deliveries that no replay has brought to the receiver."""


def newest(columns: ChannelColumns, bot: int, limit: int) -> list[PastOutage]:
    """Returns outages within the time for which deliveries are kept, the newest first."""
    return list(islice(_walk_back(columns, bot), limit))


def _walk_back(columns: ChannelColumns, bot: int) -> Iterator[PastOutage]:
    destination = destination_name(columns.name, bot)
    deliveries = Delivery.objects.filter(destination=destination)
    successes = deliveries.filter(state=State.DELIVERED).order_by("finished_at").values_list("finished_at", flat=True)
    kept_since = clock.now() - settings.RELAY_RETENTION
    errors = ErrorRow.objects.filter(bot_id=bot, channel=columns.number, occurred_at__gte=kept_since)
    errors = errors.order_by("occurred_at")
    while last := errors.last():
        # Error rows have whole seconds, so a success in the same second counts as coming after the error.
        last_at = wall_clock.of_field(last.occurred_at)
        previous_success = successes.filter(finished_at__lt=last_at).last() or kept_since
        run = errors.filter(occurred_at__gt=previous_success)
        first = run.first() or last
        since, until = wall_clock.of_field(first.occurred_at), last_at.replace(microsecond=999_999)
        failed = deliveries.filter(state=State.FAILED, finished_at__range=(since, until))
        ended_at = successes.filter(finished_at__gte=last_at).first()
        counts = max(run[:MOST_COUNTED].count(), 1), failed[:MOST_COUNTED].count()
        yield PastOutage(columns, destination, since, until, last, ended_at, *counts)
        errors = errors.filter(occurred_at__lt=first.occurred_at)
