"""A message at an endpoint, which is our delivery: listing and counting them, and sending them again."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any, Literal

from ninja import Query
from pydantic import BaseModel, Field

from relay.delivery import clock
from relay.delivery.history.index_ranges import EPOCH
from relay.delivery.models import Delivery, Queued
from relay.endpoints.errors import Forbidden, Invalid
from relay.endpoints.models import SOURCE
from relay.endpoints.platform_api import (
    auth,
    endpoints,
    event_types,
    ids,
    messages,
    paging,
    routing,
    searches,
    statuses,
)
from relay.endpoints.platform_api.auth import READ, WRITE, Request
from relay.endpoints.platform_api.endpoint_schemas import EndpointOut
from relay.endpoints.platform_api.messages import MessageOut
from relay.endpoints.platform_api.schemas import In, JsonObject, ListOut, Out, TimeIn, TimeOut
from relay.endpoints.platform_api.statuses import Status
from relay.endpoints.publishing import stored_events
from relay.endpoints.sending import manual, summary
from relay.endpoints.services.replies import Reply
from relay.endpoints.subscriptions import catalogue_entries

router = routing.Routes(tags=["Deliveries"])

_STATS_PERIOD = timedelta(days=28)


class DeliveryFields(Out):
    status: Status = Field(description="0 success, 1 pending, 2 fail, 3 sending, 4 canceled.")
    status_text: str
    next_attempt: TimeOut | None


class EndpointMessageOut(MessageOut, DeliveryFields):
    pass


class MessageEndpointOut(EndpointOut, DeliveryFields):
    pass


class StatsQuery(BaseModel):
    since: TimeIn | None = Field(None, description="By default, 28 days before `until`.")
    until: TimeIn | None = Field(None, description="By default, now.")


class StatsOut(Out):
    success: int
    pending: int
    sending: int
    fail: int
    canceled: int


class RecoverIn(In):
    since: TimeIn
    until: TimeIn | None = None


class RecoverOut(Out):
    id: str
    status: Literal["running", "finished"]
    task: Literal["endpoint.recover"]
    updated_at: TimeOut
    messages: int = Field(description="How many have failed in that time, and will be sent again.")


class ExampleIn(In):
    event_type: str = Field(examples=["order.paid"])
    example_index: int | None = Field(None, ge=0, description="Which of the schema's examples. By default, the first.")
    payload: JsonObject | None = Field(None, description="Sent in place of an example. It needs a platform key.")


class EmptyOut(Out):
    pass


@router.operation("GET", f"{endpoints.ONE}/msg", READ, {200: ListOut[EndpointMessageOut]})
def list_endpoint_messages(
    request: Request, app: str, endpoint: str, query: Query[searches.DeliveryQuery]
) -> ListOut[EndpointMessageOut]:
    """Lists the messages that were queued for the endpoint, newest first."""
    account, with_content = auth.application(request, app), query.with_content
    page = searches.endpoint_messages(account.pk, endpoints.find(account, endpoint).destination, query)
    deliveries = Delivery.objects.only("state", "reference").in_bulk(page.rows)
    event_ids = [deliveries[pk].reference if pk in deliveries else 0 for pk in page.rows]
    page = messages.fit_payloads(page, event_ids, with_content=with_content)
    events = messages.load(event_ids[: len(page.rows)], with_content=with_content)
    fields = _delivery_fields(deliveries.values(), expanded=query.expanded_statuses)
    return page.reply(
        [
            EndpointMessageOut.of(events[event_id], with_content=with_content, **fields[pk])
            for pk, event_id in zip(page.rows, event_ids, strict=False)
            if event_id in events
        ]
    )


@router.operation("GET", f"{messages.ONE}/endpoint", READ, {200: ListOut[MessageEndpointOut]})
def list_message_endpoints(
    request: Request, app: str, msg: str, query: Query[paging.PageQuery]
) -> ListOut[MessageEndpointOut]:
    """Lists the application's endpoints that the message was queued for."""
    account = auth.application(request, app)
    of_message = Delivery.objects.filter(source=SOURCE, reference=messages.find(account, msg).pk)
    deliveries = {endpoints.id_of(each.destination): each for each in of_message.only("state", "destination")}
    page = paging.by_column(account.endpoints.filter(pk__in=deliveries), query)
    fields = _delivery_fields([deliveries[each.pk] for each in page.rows], expanded=True)
    return page.reply([MessageEndpointOut.of(each, **fields[deliveries[each.pk].pk]) for each in page.rows])


