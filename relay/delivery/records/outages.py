"""Keeps the `Outage` rows: since when each destination has failed, and how it failed last."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from relay.delivery import sql
from relay.delivery.models import Outage
from relay.transport import Failure


class AttemptEnd(NamedTuple):
    at: datetime
    destination: str
    cause: str
    """Empty for a success."""
    http_status: int | None
    detail: str


def record(attempts: Sequence[AttemptEnd]) -> None:
    """Ends the outages of destinations that succeeded, and starts or updates those of destinations that failed."""
    succeeded = set()
    failures_since_success: dict[str, list[AttemptEnd]] = defaultdict(list)
    for attempt in sorted(attempts, key=lambda attempt: attempt.at):
        if attempt.cause:
            failures_since_success[attempt.destination].append(attempt)
        else:
            succeeded.add(attempt.destination)
            failures_since_success.pop(attempt.destination, None)
    if names := sorted(succeeded):
        sql.execute(f"DELETE FROM relay_outage WHERE destination IN ({sql.marks(names)})", names)
    rows = []
    for destination, failures in sorted(failures_since_success.items()):
        first, last = failures[0], failures[-1]
        rows.append((destination, sql.stamp(first.at), sql.stamp(last.at), last.cause, last.http_status, last.detail))
    latest = ("last_failure_at", "cause", "http_status", "detail")
    sql.insert("relay_outage", f"destination, since, {', '.join(latest)}", rows, sql.or_update(latest))


def forget(destination: str) -> None:
    """Ends an outage without a success, as when the destination gets another URL."""
    Outage.objects.filter(destination=destination).delete()


def timing_out(destinations: Collection[str]) -> set[str]:
    """Returns those whose latest attempt timed out. This is how a worker knows a dead receiver before it tries it."""
    timeouts = Outage.objects.filter(destination__in=destinations, cause=Failure.TIMEOUT.value)
    return set(timeouts.values_list("destination", flat=True))
