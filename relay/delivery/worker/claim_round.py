"""Turns the scheduler's grants into claimed deliveries."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import timedelta
from time import monotonic

from relay.delivery import clock, sql
from relay.delivery.causes import Cause
from relay.delivery.integration.channel import Channel, number_of
from relay.delivery.integration.routes import Drop, Route, Verdict
from relay.delivery.models import State
from relay.delivery.queue import claims, due, limited_claims, ordering, revisions, successors
from relay.delivery.queue.announcements import DueLane
from relay.delivery.queue.claims import Claim
from relay.delivery.queue.settle import ClaimResult, Release, Sent
from relay.delivery.records import throttles
from relay.delivery.scheduling import limits
from relay.delivery.scheduling.limits import Candidate
from relay.delivery.scheduling.records import Answer, Grant, Slot
from relay.delivery.scheduling.room import Tier
from relay.delivery.scheduling.scheduler import Scheduler
from relay.delivery.worker.due_work import DueWork
from relay.delivery.worker.senders import Request
from relay.reasons import Reason, gettext_noop
from relay.transport import Result

MOST_INTERRUPTIONS = 10
CLAIM_MARGIN = timedelta(seconds=10)
ROUTE_SECONDS = 1
"""An attempt never uses settings that are older than this."""

_BYTES_PER_LOAD = 4 * 1024 * 1024
_MOST_UNSENT_PER_ROUND = 500
# How long a destination that cannot be served is left alone. Work that newly falls due for it ends the wait.
_PAUSED_SECONDS = 0.5
_BUSY_SECONDS = 1
_SHORTEST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.02, 5

_INTERRUPTED = Reason(gettext_noop("Its worker was interrupted %(count)s times"), count=MOST_INTERRUPTIONS)
_TOO_OFTEN = Drop(State.FAILED, Cause.INTERRUPTED, _INTERRUPTED)
_ERASED = Drop(State.CANCELLED, "", gettext_noop("Its content was deleted"))
_SUPERSEDED = Drop(State.SKIPPED, Cause.SUPERSEDED, gettext_noop("Newer events have replaced all of its events"))


def claim_duration(timeout: timedelta) -> timedelta:
    return 2 * timeout + CLAIM_MARGIN


class ClaimRound:
    """One round of claiming. Claims that lead to no request are passed to `on_unsent`."""

    def __init__(
        self, channel: Channel, scheduler: Scheduler, work: DueWork, on_unsent: Callable[[Claim, ClaimResult], None]
    ) -> None:
        self._channel, self._scheduler, self._work, self._on_unsent = channel, scheduler, work, on_unsent
        self._routes: dict[str, Route] = {}
        self._started_at, self._routes_expire_at = clock.now(), 0.0
        self._found: dict[DueLane, list[Candidate]] = {}
        self._slots: dict[int, Slot] = {}
        """Room that is taken for deliveries which are not yet handed out."""
        self._has_backlog: set[str] = set()

    def run(self, grants: Mapping[str, Grant]) -> Iterator[list[Request]]:
        """Yields the requests to send, a few at a time, so that small bodies do not wait for large ones."""
        grants = self._without_blocked(grants)
        lanes = {(name, lane): grant.requests for name, grant in grants.items() for lane in self._work.lanes_of(name)}
        self._found = due.candidates(lanes)
        # Settings are read after the work was found, so a new URL or secret applies to all that was published later.
        verdicts = self._read_routes({name for (name, _), found in self._found.items() if found})
        unsendable = {name: verdict for name, verdict in verdicts.items() if name not in self._routes}
        try:
            chosen = {name: self._choose(name, grant) for name, grant in grants.items() if name not in unsendable}
            yield from self._claim({name: candidates for name, candidates in chosen.items() if candidates})
        finally:
            for slot in self._slots.values():
                self._scheduler.finish(slot, Answer.NOT_SENT, monotonic())
        self._hold_or_drop(unsendable)

    def _without_blocked(self, grants: Mapping[str, Grant]) -> dict[str, Grant]:
        blocked = throttles.blocked(list(grants))
        for name, until in blocked.items():
            self._work.defer(name, _seconds_to_wait(until - clock.now()) if until else _PAUSED_SECONDS)
        return {name: grant for name, grant in grants.items() if name not in blocked}

    def _resolve(self, names: Collection[str]) -> dict[str, Verdict]:
        verdicts = self._channel.resolve([number_of(name) for name in names]) if names else {}
        return {name: verdicts[number_of(name)] for name in names}

    def _read_routes(self, names: Collection[str]) -> dict[str, Verdict]:
        verdicts = self._resolve(names)
        self._routes = {name: verdict for name, verdict in verdicts.items() if isinstance(verdict, Route)}
        self._routes_expire_at = monotonic() + ROUTE_SECONDS
        return verdicts

    def _choose(self, name: str, grant: Grant) -> list[Candidate]:
        """Takes room for a destination's next deliveries, and notes which of its lanes that leaves empty."""
        lanes = self._work.lanes_of(name)
        candidates = [candidate for lane in lanes for candidate in self._found[name, lane]]
        sendable = limits.live_first(candidates)[: grant.requests]
        chosen = []
        for candidate in sendable:
            if not (slot := self._scheduler.start(name, grant.tier, candidate.size)):
                break
            self._slots[candidate.delivery] = slot
            chosen.append(candidate)
        is_paced = bool(candidates) and limited_claims.is_paced(self._routes[name])
        for lane in lanes:
            found = self._found[name, lane]
            takes_the_rest = len(found) < grant.requests and all(each.delivery in self._slots for each in found)
            if not found or (takes_the_rest and not is_paced):
                self._work.remove(name, lane)
        if len(candidates) >= grant.requests > 1:
            self._has_backlog.add(name)
        return chosen

    def _claim(self, chosen: Mapping[str, Sequence[Candidate]]) -> Iterator[list[Request]]:
        routes = self._routes
        by_timeout: dict[timedelta, dict[str, Sequence[Candidate]]] = defaultdict(dict)
        for name, candidates in chosen.items():
            by_timeout[routes[name].policy.timeout][name] = candidates
        for timeout, wanted in by_timeout.items():
            duration = claim_duration(timeout)
            limited = {name: own for name, own in wanted.items() if limited_claims.applies(routes[name], own)}
            if ids := [each.delivery for name in wanted if name not in limited for each in wanted[name]]:
                yield from self._load(claims.mark(ids, duration), ids)
            if limited:
                marked = limited_claims.mark(limited, routes, duration, self._resolve)
                self._defer_limited(limited, marked)
                yield from self._load(marked.token, marked.deliveries)

    def _defer_limited(self, wanted: Mapping[str, Sequence[Candidate]], marked: limited_claims.Marked) -> None:
        """A destination that is at its limit waits for its pace, or for one of its requests to end."""
        dealt_with = marked.blocked.union(marked.deliveries)
        for name, candidates in wanted.items():
            if name in marked.not_before:
                self._work.defer(name, _seconds_to_wait(marked.not_before[name] - clock.now()))
            elif any(each.delivery not in dealt_with for each in candidates):
                self._work.defer(name, _BUSY_SECONDS)

    def _load(self, token: int | None, ids: Sequence[int]) -> Iterator[list[Request]]:
        if token is None:
            return
        smallest_first = sorted(ids, key=lambda pk: self._slots[pk].size)
        for batch in sql.batches_by_size(smallest_first, lambda pk: self._slots[pk].size, _BYTES_PER_LOAD):
            won = claims.load(batch, f"token = {token}", with_bodies=True)
            sendable = self._revised(self._without_unsendable(won))
            following = self._read_ahead(sendable)
            sendable = self._with_fresh_routes(sendable)
            yield [self._request(claim, following.get(claim.delivery)) for claim in sendable]

    def _without_unsendable(self, won: Sequence[Claim]) -> list[Claim]:
        sendable = []
        for claim in won:
            if claim.arrived_with and (route := self._routes.get(claim.destination)):
                self._on_unsent(claim, Sent(clock.now(), clock.now(), Result(claim.arrived_with), route))
            elif claim.claims - claim.attempts > MOST_INTERRUPTIONS:
                self._on_unsent(claim, _TOO_OFTEN)
            elif claim.body is None:
                self._on_unsent(claim, _ERASED)
            else:
                sendable.append(claim)
        return sendable

    def _revised(self, won: list[Claim]) -> list[Claim]:
        """Takes superseded events out of the replays that ask for it."""
        if not (to_revise := [claim for claim in won if claim.skip_superseded]):
            return won
        try:
            new_bodies = revisions.revise(self._channel, to_revise)
        except Exception:
            for claim in won:
                self._on_unsent(claim, Release())
            raise
        revised = [claim._replace(body=new_bodies.get(claim.delivery, claim.body)) for claim in won]
        for claim in revised:
            if claim.body is None:
                self._on_unsent(claim, _SUPERSEDED)
        return [claim for claim in revised if claim.body is not None]

    def _with_fresh_routes(self, won: list[Claim]) -> list[Claim]:
        """Reads the settings again if claiming took so long that the requests could not start before they expire."""
        try:
            if self._routes_expire_at - monotonic() < ROUTE_SECONDS / 2:
                names, self._routes = list(self._routes), {}
                self._read_routes(names)
        finally:
            for claim in won:
                if claim.destination not in self._routes:
                    self._on_unsent(claim, Release())
        return [claim for claim in won if claim.destination in self._routes]

    def _read_ahead(self, won: Sequence[Claim]) -> dict[int, deque[Claim]]:
        """Reads the successors of those that have a single key, and no limit that each claim must check."""
        routes = {name: route for name, route in self._routes.items() if not (route.rate_limit or route.failures)}
        ordered = {name for name, route in routes.items() if route.ordered}
        keyed = [
            each for each in won if each.destination in ordered or (each.ordering_key and each.destination in routes)
        ]
        return successors.read_ahead(keyed, ordered, self._started_at)

    def _request(self, claim: Claim, following: deque[Claim] | None) -> Request:
        slot, route = self._slots.pop(claim.delivery), self._routes[claim.destination]
        goes_ahead = slot.tier.uses_reserve or (slot.tier is Tier.QUICK and claim.destination not in self._has_backlog)
        return Request(claim, route, slot, self._routes_expire_at, not goes_ahead, following)

    def _hold_or_drop(self, names: Mapping[str, Verdict]) -> None:
        """Deliveries that will be held or dropped need no room, no body and no order."""
        if not names:
            return
        each = max(_MOST_UNSENT_PER_ROUND // len(names), 1)
        for name in {name for (name, _), own in self._found.items() if any(each.has_key for each in own)}:
            if isinstance(names.get(name), Drop):  # parked ones would otherwise be dropped one at a time
                ordering.wake_next(name, each)
        found = due.candidates({(name, lane): each for name in names for lane in self._work.lanes_of(name)})
        ids = [candidate.delivery for candidates in found.values() for candidate in candidates]
        won = claims.claim(ids, CLAIM_MARGIN)
        verdicts: dict[str, Verdict] = {}
        try:
            # A drop is final, so it must rest on settings that are newer than what it ends.
            verdicts = self._resolve(names)
        finally:
            for claim in won:
                verdict = verdicts.get(claim.destination)
                self._on_unsent(claim, Release() if verdict is None or isinstance(verdict, Route) else verdict)
        for (name, lane), candidates in found.items():
            if len(candidates) < each:
                self._work.remove(name, lane)


def _seconds_to_wait(wait: timedelta) -> float:
    return min(max(wait.total_seconds(), _SHORTEST_WAIT_SECONDS), _LONGEST_WAIT_SECONDS)
