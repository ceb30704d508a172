"""A first attempt that succeeds is kept in its delivery's row, unless its channel lists attempts with their URLs.

Most deliveries are of this kind, and a row of `relay_attempt` with its indexes would be a sixth of their space.
"""

from collections.abc import Collection
from datetime import timedelta

from relay.delivery.models import Attempt, Delivery


def kept_in(delivery: Delivery) -> Attempt | None:
    """Returns the attempt that the delivery's row holds, as an unsaved object."""
    if delivery.only_attempt_ms is None or delivery.finished_at is None:
        return None
    return Attempt(
        delivery=delivery,
        destination=delivery.destination,
        number=1,
        manual=False,
        started_at=delivery.finished_at - timedelta(milliseconds=delivery.only_attempt_ms),
        milliseconds=delivery.only_attempt_ms,
        http_status=delivery.http_status,
    )


def move_out(deliveries: Collection[Delivery]) -> None:
    """Gives such attempts rows of their own, before a replay overwrites them. The caller has locked the deliveries."""
    if attempts := list(filter(None, map(kept_in, deliveries))):
        Attempt.objects.bulk_create(attempts)
        Delivery.objects.filter(pk__in=[attempt.delivery_id for attempt in attempts]).update(only_attempt_ms=None)
