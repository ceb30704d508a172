"""The shapes of requests and replies, from which the OpenAPI document is made."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema

from relay.endpoints.rest.routing import Routes
from relay.endpoints.rest.schemas import add_example
from relay.endpoints.services.log.deliveries import WaitsFor


def described(**schema: Any) -> WithJsonSchema:
    """Describes a field that pydantic leaves alone, because code that every way in shares will check it."""
    return WithJsonSchema(schema)


Time = Annotated[str, described(type="string", format="date-time", examples=["2026-10-13T09:05:00Z"])]


class Incoming(BaseModel):
    """A request's body. A misspelt field is refused, since ignoring it would hide the mistake."""

    model_config = ConfigDict(extra="forbid", json_schema_extra=add_example)


class EventType(BaseModel):
    name: str
    description: str


class EventTypes(BaseModel):
    data: list[EventType]


class Attempt(BaseModel):
    at: Time
    duration_ms: int
    status: int | None
    error: str | None


class Delivery(BaseModel):
    id: str = Field(description="As in the delivery's header, on every attempt.")
    event_id: str | None
    event: str = Field(description="The event's type.")
    ordering_key: str | None
    status: Literal["pending", "succeeded", "failed"]
    waits_for: WaitsFor | None = Field(description="Why a pending delivery is not being sent.")
    behind: str | None = Field(description="The `id` of the earlier delivery that it waits for.")
    payload: Annotated[Any, described(type=["object", "null"], description="The body that is sent.")]
    attempts: int
    last_status: int | None = Field(description="The HTTP status of the last attempt.")
    error: str | None = Field(examples=["TIMEOUT"])
    error_detail: str | None
    reply: str | None = Field(description="The start of the receiver's reply to the last attempt, if that failed.")
    duration_ms: int | None = Field(description="Of the last attempt.")
    created_at: Time
    next_attempt_at: Time | None
    finished_at: Time | None
    history: list[Attempt] = Field(description="The last 20 attempts, oldest first.")


class Deliveries(BaseModel):
    data: list[Delivery]
    next_before: str = Field("", description="Present if there are more: pass it as `before`.")


class Queued(BaseModel):
    delivery: Delivery


class Recover(Incoming):
    since: Time


class Period(Recover):
    until: Time | None = None


class Recovering(BaseModel):
    since: Time
    deliveries: int = Field(description="How many will be sent. Of very many, it is those that were counted.")


class Message(BaseModel):
    """Its `id`, and the fields of its latest report."""

    model_config = ConfigDict(
        extra="allow",
        json_schema_extra={
            "examples": [
                {
                    "id": 12,
                    "message_id": "m-1",
                    "client_req_id": "order-7",
                    "from": "shop",
                    "to": "84901234567",
                    "status": "SUCCESS",
                    "delivered_at": "2026-08-19T02:35:02.104Z",
                    "tracking_id": "c-99",
                }
            ]
        },
    )
    id: int


class Messages(BaseModel):
    data: list[Message]
    next_before: int = Field(0, description="Present if there are more: pass it as `before`.")


class Problem(BaseModel):
    code: str = Field(examples=["invalid_request"])
    message: str = Field(description="For bad input, it starts with the field's name.")


class Error(BaseModel):
    error: Problem


class CustomerRoutes(Routes):
    errors = dict.fromkeys((400, 401, 403, 404, 409, 413, 429), Error)
    for_accounts = True
    compares_repeats = True
