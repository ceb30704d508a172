"""Sends finished deliveries again, with the same id and bytes.

If a replay does not succeed, the delivery returns to the state that it had, and nothing is written back.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from relay.delivery import clock, sql
from relay.delivery.causes import Cause
from relay.delivery.integration.channel import Channel, Unbuildable, channel_of
from relay.delivery.models import Body, Delivery, Lane, Queued, State, Unreported
from relay.delivery.queue import announcements, keys
from relay.delivery.queue.announcements import News
from relay.delivery.records import bodies, first_attempts
from relay.delivery.records.stats import StatsBuffer

_BATCH = 500


@dataclass
class Replayed:
    queued: int = 0
    unbuildable: int = 0
    """Those that still cannot be built."""
    not_ready: int = 0
    """Those that are waiting already, are not yet written back, are gone, or belong to a channel that is off."""


@dataclass(frozen=True)
class _Options:
    background: bool
    single_attempt: bool
    skip_superseded: bool
    never_sent: bool
    job: int | None


def replayable(deliveries: QuerySet[Delivery]) -> QuerySet[Delivery]:
    """Returns those that have finished and have been written back."""
    unreported = Unreported.objects.filter(delivery=OuterRef("pk"))
    return deliveries.exclude(state=State.PENDING).filter(~Exists(unreported))


def finished_after(deliveries: QuerySet[Delivery], time: datetime, pk: int) -> QuerySet[Delivery]:
    """Returns the deliveries after a given one, in order of finishing. Many can finish at the same time."""
    rest = deliveries.filter(Q(finished_at__gt=time) | Q(pk__gt=pk), finished_at__gte=time)
    return rest.order_by("finished_at", "pk")


def replay(
    ids: Sequence[int],
    channels: Mapping[str, Channel],
    *,
    background: bool = False,
    single_attempt: bool = False,
    skip_superseded: bool = False,
    never_sent: bool = False,
    job: int | None = None,
) -> Replayed:
    """Queues the deliveries again. One that could not be built is built now, and is then like any new one.

    A `background` replay goes only when its destination has no other work due. Unless it is a `single_attempt`, a
    replay has all the attempts of its policy. With `skip_superseded`, `Channel.revise` runs before each attempt.
    With `never_sent`, one that was skipped because its destination was off is like a new one too, and can fail.
    """
    result, options = Replayed(), _Options(background, single_attempt, skip_superseded, never_sent, job)
    for batch in sql.batches(sorted(set(ids)), _BATCH):
        sizes = bodies.sizes(batch)
        ready = []
        for delivery in replayable(Delivery.objects.filter(pk__in=batch)):
            if not (channel := channels.get(channel_of(delivery.destination))):
                continue
            if delivery.pk in sizes:
                ready.append(delivery.pk)
                continue
            try:
                content = channel.rebuild(delivery)
                bodies.require_size(content)
            except Unbuildable as reason:
                _record_unbuildable(delivery, str(reason))
                result.unbuildable += 1
            else:
                result.queued += _requeue({delivery.pk: len(content)}, channels, options, new_body=content)
        result.queued += _requeue({pk: sizes[pk] for pk in ready}, channels, options)
    result.not_ready = len(set(ids)) - result.queued - result.unbuildable
    return result


def _record_unbuildable(delivery: Delivery, reason: str) -> None:
    if not delivery.attempts:  # one that was sent before its body was erased keeps the detail of that attempt
        replayable(Delivery.objects.filter(pk=delivery.pk)).update(detail=reason)


@sql.transaction
def _requeue(
    sizes: Mapping[int, int], channels: Mapping[str, Channel], options: _Options, new_body: bytes | None = None
) -> int:
    """Queues those that can still be replayed. `sizes` has each one's body size, and `new_body` is for a single one."""
    chosen = Delivery.objects.filter(pk__in=sizes)
    # The lock comes first: a statement that waited for it would not see the report of what it waited for.
    list(chosen.select_for_update().values_list("pk"))
    deliveries = list(replayable(chosen))
    if new_body is not None:
        like_new = [delivery for delivery in deliveries if _store_body(delivery, new_body)]
    else:
        like_new = [delivery for delivery in deliveries if options.never_sent and delivery.cause == Cause.SWITCHED_OFF]
    _take_back_ends(like_new)
    first_attempts.move_out(deliveries)
    now, key_sets = clock.now(), _key_sets(deliveries, channels)
    rows = []
    for delivery in deliveries:
        key_digest, key_set = keys.columns(delivery.destination, delivery.ordering_key, key_sets.get(delivery.pk, ()))
        rows.append(
            Queued(
                delivery=delivery,
                destination=delivery.destination,
                source=delivery.source,
                lane=Lane.BACKGROUND.value if options.background else Lane.FRESH.value,
                size=sizes[delivery.pk],
                queued_at=now,
                due_at=now,
                replay_of="" if delivery in like_new else delivery.state,
                single_attempt=options.single_attempt,
                skip_superseded=options.skip_superseded,
                job_id=options.job,
                key_digest=key_digest,
                key_set=key_set,
            )
        )
    Queued.objects.bulk_create(rows)
    announcements.announce({(row.destination, row.lane) for row in rows}, News.SEVERAL_QUEUED)
    ids = [delivery.pk for delivery in deliveries]
    return Delivery.objects.filter(pk__in=ids).update(state=State.PENDING, replays=F("replays") + 1)


def _key_sets(deliveries: Sequence[Delivery], channels: Mapping[str, Channel]) -> dict[int, Collection[int]]:
    found: dict[int, Collection[int]] = {}
    for name, channel in channels.items():
        found.update(channel.replay_key_sets([each for each in deliveries if channel_of(each.destination) == name]))
    return found


def _store_body(delivery: Delivery, content: bytes) -> bool:
    """Stores a rebuilt body. Returns False if the delivery has a body by now."""
    # Someone else may have rebuilt it meanwhile, and a body never changes once it may have been sent.
    _, created = Body.objects.get_or_create(delivery=delivery, defaults={"content": content})
    if created:
        Delivery.objects.filter(pk=delivery.pk).update(body_of=None)
    return created


def _take_back_ends(deliveries: Sequence[Delivery]) -> None:
    """Makes finished deliveries like new ones, whose end is counted and written back."""
    stats = StatsBuffer()
    for delivery in deliveries:
        assert delivery.finished_at
        stats.take_back(delivery.source, delivery.destination, delivery.state, delivery.finished_at)
    stats.save()
    Delivery.objects.filter(pk__in=[each.pk for each in deliveries]).update(cause="", detail="", finished_at=None)
