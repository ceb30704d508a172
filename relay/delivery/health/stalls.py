"""A stall is work that is due and does not move. Work that waits for its key, a retry, a pause or a rate is not due."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from relay.delivery import clock, sql
from relay.delivery.health import database_faults
from relay.delivery.health.database_faults import DatabaseFault
from relay.delivery.integration.channel import channel_of
from relay.delivery.models import Queued, Throttle
from relay.delivery.queue import due
from relay.delivery.records import throttles
from relay.reasons import gettext_noop

STALLED_AFTER = timedelta(seconds=30)

NO_WORKER, ERROR, LOCAL_FAULT, UNKNOWN = "no_worker", "error", "local_fault", "unknown"
_SENTENCES = {
    NO_WORKER: gettext_noop("No worker is running it"),
    ERROR: gettext_noop("It keeps failing, and the worker's log has the error"),
    LOCAL_FAULT: gettext_noop("Requests fail through a fault on our side"),
    UNKNOWN: gettext_noop("Its worker reports no error. Restart the worker"),
}
CAUSES = (*database_faults.CAUSES, *_SENTENCES)

_DESTINATIONS_PER_QUERY = 500
_ROWS_SAMPLED = 200


class Stall(NamedTuple):
    job: str
    """What does not move, named as in a worker's log: `intake of tag_history`."""
    cause: str
    setting: str = ""
    """The setting that names the database, if a database is the cause."""

    @classmethod
    def from_error(cls, job: str, error: Exception) -> "Stall":
        return cls(job, error.cause, error.setting) if isinstance(error, DatabaseFault) else cls(job, ERROR)

    @property
    def reason(self) -> str:
        return _SENTENCES.get(self.cause) or database_faults.sentence(self.cause, self.setting)


def intake_job(source: str) -> str:
    return f"intake of {source}"


def dispatch_job(channel: str) -> str:
    return f"dispatch of {channel}"


def has_due_work(channel: str, due_by: datetime) -> bool:
    """Whether a delivery of the channel is due by that time, with nothing that it has to wait for."""
    destinations = sorted({name for name, _ in due.all_lanes(due_by) if channel_of(name) == channel})
    for batch in sql.batches(destinations, _DESTINATIONS_PER_QUERY):
        free = set(batch) - throttles.blocked(batch).keys() - _paced(batch)
        # A held delivery falls due only to be looked at again.
        sample = Queued.objects.filter(destination__in=free, due_at__lte=due_by)[:_ROWS_SAMPLED]
        if None in sample.values_list("held_since", flat=True):
            return True
    return False


def _paced(destinations: Collection[str]) -> set[str]:
    """Returns those that get only a probe now and then. A rate limit lets at least one request a second through."""
    paced = Throttle.objects.filter(destination__in=destinations, next_probe_at__gt=clock.now())
    return set(paced.values_list("destination", flat=True))
