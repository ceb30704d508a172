"""Publishing over HTTP.

These views read and write JSON themselves. `drafts` checks every field anyway, and a bad event in a batch must fail
alone.
"""

from typing import Any

from django.http import HttpRequest, HttpResponse
from ninja import Router

from relay.endpoints.api import auth, bodies, event_schemas
from relay.endpoints.api.event_schemas import MAX_BATCH_BYTES, MAX_BATCH_EVENTS, Published, PublishedBatch
from relay.endpoints.api.schemas import responses
from relay.endpoints.errors import Invalid, Refusal, TooLarge
from relay.endpoints.formats import event_fields, exact_json, values
from relay.endpoints.models import Scope
from relay.endpoints.publishing import drafts, group_commit, publisher
from relay.endpoints.publishing.drafts import Draft

router = Router(tags=["Publishing"])


@router.post(
    "/v1/events",
    auth=auth.PUBLISH,
    response=responses(202, Published, 409, 413),
    summary="Publish an event",
    openapi_extra=event_schemas.request(event_schemas.EVENT),
)
def publish(request: HttpRequest) -> HttpResponse:
    """Publishes one event. A repeated `Idempotency-Key` returns the first event, or 409 if the content differs."""
    event = bodies.parse(request)
    _check_fields(event, event_schemas.EVENT)
    draft = _draft(event, _idempotency_header(request))
    return _accepted({"id": group_commit.publish(draft, len(request.body))})


@router.post(
    "/v1/events/batch",
    auth=auth.Bearer(Scope.PUBLISH, MAX_BATCH_BYTES),
    response=responses(202, PublishedBatch, 413),
    summary="Publish many events",
    openapi_extra=event_schemas.request(event_schemas.BATCH),
)
def publish_batch(request: HttpRequest) -> HttpResponse:
    """Takes up to 1,000 events and 8 MiB, and answers with an `id` or an `error` for each event, in the same order.

    A refused event does not affect the others. With an `Idempotency-Key`, each event that has no `idempotency_key`
    gets one from the header and its position, so that the same request can be sent again.
    """
    batch_key = event_fields.idempotency_key(_idempotency_header(request))
    may_be_too_large = len(request.body) > event_fields.MAX_EVENT_BYTES
    checked: list[Draft | Refusal] = []
    for position, event in enumerate(_events_of_batch(request)):
        default_key = f"batch:{values.digest(batch_key)}:{position}" if batch_key else None
        try:
            checked.append(_draft_in_batch(event, default_key, may_be_too_large))
        except Refusal as refusal:
            checked.append(refusal)
    published = iter(publisher.publish_all([each for each in checked if isinstance(each, Draft)]))
    return _accepted({"data": [_result(next(published) if isinstance(each, Draft) else each) for each in checked]})


def _events_of_batch(request: HttpRequest) -> list[Any]:
    body = exact_json.loads_any_depth(request.body, "body")
    if not isinstance(body, dict):
        raise Invalid("body", 'must be a JSON object like {"events":[…]}', "invalid_json")
    _check_fields(body, event_schemas.BATCH)
    if not isinstance(events := body["events"], list):
        raise Invalid("events", "must be a list")
    if len(events) > MAX_BATCH_EVENTS:
        raise TooLarge(f"events: a batch can have at most {MAX_BATCH_EVENTS:,} events, and this has {len(events):,}")
    return events


def _draft_in_batch(event: Any, default_key: str | None, may_be_too_large: bool) -> Draft:
    if not isinstance(event, dict):
        raise Invalid("event", "must be a JSON object")
    _check_fields(event, event_schemas.EVENT_IN_BATCH)
    content = {field: event[field] for field in ("data", "members") if event.get(field) is not None}
    for field, value in content.items():
        exact_json.check_depth(value, field)
    if may_be_too_large:
        event_fields.check_size(sum(len(exact_json.dumps(value)) for value in content.values()))
    own_key = event_fields.idempotency_key(event.get("idempotency_key"), "idempotency_key")
    return _draft(event, own_key or default_key)


def _draft(event: dict[str, Any], key: str | None) -> Draft:
    return drafts.read(
        event.get("account_id"),
        event["type"],
        event["data"],
        event.get("occurred_at"),
        event.get("members"),
        key,
        reference=event.get("account"),
        channels=event.get("channels"),
        ordering_key=event.get("ordering_key"),
        uid=event.get("event_id"),
    )


def _check_fields(given: dict[str, Any], schema: dict[str, Any]) -> None:
    """Refuses a misspelt field, since ignoring it would hide the mistake."""
    for field in given:
        if field not in schema["properties"]:
            raise Invalid(field[:60], "is not a field of this request")
    for field in schema["required"]:
        if field not in given:
            raise Invalid(field, "is required")


def _idempotency_header(request: HttpRequest) -> str:
    # WSGI hands over a header's bytes as Latin-1.
    header: str = request.META.get("HTTP_IDEMPOTENCY_KEY", "")
    return header.encode("latin-1", "backslashreplace").decode(errors="backslashreplace")


def _result(outcome: str | Refusal) -> dict[str, Any]:
    if isinstance(outcome, Refusal):
        return {"error": {"code": outcome.code, "message": str(outcome)}}
    return {"id": outcome}


def _accepted(reply: dict[str, Any]) -> HttpResponse:
    return HttpResponse(exact_json.dumps(reply), status=202, content_type="application/json; charset=utf-8")
