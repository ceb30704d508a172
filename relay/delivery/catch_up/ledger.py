"""Keeps the list of failed deliveries that wait to be caught up, and records how their replays end."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from threading import Event

from django.db import transaction
from django.db.models import F, Q, QuerySet

from relay.delivery import clock
from relay.delivery.causes import Cause
from relay.delivery.integration.catch_up_policy import CatchUpPolicy
from relay.delivery.integration.channel import ReplayEnd, channel_of
from relay.delivery.models import CatchUp, CatchUpProgress, Delivery, Outage, State

MAX_FAILURES = 3
"""A delivery is given up after this many replays that failed while others succeeded."""

wakeups: dict[str, Event] = defaultdict(Event)
"""For each channel, what starts the next step of catching up in this process."""

_NEVER_BUILT = (Cause.UNBUILDABLE, Cause.HELD_TOO_LONG)
_LISTED_AT_ONCE = 1000


def recent_failures(policy: CatchUpPolicy) -> QuerySet[Delivery]:
    """Returns the failed deliveries that catching up covers, including any that it has given up."""
    failed = Delivery.objects.filter(state=State.FAILED, finished_at__gte=policy.window_start())
    return failed.exclude(cause__in=_NEVER_BUILT).exclude(event_type__in=filter(None, [policy.test_type]))


def will_be_tried(policy: CatchUpPolicy | None, deliveries: Collection[int]) -> set[int]:
    """Returns those of the deliveries that have failed, and that catching up is still going to replay."""
    if not policy:
        return set()
    failed = set(recent_failures(policy).filter(pk__in=deliveries).values_list("pk", flat=True))
    ended = CatchUp.objects.filter(pk__in=failed).exclude(result=CatchUp.Result.WAITING)
    return failed - set(ended.values_list("pk", flat=True))


def waiting(destination: str) -> QuerySet[CatchUp]:
    return CatchUp.objects.filter(destination=destination, result=CatchUp.Result.WAITING)


def note_failures(destinations: Iterable[str], since: datetime) -> None:
    """Has a worker list what has failed for these destinations from that time on."""
    if not (names := sorted(set(destinations))):
        return
    CatchUpProgress.objects.bulk_create(map(CatchUpProgress, names), ignore_conflicts=True)
    rows = CatchUpProgress.objects.filter(pk__in=names)
    rows.filter(Q(list_from=None) | Q(list_from__gt=since)).update(list_from=since)
    rows.update(check_at=clock.now())
    _wake(names)


def note_successes(destinations: Collection[str]) -> None:
    """Makes the worker look at once at those of these destinations for which something waits."""
    if CatchUpProgress.objects.filter(pk__in=destinations, check_at__isnull=False).update(check_at=clock.now()):
        _wake(destinations)


def probe_now(destination: str) -> bool:
    """Ends the wait before the next probe, as after a test that passed. Returns whether anything waits.

    A test is no proof: a receiver may take one and still fail on real events.
    """
    with_work = CatchUpProgress.objects.filter(pk=destination, check_at__isnull=False)
    return bool(with_work.update(last_failure_at=None, check_at=clock.now()))


def list_failures(policy: CatchUpPolicy, progress: CatchUpProgress) -> None:
    """Lists the next of the failures that `note_failures` told of. The caller holds the lock, and saves `progress`."""
    name = progress.destination
    unlisted = recent_failures(policy).filter(destination=name, finished_at__gte=progress.list_from, catchup=None)
    found = unlisted.order_by("finished_at").values_list("pk", "finished_at")[:_LISTED_AT_ONCE]
    new = [CatchUp(delivery_id=pk, destination=name, failed_at=failed_at) for pk, failed_at in found if failed_at]
    progress.list_from = new[-1].failed_at if len(new) == _LISTED_AT_ONCE else None
    if not new:
        return
    CatchUp.objects.bulk_create(new)
    oldest, newest = new[0].failed_at, new[-1].failed_at
    progress.waiting += len(new)
    first_failed_attempt = Outage.objects.filter(pk=name).values_list("since", flat=True)
    progress.down_since = min(progress.down_since or oldest, oldest, *first_failed_attempt)
    progress.last_failure_at = max(progress.last_failure_at or newest, newest)
    progress.success_needed_after = max(progress.success_needed_after or newest, newest)


def replays_ended(ends: Sequence[ReplayEnd]) -> None:
    """Records the ends of replays, whether catching up or an operator started them. It needs a transaction."""
    end_of = {end.delivery: end for end in ends}
    listed = CatchUp.objects.filter(pk__in=end_of, result=CatchUp.Result.WAITING)
    for destination in sorted(set(listed.values_list("destination", flat=True))):
        progress = lock(destination)
        for entry in listed.filter(destination=destination):
            _record_end(progress, entry, end_of[entry.pk])
        progress.check_at = clock.now()
        progress.save()
        _wake([destination])


def count_left_out(events: Mapping[int, int]) -> None:
    """Adds to the totals, given how many events were just left out of each delivery."""
    for pk, destination in CatchUp.objects.filter(pk__in=events, queued=True).values_list("pk", "destination"):
        CatchUpProgress.objects.filter(pk=destination).update(left_out=F("left_out") + events[pk])


def give_up(progress: CatchUpProgress, which: Q) -> None:
    """Gives up some of a destination's waiting deliveries. The caller holds its lock, and saves `progress`."""
    count = waiting(progress.destination).filter(which).update(result=CatchUp.Result.GIVEN_UP)
    progress.waiting -= count
    progress.given_up += count


def forget(deliveries: Collection[int]) -> None:
    """Removes the entries of deliveries that retention removes. It needs a transaction."""
    entries = CatchUp.objects.filter(pk__in=deliveries)
    for destination in sorted(set(entries.filter(result=CatchUp.Result.WAITING).values_list("destination", flat=True))):
        progress = lock(destination)
        give_up(progress, Q(pk__in=deliveries))
        progress.save()
    entries.delete()


def lock(destination: str) -> CatchUpProgress:
    """Returns a destination's progress, locked until the transaction ends."""
    return CatchUpProgress.objects.select_for_update().get(pk=destination)


def _wake(destinations: Iterable[str]) -> None:
    for channel in set(map(channel_of, destinations)):
        transaction.on_commit(wakeups[channel].set)


def _record_end(progress: CatchUpProgress, entry: CatchUp, end: ReplayEnd) -> None:
    by_catch_up, entry.queued = entry.queued, False
    if end.state == State.DELIVERED:
        entry.result = CatchUp.Result.CAUGHT_UP
        progress.caught_up += by_catch_up
    elif end.cause == Cause.SUPERSEDED:
        entry.result = CatchUp.Result.SUPERSEDED
    elif end.state == State.CANCELLED and by_catch_up:
        entry.result = CatchUp.Result.GIVEN_UP
    elif end.state == State.FAILED and by_catch_up:
        _record_failure(progress, entry)
    if entry.result != CatchUp.Result.WAITING:
        progress.waiting -= 1
    if entry.result == CatchUp.Result.GIVEN_UP:
        progress.given_up += 1
    entry.save()


def _record_failure(progress: CatchUpProgress, entry: CatchUp) -> None:
    entry.tried_at = progress.last_failure_at = clock.now()
    if progress.probing:
        progress.probes += 1
    # A probe that fails says nothing about the delivery, unless it has twice failed between successes.
    if not progress.probing or entry.failures == MAX_FAILURES - 1:
        entry.failures += 1
    if entry.failures >= MAX_FAILURES:
        entry.result = CatchUp.Result.GIVEN_UP
