"""The parts that all requests and replies share."""

from pydantic import BaseModel, ConfigDict, Field

from relay.endpoints.rest.routing import Routes
from relay.endpoints.rest.schemas import add_example


class Incoming(BaseModel):
    """A request's body. A misspelt field is refused, since ignoring it would hide the mistake."""

    model_config = ConfigDict(extra="forbid", json_schema_extra=add_example)


class Problem(BaseModel):
    code: str = Field(examples=["invalid_request"])
    message: str = Field(description="For bad input, it starts with the field's name.")


class Error(BaseModel):
    error: Problem


class CustomerRoutes(Routes):
    errors = dict.fromkeys((400, 401, 403, 404, 409, 413, 429), Error)
    for_accounts = True
    compares_repeats = True
    camel_case = False
