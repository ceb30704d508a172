"""An endpoint's deliveries: listing them, and sending them again."""

from collections.abc import Sequence
from typing import Any, Literal

from ninja import Query
from pydantic import BaseModel, Field

from relay.endpoints.api import schemas
from relay.endpoints.api.webhooks import ONE
from relay.endpoints.formats import raw_payloads, values
from relay.endpoints.formats.values import iso
from relay.endpoints.rest.routing import Request
from relay.endpoints.rest.schemas import Limit, Out, TimeIn, TimeOut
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


class Attempt(Out):
    at: TimeOut
    duration_ms: int
    status: int | None
    error: str | None


class Delivery(Out):
    id: str = Field(description="As in the delivery's header, on every attempt.")
    event_id: str | None
    event: str = Field(description="The event's type.")
    ordering_key: str | None
    status: Literal["pending", "succeeded", "failed"]
    waits_for: deliveries.WaitsFor | None = Field(description="Why a pending delivery is not being sent.")
    behind: str | None = Field(description="The `id` of the earlier delivery that it waits for.")
    payload: dict[str, Any] | None = Field(description="The body that is sent.")
    attempts: int
    last_status: int | None = Field(description="The HTTP status of the last attempt.")
    error: str | None = Field(examples=["TIMEOUT"])
    error_detail: str | None
    reply: str | None = Field(description="The start of the receiver's reply to the last attempt, if that failed.")
    duration_ms: int | None = Field(description="Of the last attempt.")
    created_at: TimeOut
    next_attempt_at: TimeOut | None
    finished_at: TimeOut | None
    history: list[Attempt] = Field(description="The last 20 attempts, oldest first.")


class Deliveries(Out):
    data: list[Delivery]
    next_before: str = Field("", description="Present if there are more: pass it as `before`.")


class Queued(Out):
    delivery: Delivery


class Recover(schemas.Incoming):
    since: TimeIn


class Period(Recover):
    until: TimeIn | None = None


class Recovering(Out):
    since: TimeOut
    deliveries: int = Field(description="How many will be sent. Of very many, it is those that were counted.")


@router.operation("GET", f"{ONE}/deliveries", Operation.READ_LOG, {200: Deliveries})
def list_deliveries(request: Request, id: int, query: Query[DeliveryFilter]) -> dict[str, Any]:
    """Lists those of the last 30 days, newest first."""
    endpoint = endpoints.get(request.caller, id)
    wanted = queries.Query(
        statuses=values.chosen(query.status, "status", _STATUSES) or (),
        types=[catalogue.well_formed(query.event, "event")] if query.event.strip() else (),
    )
    page = deliveries.recent(request.caller, endpoint, wanted, query.limit, query.before.strip())
    return {"data": _serialize(request.caller, page.rows)} | ({} if page.done else {"next_before": page.next})


@router.operation("POST", f"{ONE}/test", Operation.SEND_TEST, {202: Queued})
def send_a_test(request: Request, id: int) -> dict[str, Any]:
    """Sends a signed `webhook.test`, whatever the endpoint subscribes to."""
    return {"delivery": _serialize(request.caller, [sends.test(request.caller, id)])[0]}


@router.operation("POST", f"{ONE}/deliveries/{{delivery_id}}/retry", Operation.RESEND, {202: Queued})
def retry_a_delivery(request: Request, id: int, delivery_id: str) -> dict[str, Any]:
    """Sends it again, with the same ids and body. One that is waiting has its next attempt now."""
    return {"delivery": _serialize(request.caller, [sends.resend(request.caller, delivery_id, id)])[0]}


@router.operation("POST", f"{ONE}/recover", Operation.RECOVER, {202: Recovering})
def recover_failed_deliveries(request: Request, id: int, recover: Recover) -> Recovering:
    """Sends again, in the background, what has failed since that time, and brings waiting retries forward."""
    return Recovering(since=recover.since, deliveries=recoveries.start(request.caller, id, recover.since).total)


@router.operation("POST", f"{ONE}/replay-missing", Operation.RECOVER, {202: Recovering})
def send_past_events(request: Request, id: int, period: Period) -> Recovering:
    """Sends, in the background, the events of that time that the endpoint subscribes to and never got."""
    job = recoveries.start(request.caller, id, period.since, period.until, past_events=True)
    return Recovering(since=period.since, deliveries=job.total)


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
