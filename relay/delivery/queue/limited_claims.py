"""Claims under limits that all workers share: order by key, a rate limit, or a count of failures."""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from relay.delivery import clock, sql
from relay.delivery.integration.routes import Route, Verdict
from relay.delivery.queue import claims, due, ordering
from relay.delivery.records import throttles
from relay.delivery.records.throttles import Pace
from relay.delivery.scheduling import limits
from relay.delivery.scheduling.limits import Candidate


class Marked(NamedTuple):
    """What `mark` has claimed."""

    token: int | None
    deliveries: list[int]
    blocked: set[int]
    """Those that wait for their key. They are no longer due."""
    not_before: dict[str, datetime]
    """For destinations that must keep a pace, the earliest time for the next request."""


def is_paced(route: Route) -> bool:
    return bool(route.rate_limit or route.failure_limit)


def applies(route: Route, candidates: Sequence[Candidate]) -> bool:
    return is_paced(route) or route.ordered or any(candidate.has_key for candidate in candidates)


@sql.transaction
def mark(
    wanted: Mapping[str, Sequence[Candidate]],
    routes: Mapping[str, Route],
    duration: timedelta,
    resolve: Callable[[Collection[str]], Mapping[str, Verdict]],
) -> Marked:
    """Claims as many of each destination's candidates as its limits allow."""
    paces = throttles.lock(wanted.keys())
    in_flight = due.in_flight(list(wanted), 2 * duration)
    blocked = ordering.park_blocked(wanted, {name for name in wanted if routes[name].ordered}, in_flight)
    # Failures are read after what is in flight, so an attempt that another worker settles now is counted at least once.
    current = {**routes, **resolve([name for name in wanted if routes[name].failure_limit])}
    now = clock.now()
    chosen, new_paces, not_before = [], {}, {}
    for name, candidates in wanted.items():
        if not isinstance(route := current[name], Route):
            continue
        free = [candidate for candidate in candidates if candidate.delivery not in blocked]
        allowed = free[: _room(route, paces[name], in_flight[name], now)]
        chosen += [candidate.delivery for candidate in allowed]
        pace = _pace_after(route, paces[name], len(allowed), now) if allowed else paces[name]
        if pace != paces[name]:
            new_paces[name] = pace
        if (earliest := _earliest(route, pace, now)) > now:
            not_before[name] = earliest
    throttles.save(new_paces)
    return Marked(claims.mark(chosen, duration), chosen, blocked, not_before)


def _room(route: Route, pace: Pace, in_flight: Sequence[int], now: datetime) -> int | None:
    """Returns how many requests may start now, or None for any number."""
    if _earliest(route, pace, now) > now:
        return 0
    rooms = []
    if route.rate_limit:
        rooms.append(limits.allowed_by_rate(route.rate_limit, pace.next_request_at, now))
    if route.failure_limit:
        rooms.append(limits.most_in_flight(route.failure_limit, route.failures) - len(in_flight))
    return max(min(rooms), 0) if rooms else None


def _earliest(route: Route, pace: Pace, now: datetime) -> datetime:
    """Returns when the pace allows the next request. A stored time counts only while its limit is in force."""
    times = [now]
    if route.rate_limit and pace.next_request_at:
        times.append(pace.next_request_at)
    if _probe_gap(route) and pace.next_probe_at:
        times.append(pace.next_probe_at)
    return max(times)


def _pace_after(route: Route, pace: Pace, started: int, now: datetime) -> Pace:
    if route.rate_limit:
        next_request_at = limits.next_request_time(route.rate_limit, pace.next_request_at, now, started)
        pace = pace._replace(next_request_at=next_request_at)
    if gap := _probe_gap(route):
        pace = pace._replace(next_probe_at=now + gap)
    return pace


def _probe_gap(route: Route) -> timedelta:
    return limits.probe_gap(route.failure_limit, route.failures) if route.failure_limit else timedelta()
