"""A message at an endpoint, which is our delivery: listing and counting them, and sending them again."""

from collections import Counter
from typing import Any, Literal, Self

from ninja import Query
from pydantic import BaseModel, Field

from relay.endpoints.platform_api import ids, lists, messages
from relay.endpoints.platform_api.endpoint_schemas import EndpointOut
from relay.endpoints.platform_api.endpoints import ONE
from relay.endpoints.platform_api.lists import MessageStatus
from relay.endpoints.platform_api.messages import MessageOut
from relay.endpoints.platform_api.schemas import In, JsonObject, ListOut, PlatformRoutes
from relay.endpoints.rest.routing import Request
from relay.endpoints.rest.schemas import Out, TimeIn, TimeOut
from relay.endpoints.services import endpoints, health, recoveries, sends
from relay.endpoints.services.log import deliveries, events
from relay.endpoints.services.permissions import Operation
from relay.endpoints.services.replies import Reply

router = PlatformRoutes(tags=["Deliveries"])


class DeliveryFields(Out):
    status: MessageStatus = Field(description="0 success, 1 pending, 2 fail, 3 sending or to be retried, 4 canceled.")
    status_text: str
    next_attempt: TimeOut | None


class EndpointMessageOut(MessageOut, DeliveryFields):
    pass


class MessageEndpointOut(EndpointOut, DeliveryFields):
    pass


class DestinationQuery(lists.PageQuery):
    expanded_statuses: bool = False


class StatsQuery(BaseModel):
    since: TimeIn | None = Field(None, description="By default, 28 days before `until`.")
    until: TimeIn | None = Field(None, description="By default, now.")


class StatsOut(Out):
    success: int
    pending: int
    sending: int
    fail: int
    canceled: int
    partial: bool = Field(description="True if a customer's count stopped at its limit. Ask for a shorter period.")


class RecoverIn(In):
    since: TimeIn
    until: TimeIn | None = None


class RecoverOut(Out):
    id: str
    status: Literal["running", "finished"]
    task: Literal["endpoint.recover", "endpoint.replay"]
    updated_at: TimeOut
    messages: int = Field(description="How many will be sent. Of very many, it is those that were counted.")

    @classmethod
    def of(cls, job: Any) -> Self:
        return cls(
            id=ids.TASK.write(job.pk),
            status="finished" if job.finished_at else "running",
            task="endpoint.replay" if job.sends_missing else "endpoint.recover",
            updated_at=job.created_at,
            messages=job.total,
        )


class ExampleIn(In):
    event_type: str = Field(description="A type that has an example, or `svix.ping`.", examples=["svix.ping"])
    example_index: int | None = Field(None, ge=0, description="Which of the schema's examples. By default, the first.")
    payload: JsonObject | None = Field(None, description="Sent in place of an example. It needs a platform key.")


class EmptyOut(Out):
    pass


@router.operation("GET", f"{ONE}/msg", Operation.READ_LOG, {200: ListOut[EndpointMessageOut]})
def list_endpoint_messages(
    request: Request, endpoint: ids.EndpointInPath, query: Query[lists.DeliveryQuery]
) -> ListOut[EndpointMessageOut]:
    """Lists the messages that were queued for the endpoint, newest first."""
    caller, wanted = request.caller, query.for_log(query.statuses)
    found = endpoints.get(caller, endpoint)
    page = deliveries.by_event(caller, found, wanted, query.cursor, with_content=query.with_content)
    payloads = messages.payloads(caller, [entry.delivery.reference for entry in page.rows], query.with_content)
    items = [
        EndpointMessageOut.of(entry.event, payloads.get(entry.event.pk), **_fields(entry, query.is_expanded))
        for entry in page.rows
        if entry.event
    ]
    return lists.reply(page, items)


@router.operation("GET", f"{messages.ONE}/endpoint", Operation.READ_LOG, {200: ListOut[MessageEndpointOut]})
def list_message_endpoints(request: Request, msg: str, query: Query[DestinationQuery]) -> ListOut[MessageEndpointOut]:
    """Lists the application's endpoints that the message was queued for."""
    page = deliveries.of_event(request.caller, events.get(request.caller, msg), query.cursor)
    items = [MessageEndpointOut.of(entry.endpoint, **_fields(entry, query.expanded_statuses)) for entry in page.rows]
    return lists.reply(page, items)


@router.operation("GET", f"{ONE}/stats", Operation.READ_LOG, {200: StatsOut})
def count_endpoint_messages(request: Request, endpoint: ids.EndpointInPath, query: Query[StatsQuery]) -> StatsOut:
    """Counts the endpoint's messages by status."""
    counts = health.count_statuses(request.caller, endpoint, query.since, query.until)
    totals = Counter[str]()
    for status, count in counts.by_status.items():
        totals[MessageStatus.of(status).name.lower()] += count
    return StatsOut(**totals, partial=counts.is_partial)


@router.operation("POST", f"{messages.ONE}/endpoint/{{endpoint}}/resend", Operation.RESEND, {202: EmptyOut})
def resend_message(request: Request, msg: str, endpoint: ids.EndpointInPath) -> EmptyOut:
    """Sends it again, with the same id and body. If it is waiting for a retry, that attempt is made now."""
    sends.resend_event(request.caller, endpoint, msg)
    return EmptyOut()


@router.operation("POST", f"{ONE}/recover", Operation.RECOVER, {202: RecoverOut})
def recover_failed_messages(request: Request, endpoint: ids.EndpointInPath, body: RecoverIn) -> RecoverOut:
    """Sends again, in the background, every message that had a failed attempt in that time and has not arrived."""
    return RecoverOut.of(recoveries.start(request.caller, endpoint, body.since, body.until))


@router.operation("POST", f"{ONE}/replay-missing", Operation.RECOVER, {202: RecoverOut})
def replay_missing_messages(request: Request, endpoint: ids.EndpointInPath, body: RecoverIn) -> RecoverOut:
    """Sends, in the background, the messages of that time that the endpoint subscribes to and never got."""
    return RecoverOut.of(recoveries.start(request.caller, endpoint, body.since, body.until, past_events=True))


@router.operation("POST", f"{ONE}/send-example", Operation.SEND_TEST, {200: MessageOut}, stores_reply=False)
def send_example(request: Request, endpoint: ids.EndpointInPath, body: ExampleIn) -> MessageOut:
    """Sends an example from the event type's schema to this endpoint alone, whatever it subscribes to."""
    caller = request.caller

    def send() -> Reply:
        sent = sends.example(caller, endpoint, body.event_type, index=body.example_index or 0, payload=body.payload)
        assert sent.event
        return Reply(200, sent.event.uuid, caller.own_account.pk)

    # Only the id is stored for a repeat, so that deleting the content leaves no copy of it.
    event = events.get(caller, router.run_once(request, send).content, Operation.SEND_TEST)
    return MessageOut.of(event, events.payload(caller, event))


def _fields(entry: deliveries.Entry, expanded: bool) -> dict[str, Any]:
    """Returns the values of `DeliveryFields`."""
    status = MessageStatus.of(entry.status, expanded=expanded)
    return {"status": status, "status_text": status.name.lower(), "next_attempt": entry.next_attempt_at}
