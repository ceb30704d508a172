"""The catalogue of event types."""

from typing import Any, Self

from ninja import Query
from pydantic import Field

from relay.endpoints.errors import Invalid
from relay.endpoints.models import EventType
from relay.endpoints.platform_api import lists
from relay.endpoints.platform_api.schemas import (
    In,
    JsonObject,
    ListOut,
    PlatformRoutes,
    Strings,
    use_current_name,
    without_nulls,
)
from relay.endpoints.rest.routing import Request, Result
from relay.endpoints.rest.schemas import OrNull, Out, TimeOut
from relay.endpoints.services import event_types
from relay.endpoints.services.permissions import Operation
from relay.endpoints.subscriptions import catalogue_entries

router = PlatformRoutes(tags=["Event types"])

_ONE = "/event-type/{path:name}"  # a name may hold slashes


class EventTypePatch(In):
    description: str | None = None
    archived: bool | None = None
    deprecated: bool | None = None
    schemas: JsonObject | None = Field(
        None,
        description="A JSON schema for each version. Payloads are not checked against it.",
        examples=[{"1": {"type": "object", "examples": [{"order_id": 7}]}}],
    )
    group_name: str | None = None
    feature_flags: Strings | None = Field(None, description="If it has any, a customer needs one of them to see it.")
    feature_flag: str | None = Field(None, json_schema_extra={"deprecated": True})

    def entry_fields(self) -> dict[str, Any]:
        fields = self.given()
        fields.pop("name", None)
        if self.feature_flag is not None:
            fields["feature_flag"] = [self.feature_flag]
        use_current_name(fields, "feature_flag", "feature_flags")
        return fields


class EventTypePut(EventTypePatch):
    name: str | None = Field(None, description="If it is given, it must be the one in the path.")


class EventTypeIn(EventTypePatch):
    name: str = Field(examples=["order.paid"])


class EventTypeOut(Out):
    name: str
    description: str
    archived: bool
    deprecated: bool
    schemas: JsonObject | None
    group_name: OrNull[str]
    feature_flags: list[str] | None
    feature_flag: str | None
    created_at: TimeOut
    updated_at: TimeOut

    @classmethod
    def of(cls, entry: EventType, *, with_schemas: bool = True) -> Self:
        return cls.read(
            entry,
            schemas=catalogue_entries.schemas(entry) if with_schemas else None,
            feature_flag=entry.feature_flags[0] if entry.feature_flags else None,
            updated_at=entry.updated_at or entry.created_at,
        )


class EventTypeQuery(lists.PageQuery):
    order: lists.Order = "ascending"
    include_archived: bool = False
    with_content: bool = Field(False, description="Whether to include `schemas`.")


@router.operation("GET", "/event-type", Operation.READ_EVENT_TYPES, {200: ListOut[EventTypeOut]})
def list_event_types(request: Request, query: Query[EventTypeQuery]) -> ListOut[EventTypeOut]:
    """Lists them by name."""
    page = event_types.page(
        request.caller,
        query.cursor,
        ascending=query.order == "ascending",
        archived=query.include_archived,
        with_schemas=query.with_content,
    )
    return lists.reply(page, [EventTypeOut.of(entry, with_schemas=query.with_content) for entry in page.rows])


@router.operation("POST", "/event-type", Operation.ADD_EVENT_TYPE, {201: EventTypeOut})
def create_event_type(request: Request, body: EventTypeIn) -> EventTypeOut:
    """Adds a type, or restores an archived one with only these fields. Any other of that name is 409."""
    entry, _is_new = event_types.put(request.caller, body.name, body.entry_fields())
    return EventTypeOut.of(entry)


@router.operation("GET", _ONE, Operation.READ_EVENT_TYPES, {200: EventTypeOut})
def get_event_type(request: Request, name: str) -> EventTypeOut:
    return EventTypeOut.of(event_types.get(request.caller, name))


@router.operation("PUT", _ONE, Operation.CHANGE_EVENT_TYPE, {200: EventTypeOut, 201: EventTypeOut})
def put_event_type(request: Request, name: str, body: EventTypePut) -> Result:
    """Creates the type, or replaces all of its fields."""
    if body.name is not None and body.name.lower() != name.lower():
        raise Invalid("name", "differs from the one in the path, and a type cannot be renamed")
    entry, created = event_types.put(request.caller, name, body.entry_fields(), replace=True)
    return Result(EventTypeOut.of(entry), 201 if created else 200)


@router.operation("PATCH", _ONE, Operation.CHANGE_EVENT_TYPE, {200: EventTypeOut})
def patch_event_type(request: Request, name: str, body: EventTypePatch) -> EventTypeOut:
    """Changes the given fields. Null clears one that can be empty."""
    fields = without_nulls(body.entry_fields(), "archived", "deprecated")
    return EventTypeOut.of(event_types.change(request.caller, name, fields))


@router.operation("DELETE", _ONE, Operation.DELETE_EVENT_TYPE, {204: None})
def delete_event_type(request: Request, name: str, expunge: bool = False) -> None:
    """Archives the type. With `expunge` it is removed. Either way, endpoints keep it among their types."""
    if expunge:
        event_types.delete(request.caller, name)
    else:
        event_types.change(request.caller, name, {"archived": True})
