"""Publishing over HTTP."""

from typing import Any

from django.http import HttpRequest

from relay.endpoints.api.event_schemas import (
    MAX_BATCH_BYTES,
    MAX_BATCH_EVENTS,
    Batch,
    Event,
    EventInBatch,
    Published,
    PublishedBatch,
)
from relay.endpoints.api.schemas import CustomerRoutes
from relay.endpoints.errors import Invalid, Refusal, TooLarge
from relay.endpoints.formats import event_fields, exact_json, values
from relay.endpoints.publishing import drafts
from relay.endpoints.publishing.drafts import Draft
from relay.endpoints.rest.failures import validated
from relay.endpoints.rest.routing import Request, idempotency_key
from relay.endpoints.services import publications
from relay.endpoints.services.permissions import Operation

router = CustomerRoutes(tags=["Publishing"])


@router.operation("POST", "/v1/events", Operation.PUBLISH, {202: Published}, stores_reply=False)
def publish_an_event(request: Request, event: Event) -> dict[str, Any]:
    """Publishes one event. A repeated `Idempotency-Key` returns the first event, or 409 if the content differs."""
    draft = _draft(event, idempotency_key(request))
    return {"id": publications.publish(request.caller, draft, len(request.body))}


@router.operation(
    "POST",
    "/v1/events/batch",
    Operation.PUBLISH,
    {202: PublishedBatch},
    stores_reply=False,
    max_bytes=MAX_BATCH_BYTES,
    openapi={"requestBody": {"required": True, "content": {"application/json": {"schema": Batch.model_json_schema()}}}},
)
def publish_many_events(request: Request) -> dict[str, Any]:
    """Takes up to 1,000 events and 8 MiB, and answers with an `id` or an `error` for each event, in the same order.

    A refused event does not affect the others. With an `Idempotency-Key`, each event that has no `idempotency_key`
    gets one from the header and its position, so that the same request can be sent again.
    """
    batch_key = event_fields.idempotency_key(idempotency_key(request))
    may_be_too_large = len(request.body) > event_fields.MAX_EVENT_BYTES
    checked: list[Draft | Refusal] = []
    for position, event in enumerate(_events_of_batch(request)):
        default_key = f"batch:{values.digest(batch_key)}:{position}" if batch_key else None
        try:
            checked.append(_draft_in_batch(event, default_key, may_be_too_large))
        except Refusal as refusal:
            checked.append(refusal)
    accepted = [each for each in checked if isinstance(each, Draft)]
    published = iter(publications.publish_all(request.caller, accepted))
    return {"data": [_result(next(published) if isinstance(each, Draft) else each) for each in checked]}


def _events_of_batch(request: HttpRequest) -> list[Any]:
    """Reads the body itself, since an event that is malformed or too deep must fail alone."""
    body = exact_json.loads_any_depth(request.body, "body")
    if not isinstance(body, dict):
        raise Invalid("body", 'must be a JSON object like {"events":[…]}', "invalid_json")
    if not isinstance(events := validated(Batch, body).events, list):
        raise Invalid("events", "must be a list")
    if len(events) > MAX_BATCH_EVENTS:
        raise TooLarge(f"events: a batch can have at most {MAX_BATCH_EVENTS:,} events, and this has {len(events):,}")
    return events


def _draft_in_batch(given: Any, default_key: str | None, may_be_too_large: bool) -> Draft:
    if not isinstance(given, dict):
        raise Invalid("event", "must be a JSON object")
    event = validated(EventInBatch, given)
    content = {field: given[field] for field in ("data", "members") if given.get(field) is not None}
    for field, value in content.items():
        exact_json.check_depth(value, field)
    if may_be_too_large:
        event_fields.check_size(sum(len(exact_json.dumps(value)) for value in content.values()))
    own_key = event_fields.idempotency_key(event.idempotency_key, "idempotency_key")
    return _draft(event, own_key or default_key)


def _draft(event: Event, key: str | None) -> Draft:
    return drafts.read(
        event.account_id,
        event.type,
        event.data,
        event.occurred_at,
        event.members,
        key,
        reference=event.account,
        channels=event.channels,
        ordering_key=event.ordering_key,
        uid=event.event_id,
    )


def _result(outcome: str | Refusal) -> dict[str, Any]:
    if isinstance(outcome, Refusal):
        return {"error": {"code": outcome.code, "message": str(outcome)}}
    return {"id": outcome}
