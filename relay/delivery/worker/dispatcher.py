"""One channel's cycle: settle the requests that have ended, then claim and send what there is room for."""

import logging
import threading
from collections import Counter, deque
from collections.abc import Callable, Collection, Sequence
from math import inf
from time import monotonic
from typing import NamedTuple

from relay.delivery.causes import error_code
from relay.delivery.integration.channel import Channel
from relay.delivery.models import State
from relay.delivery.queue import claims, successors
from relay.delivery.queue.announcements import DueLane, News
from relay.delivery.queue.changes import Ending
from relay.delivery.queue.claims import Claim
from relay.delivery.queue.settle import ClaimResult, LocalFault, Release, Sent, settle
from relay.delivery.scheduling.records import Answer
from relay.delivery.scheduling.room import Tier
from relay.delivery.scheduling.scheduler import Scheduler
from relay.delivery.worker.claim_round import ROUTE_SECONDS, ClaimRound, claim_duration
from relay.delivery.worker.due_work import DueWork
from relay.delivery.worker.senders import HANDSHAKE_SECONDS, Request, Senders
from relay.transport import Client

logger = logging.getLogger(__name__)

MOST_BYTES_IN_FLIGHT = 32 * 1024 * 1024
_BUSY_STEP_SECONDS = 0.1
_BUSY_IN_FLIGHT = 32
_MOST_UNSETTLED = 400
_SETTLE_SECONDS_WITH_WORK_IN_HAND = 0.5
_FAULT_SHOWN_SECONDS = 90  # the alert needs to see it at two checks, which are a minute apart
# Claimed requests wait for a thread. There are about as many as were started in this time, within the two limits.
_LOOK_AHEAD_SECONDS = 0.4
_FEWEST_WAITING, _MOST_WAITING = 64, 768
_MOST_WAITING_FOR_HANDSHAKE = 48
# For this long after an express request, batches are small, so that the next one does not wait for a long step.
_SMALL_BATCH_SECONDS, _MOST_WAITING_IN_SMALL_BATCHES = 2, 96


class _Returned(NamedTuple):
    request: Request
    result: ClaimResult
    at: float


