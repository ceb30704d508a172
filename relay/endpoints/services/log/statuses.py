"""A delivery's status. Each front end has its own words for these, and none decides for itself."""

from collections.abc import Collection
from enum import StrEnum

from django.db.models import Case, Q, Value, When

from relay.delivery import clock
from relay.delivery.models import State


class Status(StrEnum):
    WAITING = "waiting"
    """For its first attempt, or for that of a resend."""
    SENDING = "sending"
    RETRYING = "retrying"
    """An attempt has failed, and another will follow."""
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


PENDING = frozenset({Status.WAITING, Status.SENDING, Status.RETRYING})

_OF_FINISHED = {
    State.DELIVERED: Status.SUCCEEDED,
    State.FAILED: Status.FAILED,
    State.CANCELLED: Status.CANCELLED,
    State.SKIPPED: Status.CANCELLED,
}


def status() -> Case:
    """Returns a delivery's status as SQL, so that a list's filter and its rows cannot disagree."""
    finished = [When(state=state, then=Value(name.value)) for state, name in _OF_FINISHED.items()]
    return Case(*finished, default=of_queued("queued__"))


def of_queued(path: str = "") -> Case:
    """Returns the status of a pending delivery, from the queue's row that `path` leads to."""
    is_in_flight = Q((f"{path}token__isnull", False), (f"{path}due_at__gt", clock.now()))
    return Case(
        When(is_in_flight, then=Value(Status.SENDING.value)),
        When(Q((f"{path}attempts__gt", 0)), then=Value(Status.RETRYING.value)),
        default=Value(Status.WAITING.value),
    )


def states(statuses: Collection[Status]) -> list[State]:
    """Returns the states in which deliveries with these statuses are stored."""
    finished = [state for state, name in _OF_FINISHED.items() if name in statuses]
    return finished if PENDING.isdisjoint(statuses) else [State.PENDING, *finished]
