"""Decides what follows from the end of a claim: the delivery finishes, is retried later, or goes back unsent."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from relay import reasons
from relay.delivery import clock, sql
from relay.delivery.catch_up import ledger
from relay.delivery.causes import Cause, cause_of
from relay.delivery.integration.catch_up_policy import CatchUpPolicy
from relay.delivery.integration.channel import Channel, Outcome, number_of
from relay.delivery.integration.routes import Drop, Hold, Route
from relay.delivery.models import State
from relay.delivery.models.history import DETAIL_LENGTH
from relay.delivery.queue import claims
from relay.delivery.queue.changes import AttemptRow, Changes, Ending
from relay.delivery.queue.claims import Claim
from relay.delivery.records import outages, throttles
from relay.transport import Result

HOLD_LIMIT = timedelta(days=30)
LOCAL_FAULT_WAIT = timedelta(seconds=2)
_SHORTEST_HOLD = timedelta(seconds=1)


class Sent(NamedTuple):
    """An attempt was made."""

    started: datetime
    ended: datetime
    result: Result
    route: Route


class Release(NamedTuple):
    """Nothing was sent. The delivery goes back as if it had not been claimed."""


class LocalFault(NamedTuple):
    """The request failed through a fault of ours, so it counts as no attempt."""

    detail: str


ClaimResult = Sent | Hold | Drop | Release | LocalFault


@sql.transaction
def settle(channel: Channel, results: Sequence[tuple[Claim, ClaimResult]]) -> list[Ending]:
    """Stores the results and returns the deliveries that finished. A claim that was lost meanwhile changes nothing."""
    still_claimed = claims.lock_if_still_claimed([claim for claim, _ in results])
    now, changes = clock.now(), Changes()
    attempts: list[tuple[Claim, Sent]] = []
    for claim, result in results:
        if claim.delivery not in still_claimed:
            continue
        match result:
            case Sent():
                _finish_or_retry(changes, claim, result)
                attempts.append((claim, result))
            case Hold() if claim.held_since and now - sql.aware(claim.held_since) >= HOLD_LIMIT:
                changes.finish(claim, State.FAILED, now, Cause.HELD_TOO_LONG, result.reason)
            case Hold():
                changes.hold(claim, now + max(result.recheck, _SHORTEST_HOLD), result.reason, now)
            case Drop():
                changes.finish(claim, result.state, now, result.cause, result.detail)
            case LocalFault():
                changes.release_after_local_fault(claim, now + LOCAL_FAULT_WAIT)
            case Release():
                changes.release(claim, now)
    changes.save()
    if attempts:
        _update_destinations(channel, attempts, {ending.claim.delivery for ending in changes.endings})
    if replay_ends := changes.replay_ends().get(channel.name):
        channel.replays_ended(replay_ends)
    if channel.catch_up:
        _tell_catch_up(channel.catch_up, changes.endings, attempts, now)
    return changes.endings


def _tell_catch_up(
    policy: CatchUpPolicy, endings: Sequence[Ending], attempts: Sequence[tuple[Claim, Sent]], now: datetime
) -> None:
    """Passes on the failures and successes of the destinations that catch up."""
    asking = {claim.destination for claim, sent in attempts if sent.route.catches_up}
    covered = [each for each in endings if policy.for_all or each.claim.destination in asking]
    if failed := {claim.destination for claim, state, _ in covered if state == State.FAILED and not claim.replay_of}:
        earliest = min([now, *(sent.ended for _, sent in attempts)])
        ledger.note_failures(failed, since=earliest - timedelta(seconds=1))  # stored times are rounded
    if succeeded := {claim.destination for claim, state, _ in covered if state == State.DELIVERED}:
        ledger.note_successes(succeeded)
    for claim, state, _ in covered if policy.test_type else ():
        if state == State.DELIVERED and claim.event_type == policy.test_type:
            ledger.probe_now(claim.destination)


def _finish_or_retry(changes: Changes, claim: Claim, sent: Sent) -> None:
    started, ended, result, route = sent
    number, cause = claim.attempts + 1, cause_of(result)
    milliseconds = max(round((ended - started).total_seconds() * 1000), 0)
    is_first_success = not (cause or claim.attempts or claim.replay_of)
    if not is_first_success or route.logged_url or result.reply:
        row = AttemptRow(
            delivery_id=claim.delivery,
            destination=claim.destination,
            number=number,
            manual=bool(claim.replay_of),
            url=route.logged_url,
            started_at=sql.stamp(started),
            milliseconds=milliseconds,
            http_status=result.status,
            cause=cause,
            detail=reasons.dumps(result.detail, DETAIL_LENGTH),
            reply=result.reply or None,
        )
        changes.log_attempt(row)
    else:
        changes.keep_only_attempt(claim, milliseconds)
    if is_first_success:
        changes.deliver_at_first_attempt(claim, result.status, started, ended)
        return
    changes.count_attempt(claim, row, started, ended)
    if not cause:
        changes.finish(claim, State.DELIVERED, ended)
        return
    wait = None if claim.single_attempt else sent.route.policy.wait_after(number, result, sent.ended)
    if wait is None:
        changes.finish(claim, State.FAILED, sent.ended, cause, result.detail)
    else:
        changes.retry(claim, sent.ended + wait)


def _update_destinations(channel: Channel, attempts: Collection[tuple[Claim, Sent]], finished: Collection[int]) -> None:
    """Records what the attempts say about their destinations: outages, Retry-After, and the channel's own counts."""
    ends, outcomes = [], []
    held_until: dict[str, datetime] = {}
    for claim, (_, ended, result, route) in attempts:
        cause = cause_of(result)
        detail = reasons.dumps(result.detail, DETAIL_LENGTH) if cause else ""
        ends.append(outages.AttemptEnd(ended, claim.destination, cause, result.status, detail))
        outcomes.append(
            Outcome(
                number_of(claim.destination),
                ended,
                result.status,
                cause,
                claim.delivery,
                attempt=claim.attempts + 1,
                is_replay=bool(claim.replay_of),
                by_catch_up=bool(claim.single_attempt),
                ends_delivery=claim.delivery in finished,
                asks_to_switch_off=route.policy.is_asked_to_switch_off(result),
            )
        )
        if cause and (pause := route.policy.hold_back_after(result, ended)):
            held_until[claim.destination] = max(ended + pause, held_until.get(claim.destination, ended))
    throttles.hold_back(held_until)
    outages.record(ends)
    channel.settled(outcomes)