class Dispatcher:
    def __init__(
        self, channel: Channel, client: Client, capacity: int, on_finished: Callable[[], None] = lambda: None
    ) -> None:
        """`on_finished` is called after deliveries have finished, and so may have something to write back."""
        self.channel = channel
        self.wakeup = threading.Event()
        self.finished: Counter[str] = Counter()
        self._on_finished = on_finished
        self._scheduler = Scheduler(capacity, MOST_BYTES_IN_FLIGHT)
        self._work = DueWork(channel, self._scheduler)
        self._senders = Senders(client, self._on_returned)
        self._returned: deque[_Returned] = deque()
        self._unsettled: list[tuple[Claim, ClaimResult]] = []
        self._returns_worth_waking = 1
        self._recent_starts: deque[tuple[float, int]] = deque()
        self._has_urgent_result = self._must_settle = False
        self._stepped_at = self._settled_at = self._small_batches_until = 0.0
        self._fault, self._fault_at = "", -inf

    @property
    def in_flight(self) -> int:
        """How many claims are not yet settled."""
        return self._scheduler.in_flight + len(self._unsettled)

    @property
    def sending(self) -> bool:
        return self._scheduler.in_flight > len(self._returned)

    @property
    def fault(self) -> str:
        """The fault of ours that has lately kept requests from being sent, if there is one."""
        return self._fault if monotonic() - self._fault_at < _FAULT_SHOWN_SECONDS else ""

    def report_due(self, lanes: Collection[DueLane], news: News) -> None:
        """Takes lanes of any channel in which something is due. Any thread may call it."""
        prefix = f"{self.channel.name}:"
        if (own := [lane for lane in lanes if lane[0].startswith(prefix)]) and self._work.report(own, news):
            self.wakeup.set()

    def next_step_at(self) -> float:
        """Returns when to step again if nothing wakes the dispatcher, by the monotonic clock."""
        if not self.in_flight:
            return self._work.next_look_at()
        pause = HANDSHAKE_SECONDS if self._senders.waiting else _BUSY_STEP_SECONDS
        return min(self._work.next_look_at(), self._stepped_at + pause)

    def step(self) -> bool:
        """Returns True if there may be more to claim at once. Nothing is claimed while something cannot be settled."""
        self._stepped_at = monotonic()
        if self.in_flight >= _BUSY_IN_FLIGHT and not self._must_settle and self._work.has_unknown_work():
            self._claim_for_reserve()
        self._collect()
        longest_gap = _SETTLE_SECONDS_WITH_WORK_IN_HAND if self._senders.waiting else _BUSY_STEP_SECONDS
        self._must_settle |= len(self._unsettled) >= _MOST_UNSETTLED
        if self._must_settle or self._stepped_at - self._settled_at >= longest_gap:
            self.settle()
        granted, submitted = self._claim(
            self._room_to_wait(), _MOST_WAITING_FOR_HANDSHAKE - self._senders.waiting_for_handshake
        )
        # Claiming many at once takes no more statements than claiming one.
        self._returns_worth_waking = max(self._scheduler.quick_in_flight // 2, 1)
        self._must_settle |= bool(self._unsettled) and not self._scheduler.quick_in_flight
        if self._must_settle or self._is_worth_waking():
            return True
        # Room that was granted and hardly used may serve others, and a lane that was just emptied may have new work.
        return 2 * submitted < granted or self._work.has_unknown_work()

    def settle(self) -> None:
        self._stepped_at = self._settled_at = monotonic()
        self._collect(may_hand_over=False)
        self._must_settle = bool(self._unsettled)  # it stays so if the database fails
        if not self._unsettled:
            return
        endings = settle(self.channel, self._unsettled)
        for claim, result in self._unsettled:
            # The end of a request makes room for the next, unless it is the rate that holds the destination back.
            if not (isinstance(result, Sent) and result.route.rate_limit):
                self._work.resume(claim.destination)
        self._unsettled, self._must_settle = [], False
        if endings:
            self._count_and_log(endings)
            self._on_finished()

    def _collect(self, *, may_hand_over: bool = True) -> None:
        """Gives back the room of the requests that have ended. A success that nothing waits for is settled later."""
        self._has_urgent_result = False
        self._senders.check()
        arrived = []
        while self._returned:
            request, result, at = self._returned.popleft()
            self._unsettled.append((request.claim._replace(body=None), result))
            answer = _answer(result)
            self._scheduler.finish(request.slot, answer, at)
            if isinstance(result, LocalFault):
                self._note_fault(result.detail)
            if isinstance(result, Sent) and answer is Answer.SUCCESS and may_hand_over and _has_successor(request):
                arrived.append((request, result.result.status or 0))
            elif answer is not Answer.SUCCESS or _is_waited_for(request):
                self._must_settle = True
        if arrived:
            self._hand_over(arrived)

    def _hand_over(self, arrived: Sequence[tuple[Request, int]]) -> None:
        """Sends the next delivery of each key, given the requests that have arrived and their HTTP statuses."""
        token, handovers = claims.new_token(), []
        for request, status in arrived:
            assert request.successors
            successor = request.successors.popleft()._replace(token=token, claims=1)
            handovers.append(successors.Handover(request.claim, status, successor))
        timeout = max(request.route.policy.timeout for request, _ in arrived)
        is_claimed = False
        try:
            is_claimed = successors.hand_over(handovers, token, claim_duration(timeout))
        finally:
            for (request, _), (_, _, claim) in zip(arrived, handovers, strict=True):
                if is_claimed and (slot := self._scheduler.start(claim.destination, request.slot.tier, 0)):
                    self._senders.submit([request._replace(claim=claim, slot=slot)])
                else:
                    self._on_unsent(claim, Release())

    def _claim_for_reserve(self) -> None:
        """Claims only new work that may use the reserve, so that it does not wait for a batch of the others."""
        self._claim(most=0, most_doubtful=0)

    def _claim(self, most: int, most_doubtful: int) -> tuple[int, int]:
        """Hands the senders what the scheduler grants. Returns how many requests were granted, and how many found."""
        self._work.refresh()
        if not (grants := self._scheduler.grant(monotonic(), most, most_doubtful)):
            return 0, 0
        if any(grant.tier is Tier.EXPRESS for grant in grants.values()):
            self._small_batches_until = monotonic() + _SMALL_BATCH_SECONDS
        submitted = 0
        for requests in ClaimRound(self.channel, self._scheduler, self._work, self._on_unsent).run(grants):
            self._senders.submit(requests)
            submitted += len(requests)
        return sum(grant.requests for grant in grants.values()), submitted

    def _is_worth_waking(self) -> bool:
        return self._has_urgent_result or len(self._returned) >= self._returns_worth_waking

    def _room_to_wait(self) -> int:
        """Returns how many more claimed requests may wait for a thread. It is 0 until that makes a good batch."""
        now, started = monotonic(), self._senders.started
        self._recent_starts.append((now, started))
        while self._recent_starts[0][0] < now - _LOOK_AHEAD_SECONDS:
            self._recent_starts.popleft()
        limit = _MOST_WAITING_IN_SMALL_BATCHES if now < self._small_batches_until else _MOST_WAITING
        most = min(max(started - self._recent_starts[0][1], _FEWEST_WAITING), limit)
        return most - self._senders.waiting if self._senders.waiting <= most // 2 else 0

    def _on_unsent(self, claim: Claim, result: ClaimResult) -> None:
        self._unsettled.append((claim._replace(body=None), result))
        self._must_settle = True

    def _on_returned(self, request: Request, result: ClaimResult) -> None:
        """Runs on a sender's thread."""
        self._returned.append(_Returned(request, result, monotonic()))
        if _is_urgent(request, result) or (request.slot.tier.uses_reserve and not self._senders.waiting):
            self._has_urgent_result = True
        if self._is_worth_waking():
            self.wakeup.set()

    def _note_fault(self, detail: str) -> None:
        if detail != self.fault:
            logger.warning("Requests of %s are put back, and use no attempts: %s", self.channel.name, detail)
        self._fault, self._fault_at = detail, monotonic()

    def _count_and_log(self, endings: Sequence[Ending]) -> None:
        for claim, state, cause in endings:
            self.finished[state] += 1
            if state == State.FAILED:
                code = error_code(cause)
                fields = {"delivery": claim.uuid, "destination": claim.destination, "code": code, "cause": str(cause)}
                logger.info(
                    "Delivery %(delivery)s to %(destination)s failed: %(code)s (%(cause)s)",
                    fields,
                    extra={"fields": fields},
                )


def _is_urgent(request: Request, result: ClaimResult) -> bool:
    """Whether the destination's next requests depend on this result."""
    asked_to_wait = isinstance(result, Sent) and bool(result.result.retry_after)
    return asked_to_wait or request.route.ordered or request.claim.key_digest is not None


def _is_waited_for(request: Request) -> bool:
    """Whether other deliveries may be waiting until this one is settled."""
    route = request.route
    return request.claim.key_digest is not None or route.ordered or bool(route.failure_limit)


def _has_successor(request: Request) -> bool:
    """Whether the next delivery of its key was read ahead, and can still start before its route is too old."""
    return bool(request.successors) and request.start_by - monotonic() > ROUTE_SECONDS / 2


def _answer(result: ClaimResult) -> Answer:
    if not isinstance(result, Sent):
        return Answer.NOT_SENT
    if result.result.status is None:
        return Answer.NONE
    return Answer.SUCCESS if result.result.status < 300 else Answer.ERROR_STATUS
