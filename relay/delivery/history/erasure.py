"""Erases deliveries, or only their content, whatever their state or age."""

from collections.abc import Collection, Iterator, Mapping
from datetime import timedelta

from django.db.models import QuerySet

from relay.delivery import clock, sql
from relay.delivery.catch_up import ledger
from relay.delivery.models import (
    Attempt,
    CatchUpProgress,
    Delivery,
    LastDelivered,
    Outage,
    Pause,
    Queued,
    Tally,
    Throttle,
    Unreported,
)
from relay.delivery.queue import ordering
from relay.delivery.records import bodies
from relay.delivery.records.stats import StatsBuffer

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
    replayed = dict(Queued.objects.filter(pk__in=ids).exclude(replay_of="").values_list("pk", "replay_of"))
    # Without its queue row, an attempt that is in flight cannot be settled, and so leaves no trace.
    sql.delete("relay_queue", "delivery_id", ids)
    ordering.wake_followers(ids)
    Unreported.objects.filter(delivery__in=ids).delete()
    _take_out_of_totals(ids, replayed)
    remove(ids)


def _take_out_of_totals(ids: Collection[int], replayed: Mapping[int, str]) -> None:
    """Keeps the last day's totals equal to their lists. A delivery that is being replayed counts in its old state."""
    stats, since = StatsBuffer(), clock.now() - timedelta(days=1)
    for delivery in Delivery.objects.filter(pk__in=ids).select_for_update():
        if delivery.finished_at and delivery.finished_at >= since:
            state = replayed.get(delivery.pk, delivery.state)
            stats.take_back(delivery.source, delivery.destination, state, delivery.finished_at)
    stats.save()
