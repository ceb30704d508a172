"""An endpoint's deliveries: listing them, and sending them again."""

from collections.abc import Sequence
from typing import Any

from ninja import Query
from pydantic import BaseModel, Field

from relay.endpoints.api import schemas
from relay.endpoints.api.webhooks import ONE
from relay.endpoints.formats import raw_payloads, values
from relay.endpoints.formats.values import iso
from relay.endpoints.rest.routing import Request
from relay.endpoints.rest.schemas import Limit
from relay.endpoints.services import endpoints, recoveries, sends
from relay.endpoints.services.callers import Caller
from relay.endpoints.services.log import attempts, deliveries, queries
from relay.endpoints.services.log.deliveries import Entry
from relay.endpoints.services.log.statuses import PENDING, Status
from relay.endpoints.services.permissions import Operation
from relay.endpoints.subscriptions import catalogue

router = schemas.CustomerRoutes(tags=["Deliveries"])

_STATUSES = {"pending": PENDING, "succeeded": {Status.SUCCEEDED}, "failed": {Status.FAILED, Status.CANCELLED}}


class DeliveryFilter(BaseModel):
    status: str = Field("", description="`pending`, `succeeded` or `failed`.")
    event: str = Field("", description="An event type.")
    before: str = Field("", description="The `next_before` of the previous page.")
    limit: Limit


@router.operation("GET", f"{ONE}/deliveries", Operation.READ_LOG, {200: schemas.Deliveries})
def list_deliveries(request: Request, id: int, query: Query[DeliveryFilter]) -> dict[str, Any]:
    """Lists those of the last 30 days, newest first."""
    endpoint = endpoints.get(request.caller, id)
    wanted = queries.Query(
        statuses=values.chosen(query.status, "status", _STATUSES) or (),
        types=[catalogue.well_formed(query.event, "event")] if query.event.strip() else (),
    )
    page = deliveries.recent(request.caller, endpoint, wanted, query.limit, query.before.strip())
    return {"data": _serialize(request.caller, page.rows)} | ({} if page.done else {"next_before": page.next})


@router.operation("POST", f"{ONE}/test", Operation.SEND_TEST, {202: schemas.Queued})
def send_a_test(request: Request, id: int) -> dict[str, Any]:
    """Sends a signed `webhook.test`, whatever the endpoint subscribes to."""
    return {"delivery": _serialize(request.caller, [sends.test(request.caller, id)])[0]}


@router.operation("POST", f"{ONE}/deliveries/{{delivery_id}}/retry", Operation.RESEND, {202: schemas.Queued})
def retry_a_delivery(request: Request, id: int, delivery_id: str) -> dict[str, Any]:
    """Sends it again, with the same ids and body. One that is waiting has its next attempt now."""
    return {"delivery": _serialize(request.caller, [sends.resend(request.caller, delivery_id, id)])[0]}


@router.operation("POST", f"{ONE}/recover", Operation.RECOVER, {202: schemas.Recovering})
def recover_failed_deliveries(request: Request, id: int, recover: schemas.Recover) -> dict[str, Any]:
    """Sends again, in the background, what has failed since that time, and brings waiting retries forward."""
    since = values.utc_time(recover.since, "since")
    return {"since": iso(since), "deliveries": recoveries.start(request.caller, id, since).total}


@router.operation("POST", f"{ONE}/replay-missing", Operation.RECOVER, {202: schemas.Recovering})
def send_past_events(request: Request, id: int, period: schemas.Period) -> dict[str, Any]:
    """Sends, in the background, the events of that time that the endpoint subscribes to and never got."""
    since = values.utc_time(period.since, "since")
    until = None if period.until is None else values.utc_time(period.until, "until")
    return {"since": iso(since), "deliveries": recoveries.start_missing(request.caller, id, since, until).total}


def _serialize(caller: Caller, entries: Sequence[Entry]) -> list[dict[str, Any]]:
    bodies = deliveries.read_bodies(caller, entries) if caller.may(Operation.READ_BODIES) else {}
    histories = attempts.histories([entry.delivery for entry in entries])
    return [_delivery(entry, bodies.get(entry.delivery.pk), histories[entry.delivery.pk]) for entry in entries]


def _delivery(entry: Entry, body: bytes | None, history: Sequence[attempts.Summary]) -> dict[str, Any]:
    delivery, last = entry.delivery, entry.last_attempt
    finished_at = None if entry.status in PENDING else delivery.finished_at
    return {
        "id": delivery.uuid,
        "event_id": entry.event and entry.event.uuid,
        "event": delivery.event_type,
        "ordering_key": delivery.ordering_key or None,
        "status": next(name for name, statuses in _STATUSES.items() if entry.status in statuses),
        "waits_for": entry.wait and entry.wait.reason,
        "behind": (entry.wait and entry.wait.ahead) or None,
        "payload": None if body is None else raw_payloads.as_json(body),
        "attempts": delivery.attempts,
        "last_status": delivery.http_status,
        "error": entry.error or None,
        "error_detail": entry.error_detail or None,
        "reply": bytes(last.reply).decode(errors="replace") if last and last.reply else None,
        "duration_ms": last and last.milliseconds,
        "created_at": iso(delivery.created_at),
        "next_attempt_at": entry.next_attempt_at and iso(entry.next_attempt_at),
        "finished_at": finished_at and iso(finished_at),
        "history": [attempt._asdict() | {"at": iso(attempt.at)} for attempt in history],
    }
