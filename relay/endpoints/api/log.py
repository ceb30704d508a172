"""The engine's record of deliveries, as a customer sees it."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from relay.delivery import clock
from relay.delivery.causes import ERROR_CODES, Cause, error_code
from relay.delivery.models import Attempt, Delivery, Queued, State
from relay.delivery.queue import bodies
from relay.endpoints.api.schemas import MAX_LIMIT, MAX_PAGE_BYTES
from relay.endpoints.formats import raw_payloads
from relay.endpoints.formats.values import iso
from relay.endpoints.models import Endpoint, PublishedEvent
from relay.text import tidy

STATES = {
    "pending": [State.PENDING],
    "succeeded": [State.DELIVERED],
    "failed": [State.FAILED, State.CANCELLED, State.SKIPPED],
}
_STATUS_OF = {state.value: status for status, states in STATES.items() for state in states}
_PERIOD = timedelta(days=30)
_MAX_ATTEMPTS_SHOWN = 20


def recent(endpoint: Endpoint) -> QuerySet[Delivery]:
    """Returns the endpoint's deliveries of the last 30 days."""
    return Delivery.objects.filter(destination=endpoint.destination, created_at__gte=clock.now() - _PERIOD)


def find(endpoint: Endpoint, given: str) -> Delivery:
    """Finds one of the endpoint's deliveries by its UUID, or raises `Delivery.DoesNotExist`."""
    try:
        uuid = UUID(tidy(given))
    except ValueError:
        raise Delivery.DoesNotExist from None
    return Delivery.objects.get(uuid=str(uuid), destination=endpoint.destination)


def page(deliveries: QuerySet[Delivery], limit: int) -> dict[str, Any]:
    """Returns the API's reply for the newest of these deliveries."""
    limit = min(limit, MAX_LIMIT)
    found = list(deliveries.order_by("-pk")[: limit + 1])
    shown = _within_byte_limit(found[:limit])
    more = {"next_before": shown[-1].uuid} if len(found) > len(shown) else {}
    return {"data": _serialize(shown), **more}


def _within_byte_limit(deliveries: Sequence[Delivery]) -> list[Delivery]:
    """Returns the first deliveries, up to and including the one whose body fills the page."""
    sizes = bodies.sizes([delivery.pk for delivery in deliveries])
    fitting, total = [], 0
    for delivery in deliveries:
        fitting.append(delivery)
        total += sizes.get(delivery.pk, 0)
        if total >= MAX_PAGE_BYTES:
            break
    return fitting


def _serialize(deliveries: Sequence[Delivery]) -> list[dict[str, Any]]:
    contents = bodies.read([delivery.pk for delivery in deliveries])
    due = dict(Queued.objects.filter(delivery__in=deliveries, token=None).values_list("pk", "due_at"))
    events = PublishedEvent.objects.filter(pk__in={delivery.reference for delivery in deliveries})
    event_ids = dict(events.values_list("pk", "uuid"))
    history = defaultdict(list)
    for attempt in Attempt.objects.filter(delivery__in=deliveries).order_by("pk"):
        history[attempt.delivery_id].append(attempt)
    return [
        _delivery(each, event_ids.get(each.reference), contents.get(each.pk), due.get(each.pk), history[each.pk])
        for each in deliveries
    ]


def _delivery(
    delivery: Delivery, event_id: str | None, body: bytes | None, due_at: datetime | None, attempts: Sequence[Attempt]
) -> dict[str, Any]:
    last = attempts[-1] if attempts else None
    finished_at = None if delivery.state == State.PENDING else delivery.finished_at
    return {
        "id": delivery.uuid,
        "event_id": event_id,
        "event": delivery.event_type,
        "status": _STATUS_OF[delivery.state],
        "payload": None if body is None else raw_payloads.as_json(body),
        "attempts": delivery.attempts,
        "last_status": delivery.http_status,
        "error": _code("cancelled" if delivery.state == State.CANCELLED else delivery.cause),
        "error_detail": _detail(delivery),
        "reply": bytes(last.reply).decode(errors="replace") if last and last.reply else None,
        "duration_ms": last.milliseconds if last else None,
        "created_at": iso(delivery.created_at),
        "next_attempt_at": due_at and iso(due_at),
        "finished_at": finished_at and iso(finished_at),
        "history": [_attempt(attempt) for attempt in attempts[-_MAX_ATTEMPTS_SHOWN:]],
    }


def _attempt(attempt: Attempt) -> dict[str, Any]:
    return {
        "at": iso(attempt.started_at),
        "duration_ms": attempt.milliseconds,
        "status": attempt.http_status,
        "error": _code(attempt.cause),
    }


def _code(cause: str) -> str | None:
    return error_code(cause) or None


def _detail(delivery: Delivery) -> str | None:
    """Explains the delivery's cause. The details of our own faults are for operators only."""
    if not delivery.cause:
        return None
    is_for_customer = delivery.cause in ERROR_CODES or delivery.cause == Cause.SWITCHED_OFF
    return (is_for_customer and delivery.detail) or delivery.get_cause_display()
