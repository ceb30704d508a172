"""Messages, which are our events."""

from collections.abc import Collection
from datetime import timedelta
from typing import Annotated, Any, Self

from ninja import Query
from pydantic import Field, WithJsonSchema

from relay.endpoints.accounts import registry
from relay.endpoints.errors import Invalid
from relay.endpoints.formats import exact_json, raw_payloads
from relay.endpoints.models import Account, PublishedEvent
from relay.endpoints.platform_api import applications, lists
from relay.endpoints.platform_api.applications import ApplicationIn
from relay.endpoints.platform_api.schemas import (
    In,
    JsonObject,
    ListOut,
    PlatformRoutes,
    StringMap,
    Strings,
    Unsupported,
)
from relay.endpoints.publishing import drafts
from relay.endpoints.publishing.stored import stored_events
from relay.endpoints.rest import routing
from relay.endpoints.rest.routing import Request
from relay.endpoints.rest.schemas import Out, TimeOut
from relay.endpoints.services import publications, replies
from relay.endpoints.services.callers import Caller
from relay.endpoints.services.log import events
from relay.endpoints.services.permissions import Operation

router = PlatformRoutes(tags=["Messages"])

ONE = "/app/{app}/msg/{path:msg}"  # an eventId may hold slashes
_EXPIRED = {"expired": True}
_KEY_SCHEMA = WithJsonSchema({"type": ["string", "integer", "null"]})


class RawParams(In):
    raw_payload: str | None = Field(None, description="Takes the place of `payload`, and is sent byte for byte.")
    headers: StringMap | None = Field(None, description="Only `content-type`.")

    def data(self, payload: dict[str, Any]) -> dict[str, Any]:
        """Returns the event's data, which keeps its bytes and content type if either is given."""
        headers = {name.strip().lower(): value for name, value in (self.headers or {}).items()}
        content_type = headers.pop("content-type", None)
        if headers:
            raise Invalid("transformations_params.headers", "can hold only content-type")
        if self.raw_payload is None and content_type is None:
            return payload
        text = exact_json.dumps(payload).decode() if self.raw_payload is None else self.raw_payload
        return raw_payloads.read(text, content_type, "transformations_params")


class MessageIn(In):
    event_type: str = Field(description="It need not be in the catalogue.", examples=["order.paid"])
    payload: JsonObject = Field(description="Numbers keep every digit.", examples=[{"order_id": 7}])
    event_id: str | None = Field(None, description="Your own id for it. A repeat within its application is 409.")
    channels: Strings | None = Field(None, description="An endpoint with channels gets it only if they share one.")
    tags: Strings | None = Field(None, description="Lists can be filtered by them.")
    ordering_key: Annotated[Any, _KEY_SCHEMA] = Field(
        None, description="Messages with the same key go one at a time, in order."
    )
    application: ApplicationIn | None = Field(None, description="Created if the one in the path does not exist.")
    payload_retention_period: int | None = Field(None, ge=1, le=36_500, description="Days to keep the content.")
    payload_retention_hours: int | None = Field(None, ge=1, le=876_000, description="The same, in hours.")
    transformations_params: RawParams | None = None
    deliver_at: Unsupported = None

    def keep_for(self) -> timedelta | None:
        days, hours = self.payload_retention_period, self.payload_retention_hours
        # Some client libraries always send the protocol's default of 90 days.
        if hours and days not in (None, 90):
            raise Invalid("payload_retention_hours", "cannot be given together with payloadRetentionPeriod")
        if hours:
            return timedelta(hours=hours)
        return timedelta(days=days) if days else None


class MessageOut(Out):
    id: str
    event_id: str | None
    event_type: str
    payload: Annotated[Any, WithJsonSchema({"type": "object"})] = Field(
        description='Empty with `with_content=false`, and `{"expired": true}` once it is no longer kept.'
    )
    channels: list[str] | None
    tags: list[str] | None
    ordering_key: str | None
    timestamp: TimeOut

    @classmethod
    def of(cls, event: PublishedEvent, payload: Any, **more: Any) -> Self:
        """`payload` is None if it is no longer kept."""
        return cls(
            id=event.uuid,
            event_id=event.uid,
            event_type=event.type,
            payload=_EXPIRED if payload is None else payload,
            channels=stored_events.channels(event) or None,
            tags=stored_events.tags(event) or None,
            ordering_key=event.ordering_key,
            timestamp=event.created_at,
            **more,
        )


@router.operation("GET", "/app/{app}/msg", Operation.READ_LOG, {200: ListOut[MessageOut]})
def list_messages(request: Request, query: Query[lists.MessageQuery]) -> ListOut[MessageOut]:
    """Lists them newest first."""
    page = events.page(request.caller, query.for_log(), query.cursor, with_content=query.with_content)
    contents = payloads(request.caller, [event.pk for event in page.rows], query.with_content)
    return lists.reply(page, [MessageOut.of(event, contents.get(event.pk)) for event in page.rows])


# The event holds the idempotency key. A stored reply would cost a second row, and keep a copy of the payload.
@router.operation("POST", "/app/{app}/msg", Operation.PUBLISH, {202: MessageOut}, stores_reply=False, finds_app=False)
def create_message(request: Request, app: str, body: MessageIn, with_content: bool = True) -> MessageOut:
    """Stores the message, and queues it for each of the application's endpoints that subscribes to it."""

    def create_application() -> Account:
        try:
            applications.enter_or_create(request, app, body.application)
        except Invalid as invalid:
            raise Invalid(f"application.{invalid.field}", invalid.problem) from None
        return request.caller.own_account

    caller, draft = request.caller, _draft(request, app, body)
    event = publications.publish_message(
        caller, draft, len(request.body), create_application, with_content=with_content
    )
    return MessageOut.of(event, events.payload(caller, event) if with_content else {})


@router.operation("GET", ONE, Operation.READ_LOG, {200: MessageOut})
def get_message(request: Request, msg: str, with_content: bool = True) -> MessageOut:
    event = events.get(request.caller, msg)
    return MessageOut.of(event, events.payload(request.caller, event) if with_content else {})


@router.operation("DELETE", f"{ONE}/content", Operation.DELETE_CONTENT, {204: None})
def delete_message_content(request: Request, msg: str) -> None:
    """Deletes the payload and the receivers' replies. Deliveries that still wait are cancelled."""
    publications.delete_content(request.caller, msg)


def payloads(caller: Caller, keys: Collection[int], with_content: bool) -> dict[int, Any]:
    return events.payloads(caller, keys) if with_content else {key: {} for key in keys}


def _draft(request: Request, app: str, body: MessageIn) -> drafts.Draft:
    account_id = registry.id_in_application_id(app)
    draft = drafts.read(
        account_id,
        body.event_type,
        body.transformations_params.data(body.payload) if body.transformations_params else body.payload,
        reference=None if account_id else app,
        reference_field="reference",
        uid=body.event_id,
        channels=body.channels,
        tags=body.tags,
        ordering_key=body.ordering_key,
        keep_for=body.keep_for(),
        any_type=True,
    )
    key_digest = replies.scoped_digest(routing.key_scope(request), routing.idempotency_key(request))
    return draft._replace(key_digest=key_digest, compares_content=False)
