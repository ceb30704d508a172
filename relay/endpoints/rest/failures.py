"""Turns whatever a request ends in into a `Refusal`, which each API then writes in its own way."""

import logging
from typing import Any, NamedTuple, TypeVar

import pydantic
from django.core.exceptions import ObjectDoesNotExist, SuspiciousOperation
from django.db import DataError, InterfaceError, OperationalError
from django.http import HttpRequest
from ninja.errors import AuthenticationError, HttpError, ValidationError

from relay.endpoints.errors import Refusal, TooLarge
from relay.operations import databases

logger = logging.getLogger(__name__)

Schema = TypeVar("Schema", bound=pydantic.BaseModel)

_MAX_PROBLEMS = 20
_SCHEMA_PROBLEMS = {"missing": "is required", "extra_forbidden": "is not a field of this request"}
_NOUNS = {
    "Account": "application",
    "ApiKey": "key",
    "Attempt": "attempt",
    "Delivery": "delivery",
    "Endpoint": "endpoint",
    "EventType": "event type",
    "PublishedEvent": "message, or this route is not supported",
}


class HttpRefusal(Refusal):
    """A refusal that only an API makes."""

    def __init__(self, status: int, code: str, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message, code)
        self.status, self.headers = status, headers or {}


class Problem(NamedTuple):
    loc: list[str]
    """The part of the request, and then the path to the field."""
    msg: str
    type: str


class Malformed(Refusal):
    """The request does not fit its schema."""

    def __init__(self, problems: list[Problem]) -> None:
        super().__init__("; ".join(f"{'.'.join(each.loc[1:]) or each.loc[0]}: {each.msg}" for each in problems[:5]))
        self.problems, self.field = problems, "".join(problems[0].loc[1:2])


def validated(schema: type[Schema], given: dict[str, Any]) -> Schema:
    """Checks a part of a request that django-ninja has not read, or raises a `Refusal`."""
    try:
        return schema.model_validate(given)
    except pydantic.ValidationError as error:
        raise Malformed([_problem(dict(each)) for each in error.errors()[:_MAX_PROBLEMS]]) from None


def as_refusal(request: HttpRequest, error: Any) -> Refusal:
    match error:
        case Refusal():
            return error
        case HttpError(__cause__=Refusal() as refusal):  # django-ninja wraps what a parser raises
            return refusal
        case ValidationError():
            return Malformed([_problem(each) for each in error.errors[:_MAX_PROBLEMS]])
        case SuspiciousOperation():
            return Malformed([Problem(["query"], "has too many parameters", "too_long")])
        case AuthenticationError():
            message = "Send a valid key as `Authorization: Bearer <key>`"
            return HttpRefusal(401, "unauthorized", message, {"WWW-Authenticate": "Bearer"})
        case ObjectDoesNotExist():
            model = type(error).__qualname__.partition(".")[0]
            return HttpRefusal(404, "not_found", f"There is no such {_NOUNS.get(model, 'item')}")
        case OperationalError() | InterfaceError():
            logger.error("The API cannot use its database: %s", error)
            return HttpRefusal(503, "unavailable", f"{databases.public_cause(error)}. Try again", {"Retry-After": "5"})
        case DataError() if databases.is_too_large(error):
            logger.error("The API cannot store a request: %s", error)
            return TooLarge("This is too large for the relay's database, whose max_allowed_packet is small")
    logger.error("The API failed on %s %r", request.method, request.path, exc_info=error)
    return HttpRefusal(500, "server_error", "The relay failed, and has logged why")


def _problem(error: dict[str, Any]) -> Problem:
    location = [str(part)[:60] for part in error["loc"]]
    if location[0] == "body":
        del location[1:2]  # the name of the view's argument
    message = _SCHEMA_PROBLEMS.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    return Problem(location, message, error["type"])
