"""The parts of requests that both APIs read in the same way."""

from datetime import date
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from relay.endpoints.errors import Invalid
from relay.endpoints.formats import values
from relay.endpoints.services.paging import DEFAULT_SIZE, MAX_SIZE
from relay.text import tidy

Limit = Annotated[
    int,
    Field(DEFAULT_SIZE, ge=1, description=f"A page has at most {MAX_SIZE} items, and fewer if they are large."),
    BeforeValidator(lambda given: tidy(str(given)) or DEFAULT_SIZE),
]


def _read_day(given: Any) -> date | None:
    try:
        return values.utc_time(given, "day").date() if str(given or "").strip() else None
    except Invalid:
        raise ValueError("must be a day like 2026-12-01") from None


Day = Annotated[date | None, BeforeValidator(_read_day)]
"""A day in UTC, like 2026-12-01. A time stands for its day."""


class DaysQuery(BaseModel):
    since: Day = Field(None, description="The first day, like `2026-12-01`. By default, 30 days before `until`.")
    until: Day = Field(None, description="The last day. By default, today.")


def add_example(schema: dict[str, Any]) -> None:
    """Gives a body an example that can be sent as it stands. The OpenAPI page would make up a value for every field."""
    schema["examples"] = [{name: schema["properties"][name]["examples"][0] for name in schema.get("required", ())}]
