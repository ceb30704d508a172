"""Messages, which are our events."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Annotated, Any, Self

from django.db.models.functions import Length
from ninja import Query
from pydantic import Field, WithJsonSchema

from relay.delivery import clock, sql
from relay.endpoints.accounts import registry
from relay.endpoints.errors import Forbidden, Invalid, UnknownAccount
from relay.endpoints.formats import exact_json, raw_payloads
from relay.endpoints.formats.exact_json import Verbatim
from relay.endpoints.models import Account, PublishedEvent, Scope
from relay.endpoints.platform_api import applications, auth, routing, searches
from relay.endpoints.platform_api.applications import ApplicationIn
from relay.endpoints.platform_api.auth import PUBLISH, READ, WRITE, Request
from relay.endpoints.platform_api.paging import Page
from relay.endpoints.platform_api.schemas import In, JsonObject, ListOut, Out, StringMap, Strings, TimeOut, Unsupported
from relay.endpoints.publishing import content, drafts, group_commit, publisher, repeats, stored_events
from relay.endpoints.services import replies

router = routing.Routes(tags=["Messages"])

ONE = "/app/{app}/msg/{msg}"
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
    def of(cls, event: PublishedEvent, *, with_content: bool, **more: Any) -> Self:
        return cls(
            id=event.uuid,
            event_id=event.uid,
            event_type=event.type,
            payload=_payload(event) if with_content else {},
            channels=stored_events.channels(event) or None,
            tags=stored_events.tags(event) or None,
            ordering_key=event.ordering_key,
            timestamp=event.created_at,
            **more,
        )


@router.operation("GET", "/app/{app}/msg", READ, {200: ListOut[MessageOut]})
def list_messages(request: Request, app: str, query: Query[searches.MessageQuery]) -> ListOut[MessageOut]:
    """Lists them newest first."""
    page = searches.messages(auth.application(request, app).pk, query)
    page = fit_payloads(page, page.rows, with_content=query.with_content)
    events = load(page.rows, with_content=query.with_content)
    return page.reply([MessageOut.of(events[pk], with_content=query.with_content) for pk in page.rows if pk in events])


@router.operation("POST", "/app/{app}/msg", PUBLISH, {202: MessageOut}, stores_reply=False)
def create_message(request: Request, app: str, body: MessageIn, with_content: bool = True) -> MessageOut:
    """Stores the message, and queues it for each of the application's endpoints that subscribes to it."""
    # The event holds the idempotency key. A stored reply would cost a second row, and keep a copy of the payload.
    event = stored_events.by_uuid(_publish(request, app, body), with_content=with_content)
    if event.created_at < clock.now() - replies.LIFETIME:
        repeats.release_key(event)
        event = stored_events.by_uuid(_publish(request, app, body), with_content=with_content)
    return MessageOut.of(event, with_content=with_content)


@router.operation("GET", ONE, READ, {200: MessageOut})
def get_message(request: Request, app: str, msg: str, with_content: bool = True) -> MessageOut:
    return MessageOut.of(in_path(request, app, msg), with_content=with_content)


@router.operation("DELETE", f"{ONE}/content", WRITE, {204: None})
def delete_message_content(request: Request, app: str, msg: str) -> None:
    """Deletes the payload and the receivers' replies. Deliveries that still wait are cancelled."""
    content.delete(in_path(request, app, msg))


def find(account: Account, given: str) -> PublishedEvent:
    """Finds one of the account's messages by its id or `eventId`."""
    return stored_events.find(account.pk, given)


def in_path(request: Request, app: str, msg: str) -> PublishedEvent:
    """Finds the message that a request's path names."""
    return find(auth.application(request, app), msg)


def load(event_ids: Collection[int], *, with_content: bool) -> dict[int, PublishedEvent]:
    """Returns the events by their keys."""
    events = PublishedEvent.objects.all() if with_content else PublishedEvent.objects.defer("data")
    return events.in_bulk(event_ids)


def fit_payloads(page: Page[int], event_ids: Sequence[int], *, with_content: bool) -> Page[int]:
    """Ends the page early if the payloads of its rows, whose events are given, are large."""
    if not with_content:
        return page
    sizes = dict(PublishedEvent.objects.filter(pk__in=event_ids).values_list("pk", Length("data")))
    return page.cut_to_fit([sizes.get(pk) or 0 for pk in event_ids])


def _payload(event: PublishedEvent) -> Any:
    if event.data is None or not stored_events.has_content(event):
        return _EXPIRED
    return raw_payloads.as_json(bytes(event.data)) if event.content_type else Verbatim(bytes(event.data).decode())


def _publish(request: Request, app: str, body: MessageIn) -> str:
    """Returns the id of the new event, or of the one that this request repeats."""
    draft = _draft(request, app, body)
    try:
        return group_commit.publish(draft, len(request.body))
    except UnknownAccount:
        return _create_application_and_publish(request, app, body.application, draft)


@sql.transaction
def _create_application_and_publish(request: Request, app: str, new: ApplicationIn | None, draft: drafts.Draft) -> str:
    """Stores both or neither."""
    return publisher.publish(draft._replace(account=_find_or_create_application(request, app, new).pk))


def _find_or_create_application(request: Request, app: str, new: ApplicationIn | None) -> Account:
    try:
        return auth.application(request, app)
    except Account.DoesNotExist:
        if new is None:
            raise
    if Scope.MANAGE not in request.auth.scopes:
        raise Forbidden(f"The application does not exist, and creating it needs the scope {Scope.MANAGE}")
    try:
        return applications.create_at_path(app, new)[0]
    except Invalid as invalid:
        raise Invalid(f"application.{invalid.field}", invalid.problem) from None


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
    return draft._replace(key_digest=routing.key_digest(request), compares_content=False)
