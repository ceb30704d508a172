"""The shapes of the publishing routes. `publishing.drafts` checks the values, so these only describe them."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, WithJsonSchema

from relay.endpoints.api.schemas import Incoming, Problem
from relay.endpoints.formats.event_fields import MAX_KEY_LENGTH, MAX_UID_LENGTH
from relay.endpoints.rest.schemas import optional
from relay.endpoints.subscriptions.fields import MAX_CHANNELS

MAX_BATCH_EVENTS = 1000
MAX_BATCH_BYTES = 8 * 1024 * 1024

_EXAMPLE: Any = {"account": "acme", "type": "order.paid", "data": {"order_id": 7}}
_MEMBER = {
    "type": "object",
    "required": ["user_id"],
    "properties": {
        "user_id": {"type": ["string", "integer"]},
        "kind": {"type": "string"},
        "muted": {"type": "boolean"},
    },
}


class Event(Incoming):
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    account_id: SkipValidation[int | None] = optional("Give either this or `account`.", minimum=1)
    account: SkipValidation[str | int | None] = optional("The account's reference: your own id for it.")
    type: SkipValidation[str] = Field(description="A name in the catalogue.")
    data: SkipValidation[dict[str, Any]] = Field(description="Numbers keep their value.")
    occurred_at: SkipValidation[str | None] = optional("By default, now.", "2026-10-13T09:05:00Z")
    channels: SkipValidation[list[str] | None] = optional(
        "An endpoint that has channels gets only the events that share one with it.", maxItems=MAX_CHANNELS
    )
    event_id: SkipValidation[str | int | None] = optional(
        "Your own id for it, by which you can find it. A repeat within its account is 409.", maxLength=MAX_UID_LENGTH
    )
    ordering_key: SkipValidation[str | int | None] = optional(
        "At each endpoint, events with the same key go one at a time, in order. Letter case counts.",
        maxLength=MAX_KEY_LENGTH,
    )
    members: Annotated[Any, WithJsonSchema({"type": ["array", "null"], "items": _MEMBER})] = optional(
        "A chat channel's members, for contracts that notify them. It is never sent on."
    )


class EventInBatch(Event):
    idempotency_key: SkipValidation[str | None] = optional("As `Idempotency-Key`.", maxLength=MAX_KEY_LENGTH)


class Batch(Incoming):
    events: Annotated[Any, WithJsonSchema({"type": "array", "items": EventInBatch.model_json_schema()})] = Field(
        examples=[[_EXAMPLE]], json_schema_extra={"maxItems": MAX_BATCH_EVENTS}
    )


class Published(BaseModel):
    id: str


class Refused(BaseModel):
    error: Problem


class PublishedBatch(BaseModel):
    data: list[Published | Refused]
