"""An account's endpoints."""

from typing import Any

from relay.endpoints import contracts
from relay.endpoints.api import schemas
from relay.endpoints.api.webhook_schemas import (
    NewWebhook,
    Roll,
    Webhook,
    WebhookChange,
    WebhookHealth,
    Webhooks,
    WebhookWithSecret,
)
from relay.endpoints.errors import Invalid
from relay.endpoints.formats.values import iso
from relay.endpoints.models import Endpoint
from relay.endpoints.rest.routing import Request
from relay.endpoints.services import endpoints, health
from relay.endpoints.services.callers import Caller
from relay.endpoints.services.event_types import visible
from relay.endpoints.services.permissions import Operation
from relay.endpoints.subscriptions import event_types, signing_secrets
from relay.endpoints.subscriptions.credentials import stored_credentials

router = schemas.CustomerRoutes(tags=["Endpoints"])
ONE = "/v1/webhooks/{int:id}"


@router.operation("GET", "/v1/webhooks", Operation.READ_ENDPOINTS, {200: Webhooks})
def list_endpoints(request: Request) -> dict[str, Any]:
    return {"data": [_serialize(request.caller, endpoint) for endpoint in endpoints.of_account(request.caller)]}


@router.operation("POST", "/v1/webhooks", Operation.ADD_ENDPOINT, {201: WebhookWithSecret})
def register_an_endpoint(request: Request, new: NewWebhook) -> dict[str, Any]:
    """Creates an endpoint, and returns it with its secret. Past the account's cap it is 409 `too_many`."""
    created = endpoints.create(request.caller, new.given())
    return _serialize(request.caller, created.endpoint) | {"secret": created.secret}


@router.operation("GET", "/v1/webhooks/events", Operation.READ_EVENT_TYPES, {200: schemas.EventTypes})
def list_event_types(request: Request) -> dict[str, Any]:
    return {"data": [{"name": each.name, "description": each.description} for each in visible(request.caller)]}


@router.operation("GET", ONE, Operation.READ_ENDPOINTS, {200: Webhook})
def get_an_endpoint(request: Request, id: int) -> dict[str, Any]:
    return _serialize(request.caller, endpoints.get(request.caller, id))


@router.operation("GET", f"{ONE}/health", Operation.READ_LOG, {200: WebhookHealth})
def get_its_health(request: Request, id: int) -> dict[str, Any]:
    found = health.of_endpoint(request.caller, id)
    since, failure = found.endpoint.failing_since, found.last_failure
    return {
        "state": found.state,
        "failing_since": since and iso(since),
        "cause": failure and failure.cause,
        "last_status": failure and failure.http_status,
        "advice": found.advice or None,
        "waiting": found.waiting,
        "missed": found.missed,
    }


@router.operation("PATCH", ONE, Operation.CHANGE_ENDPOINT, {200: Webhook})
def change_an_endpoint(request: Request, id: int, change: WebhookChange) -> dict[str, Any]:
    """Changes the fields that are not absent or null. Switching it off ends its waiting deliveries as failed."""
    endpoint, given = endpoints.get(request.caller, id, Operation.CHANGE_ENDPOINT), change.given()
    if given.get("events") == []:
        # On creation this means the contract's default, which may be every type.
        raise Invalid("events", "must name at least one event type, or be null to stay as it is", "invalid_events")
    sent_back = given.pop("id", None) is not None
    if sent_back and "secret" in given and not signing_secrets.is_current(endpoint, given.pop("secret")):
        # A client that kept the reply to its POST must not undo a later roll.
        raise Invalid("secret", "is not the current one. Leave it out, or send it without id to import it")
    return _serialize(request.caller, endpoints.change(request.caller, id, given, resets_failures=not sent_back))


@router.operation("DELETE", ONE, Operation.DELETE_ENDPOINT, {204: None})
def delete_an_endpoint(request: Request, id: int) -> None:
    """Deletes the endpoint, and cancels its waiting deliveries."""
    endpoints.delete(request.caller, id)


@router.operation(
    "POST",
    f"{ONE}/roll-secret",
    Operation.ROLL_SECRET,
    {200: WebhookWithSecret},
    openapi={"requestBody": {"required": False}},
)
def roll_the_secret(request: Request, id: int, options: Roll) -> dict[str, Any]:
    """Replaces the secret. Under `standard` and `svix` the old one also signs for 24 hours; otherwise it stops now."""
    rolled = endpoints.roll_secret(request.caller, id, options.secret, options.grace_seconds)
    return _serialize(request.caller, rolled.endpoint) | {"secret": rolled.secret}


def _serialize(caller: Caller, endpoint: Endpoint) -> dict[str, Any]:
    contract = contracts.installed().get(endpoint.contract)
    oauth, certificate = stored_credentials.oauth_summary(endpoint), stored_credentials.certificate_summary(endpoint)
    warnings = event_types.warnings(endpoint.events, contract) if contract else []
    if certificate and certificate.warning:
        warnings.append(certificate.warning)
    return {
        "id": endpoint.pk,
        "uid": endpoint.uid or None,
        "url": endpoint.url,
        "description": endpoint.description,
        "events": endpoint.events,
        "channels": endpoint.channels or None,
        "filter": endpoint.filter or None,
        "template": endpoint.template,
        "headers": endpoints.headers(caller, endpoint),
        "throttle_rate": endpoint.throttle_rate,
        "ordered": endpoint.ordered,
        "auto_recover": endpoint.auto_recover,
        "oauth": oauth and oauth._asdict(),
        "client_certificate": certificate
        and {"subject": certificate.subject, "expires_at": iso(certificate.expires_at)},
        "metadata": endpoint.metadata,
        "enabled": endpoint.enabled,
        "failure_count": endpoint.failure_count,
        "failing_since": endpoint.failing_since and iso(endpoint.failing_since),
        "disabled_at": endpoint.disabled_at and iso(endpoint.disabled_at),
        "disabled_reason": endpoint.disabled_reason or None,
        "contract": endpoint.contract,
        "created_at": iso(endpoint.created_at),
        "updated_at": iso(endpoint.updated_at),
        "warnings": warnings,
    }
