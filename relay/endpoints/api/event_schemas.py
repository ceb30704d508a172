"""The shapes of the publishing routes, for the OpenAPI document."""

from typing import Any

from pydantic import BaseModel

from relay.endpoints.api.schemas import Problem
from relay.endpoints.formats.event_fields import MAX_KEY_LENGTH, MAX_UID_LENGTH
from relay.endpoints.subscriptions.fields import MAX_CHANNELS

MAX_BATCH_EVENTS = 1000
MAX_BATCH_BYTES = 8 * 1024 * 1024


def _object(properties: dict[str, Any], required: list[str], example: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
        "examples": [example],
    }


_MEMBER = {
    "type": "object",
    "required": ["user_id"],
    "properties": {
        "user_id": {"type": ["string", "integer"]},
        "kind": {"type": "string"},
        "muted": {"type": "boolean"},
    },
}
_EVENT_FIELDS = {
    "account_id": {"type": ["integer", "null"], "minimum": 1, "description": "Give either this or `account`."},
    "account": {"type": ["string", "integer", "null"], "description": "The account's reference: your own id for it."},
    "type": {"type": "string", "description": "A name in the catalogue."},
    "data": {"type": "object", "description": "Numbers keep their value."},
    "occurred_at": {"type": ["string", "null"], "format": "date-time", "description": "By default, now."},
    "channels": {
        "type": ["array", "null"],
        "items": {"type": "string"},
        "maxItems": MAX_CHANNELS,
        "description": "An endpoint that has channels gets only the events that share one with it.",
    },
    "event_id": {
        "type": ["string", "integer", "null"],
        "maxLength": MAX_UID_LENGTH,
        "description": "Your own id for it, by which you can find it. A repeat within its account is 409.",
    },
    "ordering_key": {
        "type": ["string", "integer", "null"],
        "maxLength": MAX_KEY_LENGTH,
        "description": "At each endpoint, events with the same key go one at a time, in order. Letter case counts.",
    },
    "members": {
        "type": ["array", "null"],
        "items": _MEMBER,
        "description": "A chat channel's members, for contracts that notify them. It is never sent on.",
    },
}
_KEY = {"type": "string", "maxLength": MAX_KEY_LENGTH}
_EXAMPLE = {"account_id": 1, "type": "order.paid", "data": {"order_id": 7}}

EVENT = _object(_EVENT_FIELDS, ["type", "data"], _EXAMPLE)
EVENT_IN_BATCH = _object(_EVENT_FIELDS | {"idempotency_key": _KEY}, ["type", "data"], _EXAMPLE)
BATCH = _object(
    {"events": {"type": "array", "items": EVENT_IN_BATCH, "maxItems": MAX_BATCH_EVENTS}},
    ["events"],
    {"events": [_EXAMPLE]},
)


def request(body: dict[str, Any]) -> dict[str, Any]:
    """Describes a request with this JSON body."""
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": body}}}}


class Published(BaseModel):
    id: str


class Refused(BaseModel):
    error: Problem


class PublishedBatch(BaseModel):
    data: list[Published | Refused]
