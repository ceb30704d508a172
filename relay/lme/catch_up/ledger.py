"""Keeps the list of failed deliveries that wait to be caught up, and records how their replays end."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime

from django.conf import settings
from django.db.models import F, Q, QuerySet

from relay.delivery import clock, sql
from relay.delivery.causes import Cause
from relay.delivery.integration.channel import ReplayEnd
from relay.delivery.models import Delivery, Outage, State
from relay.lme.models import CatchUp, CatchUpProgress

MAX_FAILURES = 3
"""A delivery is given up after this many replays that failed while others succeeded."""

_NEVER_BUILT = (Cause.UNBUILDABLE, Cause.HELD_TOO_LONG)


def is_on() -> bool:
    return bool(settings.RELAY_LME_CATCH_UP)


def window_start() -> datetime:
    """Returns the time before which a failure is too old. Call it only while catching up is on."""
    start: datetime = clock.now() - settings.RELAY_LME_CATCH_UP
    return start


def recent_failures() -> QuerySet[Delivery]:
    """Returns the failed deliveries that catching up covers, including any that it has given up."""
    return Delivery.objects.filter(state=State.FAILED, finished_at__gte=window_start()).exclude(cause__in=_NEVER_BUILT)


def will_be_tried(deliveries: Collection[int]) -> set[int]:
    """Returns those of the deliveries that have failed, and that catching up is still going to replay."""
    if not is_on():
        return set()
    failed = set(recent_failures().filter(pk__in=deliveries).values_list("pk", flat=True))
    ended = CatchUp.objects.filter(pk__in=failed).exclude(result=CatchUp.Result.WAITING)
    return failed - set(ended.values_list("pk", flat=True))


def waiting(destination: str) -> QuerySet[CatchUp]:
    return CatchUp.objects.filter(destination=destination, result=CatchUp.Result.WAITING)


def add(deliveries: Collection[int]) -> None:
    """Puts those of the deliveries on the list that catching up covers. Adding one again changes nothing."""
    failures = defaultdict[str, dict[int, datetime]](dict)
    found = recent_failures().filter(pk__in=deliveries, catchup=None)
    for pk, destination, failed_at in found.values_list("pk", "destination", "finished_at"):
        assert failed_at  # the filter on it leaves out NULL
        failures[destination][pk] = failed_at
    for destination, failed_at_of in failures.items():
        _add(destination, failed_at_of)


def check_now(destinations: Iterable[str]) -> int:
    """Makes the worker look at these destinations at once. Returns how many of them have anything waiting."""
    with_work = CatchUpProgress.objects.filter(pk__in=list(destinations), check_at__isnull=False)
    return with_work.update(check_at=clock.now())


def receiver_answered(destination: str) -> bool:
    """Takes note of a 2xx to something that is no delivery, such as a test. Returns whether anything waits for it."""
    with_work = CatchUpProgress.objects.filter(pk=destination, check_at__isnull=False)
    return is_on() and bool(with_work.update(success_needed_after=None, check_at=clock.now()))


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


@sql.transaction
def _add(destination: str, failed_at_of: Mapping[int, datetime]) -> None:
    CatchUpProgress.objects.bulk_create([CatchUpProgress(destination=destination)], ignore_conflicts=True)
    progress = lock(destination)
    listed = set(CatchUp.objects.filter(pk__in=failed_at_of).values_list("pk", flat=True))
    new = {pk: failed_at for pk, failed_at in failed_at_of.items() if pk not in listed}
    if not new:
        return
    CatchUp.objects.bulk_create(
        CatchUp(delivery_id=pk, destination=destination, failed_at=failed_at) for pk, failed_at in new.items()
    )
    newest = max(new.values())
    progress.waiting += len(new)
    first_failed_attempt = Outage.objects.filter(pk=destination).values_list("since", flat=True)
    progress.down_since = min(progress.down_since or newest, *first_failed_attempt, *new.values())
    progress.last_failure_at = max(progress.last_failure_at or newest, newest)
    progress.success_needed_after = max(progress.success_needed_after or newest, newest)
    progress.check_at = clock.now()
    progress.save()


def _record_end(progress: CatchUpProgress, entry: CatchUp, end: ReplayEnd) -> None:
    by_catch_up, entry.queued = entry.queued, False
    if end.state == State.DELIVERED:
        entry.result = CatchUp.Result.CAUGHT_UP
        progress.caught_up += by_catch_up
    elif end.cause == Cause.SUPERSEDED:
        entry.result = CatchUp.Result.SUPERSEDED
    elif end.state == State.CANCELLED:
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
