"""Writes errors as the protocol has them: `{"code","detail"}`, or a list of faulty fields with status 422."""

from typing import Any

from django.http import HttpRequest
from pydantic.alias_generators import to_camel

from relay.endpoints.errors import FieldConflict, Refusal
from relay.endpoints.rest.failures import Malformed, Problem

_CODES = {401: "authentication_failed", 409: "conflict"}
_FIELDS = {
    "reference": "uid",
    "grace_seconds": "gracePeriodSeconds",
    "events": "eventTypes",
    "type": "eventType",
    "data": "payload",
}


def write_error(request: HttpRequest, refusal: Refusal) -> tuple[int, Any]:
    if refusal.status == 400:
        return 422, {"detail": [problem._asdict() for problem in _problems(request, refusal)]}
    field = f"{_protocol_name(refusal.field)}: " if isinstance(refusal, FieldConflict) else ""
    return refusal.status, {"code": _CODES.get(refusal.status, refusal.code), "detail": field + refusal.problem}


def _problems(request: HttpRequest, refusal: Refusal) -> list[Problem]:
    if isinstance(refusal, Malformed):
        return refusal.problems
    return [Problem(_location(request, refusal.field), refusal.problem, refusal.code)]


def _protocol_name(field: str) -> str:
    return _FIELDS.get(field) or (to_camel(field) if field.isidentifier() and field.islower() else field)


def _location(request: HttpRequest, field: str) -> list[str]:
    """Says where in the request the field is. The rules know only its name."""
    if field in ("", "body"):
        return ["body"]
    if field in ("Idempotency-Key", "Content-Encoding"):
        return ["header", field]
    if field in request.GET:
        return ["query", field]
    if request.method in ("GET", "DELETE"):
        return ["path", _protocol_name(field)]
    return ["body", *map(_protocol_name, field.split("."))]
