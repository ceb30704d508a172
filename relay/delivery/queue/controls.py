"""What an operator can do to deliveries that are waiting."""

from collections.abc import Collection, Sequence

from django.db.models import Q, QuerySet

from relay.delivery import clock, sql
from relay.delivery.integration.registry import all_channels
from relay.delivery.integration.routes import Drop
from relay.delivery.models import Pause, Queued, State
from relay.delivery.queue import claims
from relay.delivery.queue.changes import Changes

_BATCH = 500


def pause(destination: str = Pause.EVERYTHING, by: str = "") -> bool:
    """Pauses a destination, and returns False if it was paused already. Requests in flight finish."""
    return Pause.objects.get_or_create(destination=destination, defaults={"by": by, "since": clock.now()})[1]


def resume(destination: str = Pause.EVERYTHING) -> bool:
    return bool(Pause.objects.filter(destination=destination).delete()[0])


def paused() -> set[str]:
    return set(Pause.objects.values_list("destination", flat=True))


def cancel(ids: Sequence[int], detail: str = "") -> int:
    """Cancels waiting deliveries and returns how many. One that is in flight or finished is left as it is."""
    return drop(ids, Drop(State.CANCELLED, "", detail))


@sql.transaction
def close_batches(ids: Sequence[int]) -> None:
    """Lets intake add no more events to these deliveries, so that they stay as a confirmation shows them."""
    for batch in sql.batches(ids, _BATCH):
        Queued.objects.filter(pk__in=batch, is_open=True).update(is_open=False)


def drop(ids: Sequence[int], verdict: Drop) -> int:
    """Ends waiting deliveries now, as that verdict would when they fell due. Returns how many were ended."""
    return sum(len(drop_batch(batch, verdict)) for batch in sql.batches(ids, _BATCH))


def retry_now(waiting: QuerySet[Queued]) -> None:
    """Makes these deliveries due now, so that their destination is resolved again without delay."""
    now = clock.now()
    later = Q(token=None, due_at__gt=now)
    for batch in sql.batches(list(waiting.filter(later).values_list("pk", flat=True)), _BATCH):
        Queued.objects.filter(later, pk__in=batch).update(due_at=now)


@sql.transaction
def drop_batch(ids: Collection[int], verdict: Drop) -> list[int]:
    """Does the work of `drop` for one transaction's worth, and returns those that it ended."""
    now, changes = clock.now(), Changes()
    for claim in claims.load(claims.lock_if_idle(ids)):
        changes.finish(claim, verdict.state, now, verdict.cause, verdict.detail)
    changes.save()
    if ends_by_channel := changes.replay_ends():
        channels = all_channels()
        for name, ends in ends_by_channel.items():
            channels[name].replays_ended(ends)
    return [ending.claim.delivery for ending in changes.endings]
