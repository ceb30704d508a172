"""An account's endpoints."""

from typing import Any

from django.http import HttpResponse
from ninja import Router, Status

from relay.endpoints import contracts
from relay.endpoints.api import auth, idempotency, schemas
from relay.endpoints.api.auth import READ, WRITE, Request
from relay.endpoints.api.schemas import responses
from relay.endpoints.api.webhook_schemas import NewWebhook, Roll, Webhook, WebhookChange, Webhooks, WebhookWithSecret
from relay.endpoints.errors import Invalid
from relay.endpoints.formats.values import iso
from relay.endpoints.models import Endpoint
from relay.endpoints.subscriptions import (
    catalogue_entries,
    custom_headers,
    event_types,
    registry,
    signing_secrets,
    switches,
)
from relay.endpoints.subscriptions.credentials import stored_credentials

router = Router(tags=["Endpoints"])
ONE = "/v1/webhooks/{int:id}"


@router.get("/v1/webhooks", auth=READ, response=responses(200, Webhooks))
def list_endpoints(request: Request) -> dict[str, Any]:
    return {"data": [_serialize(endpoint) for endpoint in auth.account(request).endpoints.order_by("pk")]}


@router.post(
    "/v1/webhooks", auth=WRITE, response=responses(201, WebhookWithSecret, 409, 413), openapi_extra=idempotency.OPENAPI
)
def register_an_endpoint(request: Request, new: NewWebhook) -> HttpResponse:
    """Creates an endpoint, and returns it with its secret. Past the account's cap it is 409 `too_many`."""

    def create() -> dict[str, Any]:
        account, caller = auth.account(request), request.auth
        created = registry.create(account, new.given(), by=switches.BY_API, key=caller.key, key_text=caller.key_text)
        return _serialize(created.endpoint) | {"secret": created.secret}

    return idempotency.reply_once(request, 201, create)


@router.get("/v1/webhooks/events", auth=READ, response=responses(200, schemas.EventTypes))
def list_event_types(request: Request) -> dict[str, Any]:
    return {"data": list(catalogue_entries.visible_to().filter(archived=False).values("name", "description"))}


@router.get(ONE, auth=READ, response=responses(200, Webhook, 404))
def get_an_endpoint(request: Request, id: int) -> dict[str, Any]:
    return _serialize(auth.endpoint(request, id))


@router.patch(ONE, auth=WRITE, response=responses(200, Webhook, 404, 409, 413))
def change_an_endpoint(request: Request, id: int, change: WebhookChange) -> dict[str, Any]:
    """Changes the fields that are not absent or null. Switching it off ends its waiting deliveries as failed."""
    endpoint, given = auth.endpoint(request, id), change.given()
    if given.get("events") == []:
        # On creation this means the contract's default, which may be every type.
        raise Invalid("events", "must name at least one event type, or be null to stay as it is", "invalid_events")
    sent_back = given.pop("id", None) is not None
    if sent_back and "secret" in given and not signing_secrets.is_current(endpoint, given.pop("secret")):
        # A client that kept the reply to its POST must not undo a later roll.
        raise Invalid("secret", "is not the current one. Leave it out, or send it without id to import it")
    registry.update(endpoint, given, by=switches.BY_API)
    return _serialize(endpoint)


@router.delete(ONE, auth=WRITE, response=responses(204, None, 404))
def delete_an_endpoint(request: Request, id: int) -> Status[None]:
    """Deletes the endpoint, and cancels its waiting deliveries."""
    registry.delete(auth.endpoint(request, id))
    return Status(204, None)


@router.post(
    f"{ONE}/roll-secret",
    auth=WRITE,
    response=responses(200, WebhookWithSecret, 404, 409, 413),
    openapi_extra=idempotency.OPENAPI | {"requestBody": {"required": False}},
)
def roll_the_secret(request: Request, id: int, options: Roll) -> HttpResponse:
    """Replaces the secret. Under `standard` and `svix` the old one also signs for 24 hours; otherwise it stops now."""
    endpoint = auth.endpoint(request, id)

    def roll() -> dict[str, Any]:
        secret = signing_secrets.roll(endpoint, options.secret, options.grace_seconds)
        return _serialize(endpoint) | {"secret": secret}

    return idempotency.reply_once(request, 200, roll)


def _serialize(endpoint: Endpoint) -> dict[str, Any]:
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
        "headers": custom_headers.masked(endpoint.encrypted_headers),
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
