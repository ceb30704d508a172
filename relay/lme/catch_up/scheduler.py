"""Decides when the failed deliveries of a destination are replayed.

A receiver that has answered 2xx since its last failure gets them in small batches, each only after a success.
One that has not gets a probe: a single delivery, after a gap that doubles. All state is in the database.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from threading import Event

from django.conf import settings
from django.db.models import Exists, F, Min, OuterRef, Q, QuerySet

from relay.delivery import clock, sql
from relay.delivery.integration.channel import Channel, Job, number_of
from relay.delivery.integration.routes import Route
from relay.delivery.models import Delivery, Pause, Queued, State
from relay.delivery.queue import controls
from relay.delivery.replays import replay
from relay.lme.catch_up import ledger
from relay.lme.models import CatchUp, CatchUpProgress

BATCH = 20
"""The most tries that a receiver gets if it goes down again while it catches up."""
LONGEST_GAP = 15
"""In retry intervals."""

_DESTINATIONS_PER_STEP = 100
_FAILURES_PER_STEP = 1000
_SHORTEST_INTERVAL = timedelta(seconds=0.1)
_LONGEST_POLL = timedelta(seconds=1)


def retry_interval() -> timedelta:
    interval: timedelta = settings.RELAY_LME_RETRY
    return max(interval, _SHORTEST_INTERVAL)


def probe_gap(failed_probes: int) -> timedelta:
    """Returns the wait before the next probe: 1, 2, 4, 8 and then always 15 retry intervals."""
    intervals: int = 2 ** min(failed_probes, LONGEST_GAP)
    return retry_interval() * min(intervals, LONGEST_GAP)


class Scheduler:
    """Catches up the destinations of one channel."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._prefix = f"{channel.name}:"
        self.wakeup = Event()
        self._searched_up_to: tuple[datetime, int] | None = None
        self._search_done = False

    def job(self) -> Job:
        poll = min(retry_interval() / 4, _LONGEST_POLL)
        return Job("catching up", self.step, poll, self.wakeup)

    def step(self) -> bool:
        """Looks at the destinations that are due. Returns True if there is more to do at once."""
        if not self._search_done:
            self._search_earlier_failures()
            return True
        due = CatchUpProgress.objects.filter(check_at__lte=clock.now(), destination__startswith=self._prefix)
        destinations = list(due.order_by("check_at").values_list("pk", flat=True)[:_DESTINATIONS_PER_STEP])
        if not destinations:
            return False
        verdicts = self._channel.resolve([number_of(destination) for destination in destinations])
        paused = controls.paused()
        for destination in destinations:
            is_paused = destination in paused or Pause.EVERYTHING in paused
            has_route = isinstance(verdicts[number_of(destination)], Route)
            self._advance(destination, may_send=has_route and not is_paused)
        return len(destinations) == _DESTINATIONS_PER_STEP

    def has_work_due(self) -> bool:
        """Returns whether a try is due or under way. It is one query, so it cannot miss the step between the two."""
        if not self._search_done:
            return True
        queued = CatchUp.objects.filter(destination=OuterRef("pk"), result=CatchUp.Result.WAITING, queued=True)
        is_due = Q(check_at__lte=clock.now())
        is_under_way = Q(Exists(queued), check_at__isnull=False, is_stopped=False)
        return CatchUpProgress.objects.filter(is_due | is_under_way, pk__startswith=self._prefix).exists()

    def _search_earlier_failures(self) -> None:
        """Lists one page of what failed before this worker started. Write-back lists the later failures."""
        failures = ledger.recent_failures().filter(destination__startswith=self._prefix).order_by("finished_at", "pk")
        if self._searched_up_to:
            failures = replay.finished_after(failures, *self._searched_up_to)
        page = list(failures.values_list("finished_at", "pk")[:_FAILURES_PER_STEP])
        ledger.add([pk for _, pk in page])
        self._search_done = len(page) < _FAILURES_PER_STEP
        if page and (failed_at := page[-1][0]):
            self._searched_up_to = failed_at, page[-1][1]

    @sql.transaction
    def _advance(self, destination: str, *, may_send: bool) -> None:
        """Takes one destination's next step: a batch, a probe, or a wait."""
        progress, now = ledger.lock(destination), clock.now()
        progress.next_try_at, progress.is_stopped = None, not may_send
        # The end of a replay and each 2xx bring this forward.
        progress.check_at = now + retry_interval()
        if not _has_replay_queued(destination):
            ledger.give_up(progress, Q(failed_at__lt=ledger.window_start()))
            if not ledger.waiting(destination).exists():
                _finish(progress)
            elif may_send and _has_succeeded(progress):
                self._send_batch(progress, now)
            elif may_send:
                self._probe(progress, now)
        progress.save()

    def _send_batch(self, progress: CatchUpProgress, now: datetime) -> None:
        """Queues the next deliveries of a receiver that answers again."""
        progress.down_since, progress.probes = None, 0
        waiting = self._candidates_for_batch(progress)
        # A delivery that failed while others succeeded waits for an interval, and goes behind the others.
        is_due = Q(failures=0) | Q(tried_at__lte=now - retry_interval())
        if batch := _first(waiting.filter(is_due).order_by("failures", "pk"), BATCH):
            if self._queue(progress, batch):
                progress.probing, progress.success_needed_after = False, now
        elif tried_at := waiting.aggregate(first=Min("tried_at"))["first"]:
            progress.check_at = progress.next_try_at = tried_at + retry_interval()
        else:
            progress.success_needed_after = now
            self._probe(progress, now)

    def _candidates_for_batch(self, progress: CatchUpProgress) -> QuerySet[CatchUp]:
        waiting = ledger.waiting(progress.destination)
        answered_at = _last_success(progress.destination)
        if self._channel.supersedes_events and progress.success_needed_after and answered_at:
            # These go one by one, so a failure after the last success may just as well be a new outage.
            return waiting.filter(Q(failures=0) | Q(tried_at__lte=answered_at))
        return waiting

    def _probe(self, progress: CatchUpProgress, now: datetime) -> None:
        """Tries the delivery that has waited longest for its turn, once the gap is over."""
        last_failure_at = progress.last_failure_at or now
        progress.down_since = progress.down_since or last_failure_at
        due_at = last_failure_at + probe_gap(progress.probes)
        if due_at > now:
            progress.next_try_at = due_at
            progress.check_at = min(due_at, now + retry_interval())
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
        CatchUp.objects.filter(pk__in=still_failed).update(queued=True)
        # A worker of an older release may have replayed one, and it does not tell the ledger.
        ended = list(deliveries.exclude(state__in=[State.FAILED, State.PENDING]).values_list("pk", flat=True))
        progress.waiting -= CatchUp.objects.filter(pk__in=ended).delete()[0]
        if not queued:  # their write-back is still under way
            progress.check_at = clock.now() + min(retry_interval(), _LONGEST_POLL)
        return bool(queued)


def _first(entries: QuerySet[CatchUp], count: int) -> list[int]:
    return list(entries.values_list("pk", flat=True)[:count])


def _has_replay_queued(destination: str) -> bool:
    return Queued.objects.filter(destination=destination, replay_of=State.FAILED).exists()


def _last_success(destination: str) -> datetime | None:
    delivered = Delivery.objects.filter(destination=destination, state=State.DELIVERED)
    return delivered.order_by("-finished_at").values_list("finished_at", flat=True).first()


def _has_succeeded(progress: CatchUpProgress) -> bool:
    """Returns whether the receiver has answered 2xx since its last failure or batch."""
    if progress.success_needed_after is None:
        return True
    answered_at = _last_success(progress.destination)
    return answered_at is not None and answered_at > progress.success_needed_after


def _finish(progress: CatchUpProgress) -> None:
    """Clears the schedule of a destination for which nothing waits. Its totals stay."""
    progress.check_at = progress.down_since = None
    progress.waiting = progress.probes = 0
    progress.is_stopped = False
