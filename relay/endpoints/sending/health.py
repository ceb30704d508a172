"""Counting an endpoint's failures, and the rules by which it switches itself off."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from relay.delivery import sql
from relay.delivery.index_hints import locked_by_key
from relay.delivery.integration.channel import Outcome
from relay.endpoints import contracts
from relay.endpoints.contracts import SwitchOff
from relay.endpoints.models import Endpoint
from relay.endpoints.sending import notices
from relay.endpoints.subscriptions import switches
from relay.reasons import Reason, gettext_noop

_ANSWERED = gettext_noop("It answered %(status)s")
_ASKED = gettext_noop("It answered with the header webhook-delivery: disable")
_FAILED_IN_A_ROW = gettext_noop("%(count)s attempts in a row failed")
_FAILED_FOR_DAYS = gettext_noop("No attempt succeeded for %(count)s days")
_FAILED_FOR = gettext_noop("No attempt succeeded for %(duration)s")

logger = logging.getLogger(__name__)


def record(outcomes: Sequence[Outcome]) -> bool:
    """Counts attempts, and returns True if an endpoint switched itself off. While all is well it locks nothing."""
    by_endpoint = defaultdict(list)
    for outcome in outcomes:
        by_endpoint[outcome.destination].append(outcome)
    had_failures = sql.select(
        f"SELECT id FROM relay_endpoint WHERE id IN ({sql.numbers(by_endpoint)}) AND failure_count > 0"
    )
    changing = {pk for (pk,) in had_failures} | {
        outcome.destination for outcome in outcomes if outcome.cause or outcome.asks_to_switch_off
    }
    if not changing:
        return False
    counts, reasons = defaultdict(list), {}
    for endpoint in _lock(sorted(changing)):
        changing.remove(endpoint.pk)
        if not endpoint.enabled:
            switches.end_waiting_soon(endpoint.pk)  # these attempts were in flight when it was switched off
            continue
        if reason := _count(endpoint, sorted(by_endpoint[endpoint.pk], key=lambda outcome: outcome.at)):
            reasons[endpoint] = reason
        counts[endpoint.failure_count, endpoint.failing_since].append(endpoint.pk)
    for (count, since), ids in counts.items():
        sql.execute(
            f"UPDATE {sql.by_key('relay_endpoint')} SET failure_count = %s, failing_since = %s"
            f" WHERE id IN ({sql.numbers(ids)})",
            [count, since and sql.stamp(since)],
        )
    for deleted in changing:
        switches.end_waiting_soon(deleted)
    for endpoint, reason in reasons.items():
        _switch_off(endpoint, reason)
    return bool(reasons)


def _lock(ids: Sequence[int]) -> Sequence[Endpoint]:
    """Locks endpoints in order of id, so that two workers cannot deadlock. Their accounts are not locked."""
    list(locked_by_key(Endpoint, ids).values_list("pk"))
    return list(Endpoint.objects.filter(pk__in=ids).select_related("account"))


def _count(endpoint: Endpoint, outcomes: Sequence[Outcome]) -> str:
    """Counts on the instance, and stops at the first reason to switch it off."""
    rule = _rule(endpoint)
    for outcome in outcomes:
        if outcome.cause and outcome.by_catch_up and not _asks_to_stop(outcome, rule):
            continue  # our own tries to recover an endpoint must not switch it off
        if outcome.cause:
            endpoint.failure_count += 1
            endpoint.failing_since = _failing_since(endpoint.failing_since, outcome.at, rule)
        else:
            endpoint.failure_count, endpoint.failing_since = 0, None
        if outcome.asks_to_switch_off:
            return _ASKED
        if outcome.cause and (reason := _reason_after_failure(endpoint, outcome, rule)):
            return reason
    return ""


def _asks_to_stop(outcome: Outcome, rule: SwitchOff) -> bool:
    return outcome.asks_to_switch_off or outcome.http_status in rule.on_statuses


def _failing_since(earlier: datetime | None, failed_at: datetime, rule: SwitchOff) -> datetime:
    """Returns when the failures began. The rule's period needs one at each end, so one from long before is forgiven."""
    if earlier is None or (rule.after_failing_for and failed_at - earlier >= 2 * rule.after_failing_for):
        return failed_at
    return earlier


def _reason_after_failure(endpoint: Endpoint, failure: Outcome, rule: SwitchOff) -> str:
    if failure.http_status in rule.on_statuses:
        return Reason(_ANSWERED, status=failure.http_status)
    if rule.after_failures and endpoint.failure_count >= rule.after_failures:
        return Reason(_FAILED_IN_A_ROW, count=rule.after_failures)
    span = rule.after_failing_for
    if not span or not endpoint.failing_since or failure.at - endpoint.failing_since < span:
        return ""
    if span.days > 1 and span == timedelta(days=span.days):
        return Reason(_FAILED_FOR_DAYS, count=span.days)
    return Reason(_FAILED_FOR, duration=str(span).removesuffix(", 0:00:00"))


def _rule(endpoint: Endpoint) -> SwitchOff:
    contract = contracts.installed().get(endpoint.contract)
    return contract.switch_off if contract else SwitchOff()


def _switch_off(endpoint: Endpoint, reason: str) -> None:
    if switches.switch_off(endpoint.pk, reason, by_itself=True):
        logger.warning("Endpoint %d switched itself off: %s", endpoint.pk, reason)
        notices.queue_switch_off_notice(endpoint, reason)
