"""Erases deliveries, or only their content, whatever their state or age."""

from collections.abc import Collection, Iterator

from django.db.models import QuerySet

from relay.delivery import sql
from relay.delivery.catch_up import ledger
from relay.delivery.models import (
    Attempt,
    CatchUpProgress,
    Delivery,
    LastDelivered,
    Outage,
    Pause,
    Tally,
    Throttle,
    Unreported,
)
from relay.delivery.queue import ordering
from relay.delivery.records import bodies

_BATCH = 200


def erase_destination(destination: str) -> Iterator[int]:
    """Erases all that the engine holds about a destination, and yields the size of each small batch."""
    yield from _erase_all(Delivery.objects.filter(destination=destination))
    for model in (CatchUpProgress, Outage, Pause, Tally, Throttle):
        model._default_manager.filter(destination=destination).delete()


def erase_references(source: str, references: Collection[int]) -> Iterator[int]:
    """Erases the deliveries of these source rows or events, and yields the size of each small batch."""
    return _erase_all(Delivery.objects.filter(source=source, reference__in=references))


def erase_content(source: str, references: Collection[int]) -> None:
    """Erases the bodies of these rows' deliveries, and the replies to them. One that still waits is cancelled."""
    ids = list(Delivery.objects.filter(source=source, reference__in=references).values_list("pk", flat=True))
    for batch in sql.batches(ids, _BATCH):
        bodies.remove(batch)
        Attempt.objects.filter(delivery__in=batch, reply__isnull=False).update(reply=None)


def remove(ids: Collection[int]) -> None:
    """Removes finished deliveries with their attempts and bodies. The caller has locked them."""
    sql.delete("relay_attempt", "id", Attempt.objects.filter(delivery__in=ids).values_list("pk", flat=True))
    bodies.remove_unshared(ids)
    ledger.forget(ids)
    LastDelivered.objects.filter(delivery__in=ids).delete()
    sql.delete("relay_delivery", "id", ids)


def _erase_all(deliveries: QuerySet[Delivery]) -> Iterator[int]:
    while ids := list(deliveries.values_list("pk", flat=True)[:_BATCH]):
        _erase(ids)
        yield len(ids)


@sql.transaction
def _erase(ids: Collection[int]) -> None:
    # Without its queue row, an attempt that is in flight cannot be settled, and so leaves no trace.
    sql.delete("relay_queue", "delivery_id", ids)
    ordering.wake_followers(ids)
    Unreported.objects.filter(delivery__in=ids).delete()
    remove(ids)
