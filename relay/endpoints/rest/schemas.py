"""The parts of requests and replies that both APIs share."""

from datetime import date, datetime
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AliasGenerator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    SerializationInfo,
    WithJsonSchema,
)
from pydantic.alias_generators import to_camel

from relay.endpoints.errors import Invalid
from relay.endpoints.formats import values
from relay.endpoints.services.paging import DEFAULT_SIZE, MAX_SIZE
from relay.text import tidy

T = TypeVar("T")

Limit = Annotated[
    int,
    Field(DEFAULT_SIZE, ge=1, description=f"A page has at most {MAX_SIZE} items, and fewer if they are large."),
    BeforeValidator(lambda given: tidy(str(given)) or DEFAULT_SIZE),
]


def _read_time(given: Any) -> datetime:
    try:
        return values.utc_time(given, "time")
    except Invalid as invalid:
        raise ValueError(invalid.problem) from None


def _write_time(time: datetime, info: SerializationInfo) -> str:
    """Svix's spelling always has the fraction of a second."""
    return values.iso(time, "microseconds" if info.by_alias else "auto")


def _read_day(given: Any) -> date | None:
    try:
        return values.utc_time(given, "day").date() if str(given or "").strip() else None
    except Invalid:
        raise ValueError("must be a day like 2026-12-01") from None


_TIME_SCHEMA = WithJsonSchema({"type": "string", "format": "date-time", "examples": ["2026-10-13T09:05:00Z"]})
TimeIn = Annotated[datetime, BeforeValidator(_read_time), _TIME_SCHEMA]
TimeOut = Annotated[datetime, PlainSerializer(_write_time), _TIME_SCHEMA]
OrNull = Annotated[T | None, BeforeValidator(lambda stored: stored or None)]
"""A field of a reply that is null when it is empty."""
Day = Annotated[date | None, BeforeValidator(_read_day)]
"""A day in UTC, like 2026-12-01. A time stands for its day."""


class Out(BaseModel):
    """A reply's body. `/v1` writes the names of its fields, and `/api/v1` their aliases, which are in camel case."""

    model_config = ConfigDict(alias_generator=AliasGenerator(serialization_alias=to_camel), from_attributes=True)

    @classmethod
    def read(cls, row: object, /, **given: Any) -> Self:
        """Takes each field that is not given from the row's attribute of that name."""
        return cls(**{name: getattr(row, name) for name in cls.model_fields.keys() - given}, **given)


class DayOfUsage(Out):
    day: date = Field(description="In UTC.")
    events: int = Field(description="Those that were accepted. Repeats, tests and examples are not counted.")
    deliveries: int = Field(description="One for each event and endpoint, however many attempts it took.")


class DaysQuery(BaseModel):
    since: Day = Field(None, description="The first day, like `2026-12-01`. By default, 30 days before `until`.")
    until: Day = Field(None, description="The last day. By default, today.")


def optional(description: str, example: Any = None, **limits: int) -> Any:
    """Describes a field that a request may leave out. The limits are only shown, since the services apply them."""
    examples = None if example is None else [example]
    return Field(None, description=description, examples=examples, json_schema_extra=dict(limits))


def add_example(schema: dict[str, Any]) -> None:
    """Gives a body an example that can be sent as it stands. The OpenAPI page would make up a value for every field."""
    schema["examples"] = [{name: schema["properties"][name]["examples"][0] for name in schema.get("required", ())}]
