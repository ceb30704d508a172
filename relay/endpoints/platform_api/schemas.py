"""The parts that the schemas of all requests and replies share."""

from functools import cache
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator
from pydantic.alias_generators import to_camel

from relay.endpoints.errors import Invalid
from relay.endpoints.formats import values
from relay.endpoints.rest.routing import Routes
from relay.endpoints.rest.schemas import Out, add_example

Item = TypeVar("Item")


def _empty_list_as_object(given: Any) -> Any:
    """Reads `[]` as `{}`, since PHP writes an empty object that way."""
    return {} if given == [] else given


def _refuse(given: Any) -> None:
    if given is not None:
        raise ValueError("is not supported")


JsonObject = Annotated[dict[str, Any], BeforeValidator(_empty_list_as_object)]
StringMap = Annotated[dict[str, str], BeforeValidator(_empty_list_as_object)]
NullableStringMap = Annotated[dict[str, str | None], BeforeValidator(_empty_list_as_object)]
Strings = Annotated[list[str], Field(max_length=1000)]
Unsupported = Annotated[
    Any, BeforeValidator(_refuse), WithJsonSchema({"type": "null", "description": "Not supported."})
]


def _describe_body(schema: dict[str, Any]) -> None:
    add_example(schema)
    del schema["additionalProperties"]


class OwnIn(BaseModel):
    """An object that the protocol does not have. No newer client can add to it, so an unknown field is a mistake."""

    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", strict=True)

    def given(self) -> dict[str, Any]:
        """Returns the fields that the request holds, including those that are null."""
        return {name: getattr(self, name) for name in type(self).model_fields if name in self.model_fields_set}


class In(OwnIn):
    """A request's body. An unknown field is ignored, so that a newer client works, unless it is a misspelt one."""

    model_config = ConfigDict(json_schema_extra=_describe_body)

    @model_validator(mode="before")
    @classmethod
    def _without_unknown_fields(cls, body: Any) -> Any:
        if not isinstance(body, dict):
            return body
        known = _spellings(cls)
        return {name: value for name, value in body.items() if _spelling(name) in known}


class ListOut(Out, Generic[Item]):
    data: list[Item]
    iterator: str = Field(description="Pass it as `iterator` for the next page. It is never null, for the PHP client.")
    prev_iterator: str | None = Field(description="Pass it as `iterator` for the page before.")
    done: bool = Field(description="True if there is no more in the direction that was asked for.")


class Error(Out):
    code: str = Field(examples=["not_found"])
    detail: str


class FieldError(Out):
    loc: list[str] = Field(examples=[["body", "url"]])
    msg: str
    type: str


class FieldErrors(Out):
    detail: list[FieldError]


class PlatformRoutes(Routes):
    errors = {**dict.fromkeys((401, 403, 404, 409, 413, 429), Error), 422: FieldErrors}
    for_accounts = False
    compares_repeats = False
    camel_case = True


def use_current_name(fields: dict[str, Any], old: str, current: str) -> None:
    """Moves a value from the name that version 1 of the client libraries sends to the name that version 2 does."""
    if old not in fields:
        return
    value = fields.pop(old)
    if fields.get(current) is None:
        fields[current] = value
    elif value not in (None, fields[current]):
        raise Invalid(old, f"is an older name of {to_camel(current)}, and differs from it")


def without_nulls(fields: dict[str, Any], *never_empty: str) -> dict[str, Any]:
    """Drops null for the fields that cannot be empty. Typed clients send it for what they leave alone."""
    return {name: value for name, value in fields.items() if value is not None or name not in never_empty}


def uid_from_path(in_path: str, in_body: str | None) -> str:
    """Returns the `uid` for something that is created under the name in its path."""
    if in_body is not None and values.reference(in_body, "uid") != values.reference(in_path, "uid"):
        raise Invalid("uid", "differs from the one in the path, which does not exist yet")
    return in_path


@cache
def _spellings(schema: type[In]) -> set[str]:
    return set(map(_spelling, schema.model_fields))


def _spelling(name: str) -> str:
    return name.lower().replace("_", "").removesuffix("s")
