"""The catalogue of event types."""

from typing import Any, Self

from django.db.models import QuerySet
from django.db.models.functions import Length
from ninja import Query
from pydantic import Field

from relay.delivery.history.index_ranges import EPOCH
from relay.endpoints.errors import Invalid
from relay.endpoints.models import EventType
from relay.endpoints.platform_api import paging
from relay.endpoints.platform_api.auth import MANAGE, READ, Request
from relay.endpoints.platform_api.routing import Result, Routes
from relay.endpoints.platform_api.schemas import (
    In,
    JsonObject,
    ListOut,
    Out,
    Strings,
    TimeOut,
    use_current_name,
    without_nulls,
)
from relay.endpoints.subscriptions import catalogue, catalogue_entries

router = Routes(tags=["Event types"])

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
    group_name: str | None
    feature_flags: list[str] | None
    feature_flag: str | None
    created_at: TimeOut
    updated_at: TimeOut

    @classmethod
    def of(cls, entry: EventType, *, with_schemas: bool = True) -> Self:
        created_at = entry.created_at or EPOCH  # only a process of an older release leaves it empty
        return cls(
            name=entry.name,
            description=entry.description,
            archived=entry.archived,
            deprecated=entry.deprecated,
            schemas=catalogue_entries.schemas(entry) if with_schemas else None,
            group_name=entry.group_name or None,
            feature_flags=entry.feature_flags,
            feature_flag=entry.feature_flags[0] if entry.feature_flags else None,
            created_at=created_at,
            updated_at=entry.updated_at or created_at,
        )


class EventTypeQuery(paging.PageQuery):
    order: paging.Order = "ascending"
    include_archived: bool = False
    with_content: bool = Field(False, description="Whether to include `schemas`.")


@router.operation("GET", "/event-type", READ, {200: ListOut[EventTypeOut]})
def list_event_types(request: Request, query: Query[EventTypeQuery]) -> ListOut[EventTypeOut]:
    """Lists them by name."""
    entries = _visible(request).defer("schemas")
    if not query.include_archived:
        entries = entries.filter(archived=False)
    page = paging.by_column(entries, query, query.order, "name", catalogue.well_formed)
    if not query.with_content:
        return page.reply([EventTypeOut.of(entry, with_schemas=False) for entry in page.rows])
    on_page = EventType.objects.filter(pk__in=[entry.pk for entry in page.rows])
    sizes = dict(on_page.values_list("pk", Length("schemas")))
    page = page.cut_to_fit([sizes.get(entry.pk) or 0 for entry in page.rows])
    stored = dict(on_page.filter(pk__in=[entry.pk for entry in page.rows]).values_list("pk", "schemas"))
    for entry in page.rows:
        entry.schemas = stored.get(entry.pk)
    return page.reply([EventTypeOut.of(entry) for entry in page.rows])


@router.operation("POST", "/event-type", MANAGE, {201: EventTypeOut})
def create_event_type(request: Request, body: EventTypeIn) -> EventTypeOut:
    """Adds a type, or restores an archived one with only these fields. Any other of that name is 409."""
    return EventTypeOut.of(catalogue_entries.create(body.name, body.entry_fields()))


@router.operation("GET", _ONE, READ, {200: EventTypeOut})
def get_event_type(request: Request, name: str) -> EventTypeOut:
    return EventTypeOut.of(visible_entry(request, name))


@router.operation("PUT", _ONE, MANAGE, {200: EventTypeOut, 201: EventTypeOut})
def put_event_type(request: Request, name: str, body: EventTypePut) -> Result:
    """Creates the type, or replaces all of its fields."""
    if body.name is not None and body.name.lower() != name.lower():
        raise Invalid("name", "differs from the one in the path, and a type cannot be renamed")
    entry, created = catalogue_entries.put(name, body.entry_fields())
    return Result(EventTypeOut.of(entry), status=201 if created else 200)


@router.operation("PATCH", _ONE, MANAGE, {200: EventTypeOut})
def patch_event_type(request: Request, name: str, body: EventTypePatch) -> EventTypeOut:
    """Changes the given fields. Null clears one that can be empty."""
    entry = catalogue_entries.find(name)
    catalogue_entries.change(entry, without_nulls(body.entry_fields(), "archived", "deprecated"))
    return EventTypeOut.of(entry)


@router.operation("DELETE", _ONE, MANAGE, {204: None})
def delete_event_type(request: Request, name: str, expunge: bool = False) -> None:
    """Archives the type. With `expunge` it is removed. Either way, endpoints keep it among their types."""
    entry = catalogue_entries.find(name)
    if expunge:
        entry.delete()
    else:
        catalogue_entries.change(entry, {"archived": True})


def visible_entry(request: Request, name: str) -> EventType:
    """Finds a type, unless its feature flags hide it from the caller."""
    return _visible(request).get(pk=catalogue_entries.find(name).pk)


def _visible(request: Request) -> QuerySet[EventType]:
    caller = request.auth
    return catalogue_entries.visible_to(caller.feature_flags) if caller.account else EventType.objects.all()
