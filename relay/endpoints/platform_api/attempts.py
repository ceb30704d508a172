"""Attempts: each request that was made to an endpoint, and how it ended."""

from enum import IntEnum
from typing import Self

from ninja import Query
from pydantic import Field

from relay.endpoints.platform_api import ids, lists, messages
from relay.endpoints.platform_api.messages import MessageOut
from relay.endpoints.platform_api.schemas import ListOut, PlatformRoutes
from relay.endpoints.rest.routing import Request
from relay.endpoints.rest.schemas import Out, TimeOut
from relay.endpoints.services import endpoints, publications
from relay.endpoints.services.log import attempts, events
from relay.endpoints.services.log.attempts import in_http_classes
from relay.endpoints.services.paging import Page
from relay.endpoints.services.permissions import Operation

router = PlatformRoutes(tags=["Attempts"])

_ONE = f"{messages.ONE}/attempt/{{attempt}}"


class Trigger(IntEnum):
    SCHEDULED = 0
    MANUAL = 1


class AttemptOut(Out):
    id: str
    msg_id: str
    endpoint_id: str
    url: str
    timestamp: TimeOut
    status: lists.MessageStatus = Field(description="0 success, 2 fail.")
    status_text: str
    trigger_type: Trigger = Field(description="1 if it belongs to a resend or a recovery, otherwise 0.")
    response_status_code: int = Field(description="0 if there was no reply.")
    response_duration_ms: int
    response: str = Field(description="The start of a failed reply, or why there was none. Empty for a success.")
    msg: MessageOut | None = Field(description="Only with `with_msg=true`, and without its payload.")

    @classmethod
    def of(cls, entry: attempts.Entry, *, with_content: bool = True, with_msg: bool = False) -> Self:
        attempt, status = entry.attempt, lists.of_attempt(entry.attempt.http_status)
        if attempt.http_status is None:
            response = attempt.detail or attempt.get_cause_display()
        else:
            response = bytes(attempt.reply or b"").decode(errors="replace")
        return cls(
            id=ids.ATTEMPT.write(attempt.pk),
            msg_id=entry.event.uuid,
            endpoint_id=ids.ENDPOINT.write(entry.endpoint_id),
            url=attempt.url or "",
            timestamp=attempt.started_at,
            status=status,
            status_text=status.name.lower(),
            trigger_type=Trigger.MANUAL if attempt.manual else Trigger.SCHEDULED,
            response_status_code=attempt.http_status or 0,
            response_duration_ms=attempt.milliseconds,
            response=response if with_content else "",
            msg=MessageOut.of(entry.event, {}) if with_msg else None,
        )


class MessageAttemptQuery(lists.AttemptQuery):
    endpoint_id: str = Field("", max_length=256, description="An endpoint's id or `uid`.")


@router.operation("GET", "/app/{app}/attempt/endpoint/{endpoint}", Operation.READ_LOG, {200: ListOut[AttemptOut]})
def list_endpoint_attempts(
    request: Request, endpoint: ids.EndpointInPath, query: Query[lists.AttemptQuery]
) -> ListOut[AttemptOut]:
    """Lists them newest first."""
    found, http_status = endpoints.get(request.caller, endpoint), in_http_classes(query.http_classes)
    return _reply(attempts.of_endpoint(request.caller, found, query.for_log(), http_status, query.cursor), query)


@router.operation("GET", "/app/{app}/attempt/msg/{path:msg}", Operation.READ_LOG, {200: ListOut[AttemptOut]})
def list_message_attempts(request: Request, msg: str, query: Query[MessageAttemptQuery]) -> ListOut[AttemptOut]:
    """Lists those at the application's endpoints, newest first."""
    caller = request.caller
    event, http_status = events.get(caller, msg), in_http_classes(query.http_classes)
    endpoint = endpoints.get(caller, ids.endpoint_name(query.endpoint_id)) if query.endpoint_id.strip() else None
    return _reply(attempts.of_event(caller, event, endpoint, query.for_log(), http_status, query.cursor), query)


@router.operation("GET", _ONE, Operation.READ_LOG, {200: AttemptOut})
def get_attempt(request: Request, msg: str, attempt: str) -> AttemptOut:
    return AttemptOut.of(attempts.get(request.caller, events.get(request.caller, msg), ids.ATTEMPT.read(attempt)))


@router.operation("DELETE", f"{_ONE}/content", Operation.DELETE_CONTENT, {204: None})
def delete_attempt_content(request: Request, msg: str, attempt: str) -> None:
    """Deletes what is kept of the receiver's reply."""
    publications.delete_reply(request.caller, msg, ids.ATTEMPT.read(attempt))


def _reply(page: Page[attempts.Entry], query: lists.AttemptQuery) -> ListOut[AttemptOut]:
    items = [AttemptOut.of(entry, with_content=query.with_content, with_msg=query.with_msg) for entry in page.rows]
    return lists.reply(page, items)
