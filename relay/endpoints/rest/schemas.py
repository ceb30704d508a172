"""The parts of requests that both APIs read in the same way."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from relay.endpoints.services.paging import DEFAULT_SIZE, MAX_SIZE
from relay.text import tidy

Limit = Annotated[
    int,
    Field(DEFAULT_SIZE, ge=1, description=f"A page has at most {MAX_SIZE} items, and fewer if they are large."),
    BeforeValidator(lambda given: tidy(str(given)) or DEFAULT_SIZE),
]


def add_example(schema: dict[str, Any]) -> None:
    """Gives a body an example that can be sent as it stands. The OpenAPI page would make up a value for every field."""
    schema["examples"] = [{name: schema["properties"][name]["examples"][0] for name in schema.get("required", ())}]
