"""Decides when the failed deliveries of a destination are replayed.

A receiver that has answered 2xx since its last failure gets them in small batches, each only after a success.
One that has not gets a probe: a single delivery, after a gap that doubles. All state is in the database.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import Exists, F, Min, OuterRef, Q, QuerySet

from relay.delivery import clock, sql
from relay.delivery.catch_up import ledger
from relay.delivery.integration.catch_up_policy import CatchUpPolicy
from relay.delivery.integration.channel import Channel, Job, number_of
from relay.delivery.integration.routes import Route
from relay.delivery.models import CatchUp, CatchUpProgress, Delivery, Pause, Queued, State, Tally, Throttle
from relay.delivery.queue import controls
from relay.delivery.replays import replay

BATCH = 20
"""The most tries that a receiver gets if it goes down again while it catches up."""
_DESTINATIONS_PER_STEP = 100
_LONGEST_POLL = timedelta(seconds=1)


class Scheduler:
    """Catches up the destinations of one channel."""

    def __init__(self, channel: Channel, policy: CatchUpPolicy) -> None:
        self._channel, self._policy = channel, policy
        self._prefix = f"{channel.name}:"
        self._must_find_earlier_failures = policy.for_all

    def job(self) -> Job:
        poll = min(self._policy.interval / 4, _LONGEST_POLL)
        return Job("catching up", self.step, poll, ledger.wakeups[self._channel.name], self.has_work_due)

    def step(self) -> bool:
        """Looks at the destinations that are due. Returns True if there is more to do at once."""
        if self._must_find_earlier_failures:
            self._find_earlier_failures()
        due = CatchUpProgress.objects.filter(check_at__lte=clock.now(), destination__startswith=self._prefix)
        destinations = list(due.order_by("check_at").values_list("pk", flat=True)[:_DESTINATIONS_PER_STEP])
        if not destinations:
            return False
        verdicts = self._channel.resolve([number_of(destination) for destination in destinations])
        paused, more = controls.paused(), len(destinations) == _DESTINATIONS_PER_STEP
        for destination in destinations:
            is_paused = destination in paused or Pause.EVERYTHING in paused
            route = verdicts[number_of(destination)]
            is_wanted = isinstance(route, Route) and (self._policy.for_all or route.catches_up)
            more |= self._advance(destination, may_send=is_wanted and not is_paused)
        return more

    def has_work_due(self) -> bool:
        """Returns whether a try is due or under way. It is one query, so it cannot miss the step between the two."""
        if self._must_find_earlier_failures:
            return True
        queued = CatchUp.objects.filter(destination=OuterRef("pk"), result=CatchUp.Result.WAITING, queued=True)
        # A try that waits for its key, or for the time that Retry-After named, may wait for hours.
        unparked = queued.filter(delivery__queued__due_at__isnull=False)
        held_back = Throttle.objects.filter(destination=OuterRef("pk"), held_until__gt=clock.now())
        is_due = Q(check_at__lte=clock.now())
        is_under_way = Q(Exists(unparked), ~Exists(held_back), check_at__isnull=False, is_stopped=False)
        return CatchUpProgress.objects.filter(is_due | is_under_way, pk__startswith=self._prefix).exists()

    def _find_earlier_failures(self) -> None:
        """Covers what failed while catching up was off."""
        since = self._policy.window_start()
        failing = Tally.objects.filter(hour__gt=since - timedelta(hours=1), destination__startswith=self._prefix)
        ledger.note_failures(failing.values_list("destination", flat=True).distinct(), since)
        self._must_find_earlier_failures = False

    @sql.transaction
    def _advance(self, destination: str, *, may_send: bool) -> bool:
        """Takes one destination's next step: a batch, a probe, or a wait. Returns True if it has more to list."""
        progress, now = ledger.lock(destination), clock.now()
        if progress.list_from:
            ledger.list_failures(self._policy, progress)
        progress.next_try_at, progress.is_stopped = None, not may_send
        # The end of a replay and each 2xx bring this forward.
        progress.check_at = now if progress.list_from else now + self._policy.interval
        if not progress.list_from and not _has_replay_queued(destination):
            ledger.give_up(progress, Q(failed_at__lt=self._policy.window_start()))
            if not ledger.waiting(destination).exists():
                _finish(progress)
            elif may_send and self._has_succeeded(progress):
                self._send_batch(progress, now)
            elif may_send:
                self._probe(progress, now)
        progress.save()
        return bool(progress.list_from)

    def _send_batch(self, progress: CatchUpProgress, now: datetime) -> None:
        """Queues the next deliveries of a receiver that answers again."""
        progress.down_since, progress.probes = None, 0
        waiting = self._candidates_for_batch(progress)
        # A delivery that failed while others succeeded waits for an interval, and goes behind the others.
        is_due = Q(failures=0) | Q(tried_at__lte=now - self._policy.interval)
        if batch := _first(waiting.filter(is_due).order_by("failures", "pk"), BATCH):
            if self._queue(progress, batch):
                progress.probing, progress.success_needed_after = False, now
        elif tried_at := waiting.aggregate(first=Min("tried_at"))["first"]:
            progress.check_at = progress.next_try_at = tried_at + self._policy.interval
        else:
            progress.success_needed_after = now
            self._probe(progress, now)

    def _candidates_for_batch(self, progress: CatchUpProgress) -> QuerySet[CatchUp]:
        waiting = ledger.waiting(progress.destination)
        answered_at = self._last_success(progress.destination)
        if self._channel.supersedes_events and progress.success_needed_after and answered_at:
            # These go one by one, so a failure after the last success may just as well be a new outage.
            return waiting.filter(Q(failures=0) | Q(tried_at__lte=answered_at))
        return waiting

    def _probe(self, progress: CatchUpProgress, now: datetime) -> None:
        """Tries the delivery that has waited longest for its turn, once the gap is over."""
        failed_at = progress.last_failure_at
        progress.down_since = progress.down_since or failed_at or now
        due_at = failed_at + self._policy.probe_gap(progress.probes) if failed_at else now
        if due_at > now:
            progress.next_try_at = due_at
            progress.check_at = min(due_at, now + self._policy.interval)
        elif not Queued.objects.filter(destination=progress.destination).exists():  # other traffic serves as a probe
            least_tried = ledger.waiting(progress.destination).order_by(F("tried_at").asc(nulls_first=True), "pk")
            if self._queue(progress, _first(least_tried, 1)):
                progress.probing = True

    def _queue(self, progress: CatchUpProgress, ids: Sequence[int]) -> bool:
        """Replays these deliveries, with one attempt each. Returns False if none could be queued."""
        deliveries = Delivery.objects.filter(pk__in=ids)
        still_failed = list(replay.replayable(deliveries.filter(state=State.FAILED)).values_list("pk", flat=True))
        channels = {self._channel.name: self._channel}
        queued = replay.replay(
            still_failed, channels, background=True, single_attempt=True, skip_superseded=True
        ).queued
        pending = set(deliveries.filter(state=State.PENDING).values_list("pk", flat=True))
        CatchUp.objects.filter(pk__in=pending).update(queued=True)
        ledger.give_up(progress, Q(pk__in=set(still_failed) - pending))  # their content has been deleted
        if not queued:  # their write-back is still under way
            progress.check_at = clock.now() + min(self._policy.interval, _LONGEST_POLL)
        return bool(queued)

    def _last_success(self, destination: str) -> datetime | None:
        delivered = Delivery.objects.filter(destination=destination, state=State.DELIVERED)
        real = delivered.exclude(event_type__in=filter(None, [self._policy.test_type]))
        return real.order_by("-finished_at").values_list("finished_at", flat=True).first()

    def _has_succeeded(self, progress: CatchUpProgress) -> bool:
        """Returns whether the receiver has taken a delivery since its last failure or batch."""
        answered_at = self._last_success(progress.destination)
        needed_after = progress.success_needed_after
        return needed_after is None or (answered_at is not None and answered_at > needed_after)


def _first(entries: QuerySet[CatchUp], count: int) -> list[int]:
    return list(entries.values_list("pk", flat=True)[:count])


def _has_replay_queued(destination: str) -> bool:
    return Queued.objects.filter(destination=destination, replay_of=State.FAILED).exists()


def _finish(progress: CatchUpProgress) -> None:
    """Clears the schedule of a destination for which nothing waits. Its totals stay."""
    progress.check_at = progress.down_since = None
    progress.waiting = progress.probes = 0
    progress.is_stopped = False