@router.operation("GET", f"{endpoints.ONE}/stats", READ, {200: StatsOut})
def count_endpoint_messages(request: Request, app: str, endpoint: str, query: Query[StatsQuery]) -> StatsOut:
    """Counts the endpoint's messages by status."""
    _check_period(query.since, query.until)
    until = query.until or clock.now()
    since = query.since or max(until, EPOCH) - _STATS_PERIOD
    counts = summary.counts(endpoints.in_path(request, app, endpoint), since, until)
    return StatsOut(
        success=counts.delivered,
        pending=counts.waiting,
        sending=counts.in_flight,
        fail=counts.failed,
        canceled=counts.cancelled,
    )


@router.operation("POST", f"{messages.ONE}/endpoint/{{endpoint}}/resend", WRITE, {202: EmptyOut})
def resend_message(request: Request, app: str, msg: str, endpoint: str) -> EmptyOut:
    """Sends it again, with the same id and body. If it is waiting for a retry, that attempt is made now."""
    account = auth.application(request, app)
    manual.resend(endpoints.find(account, endpoint), messages.find(account, msg))
    return EmptyOut()


@router.operation("POST", f"{endpoints.ONE}/recover", WRITE, {202: RecoverOut})
def recover_failed_messages(request: Request, app: str, endpoint: str, body: RecoverIn) -> RecoverOut:
    """Sends again, in the background, every message that failed at the endpoint in that time."""
    stored = endpoints.in_path(request, app, endpoint)
    _check_period(body.since, body.until)
    job = manual.start_recovery(stored, body.since, body.until)
    return RecoverOut(
        id=ids.TASK.write(job.pk),
        status="running" if job.total else "finished",
        task="endpoint.recover",
        updated_at=job.created_at,
        messages=job.total,
    )


@router.operation("POST", f"{endpoints.ONE}/send-example", WRITE, {202: MessageOut}, stores_reply=False)
def send_example(request: Request, app: str, endpoint: str, body: ExampleIn) -> MessageOut:
    """Sends an example from the event type's schema to this endpoint alone, whatever it subscribes to."""

    def send() -> Reply:
        stored = endpoints.in_path(request, app, endpoint)
        sent = manual.send_example(stored, body.event_type, _example_payload(request, body))
        return Reply(202, sent.event_id, stored.account_id)

    # Only the id is stored for a repeat, so that deleting the content leaves no copy of it.
    event = stored_events.by_uuid(routing.run_once(request, send).content, with_content=True)
    return MessageOut.of(event, with_content=True)


def _check_period(since: datetime | None, until: datetime | None) -> None:
    if since and until and until < since:
        raise Invalid("until", "is earlier than since")


def _example_payload(request: Request, body: ExampleIn) -> dict[str, Any] | None:
    """Returns None where the type's default example is to be sent."""
    if body.payload is not None and request.auth.account:
        raise Forbidden("Only a platform key can choose the payload")
    entry = event_types.visible_entry(request, body.event_type)
    examples = catalogue_entries.examples(entry)
    if body.payload is not None or not body.example_index or not examples:
        return body.payload
    if body.example_index >= len(examples):
        raise Invalid("example_index", f"must be less than {len(examples)}, the number of examples")
    return examples[body.example_index]


def _delivery_fields(deliveries: Collection[Delivery], *, expanded: bool) -> dict[int, dict[str, Any]]:
    """Returns the values of `DeliveryFields` for each delivery's id."""
    queue = Queued.objects.only("token", "due_at").in_bulk([delivery.pk for delivery in deliveries])
    fields = {}
    for delivery in deliveries:
        queued = queue.get(delivery.pk)
        status = statuses.of_delivery(delivery.state, in_flight=bool(queued and queued.is_in_flight))
        if status == Status.CANCELED and not expanded:  # older client libraries fail on a status that they do not know
            status = Status.SUCCESS
        next_attempt = queued.due_at if queued and status == Status.PENDING else None
        fields[delivery.pk] = {"status": status, "status_text": status.text, "next_attempt": next_attempt}
    return fields
