"""An account's endpoints."""

from relay.endpoints.api import schemas
from relay.endpoints.api.webhook_schemas import (
    EventType,
    EventTypes,
    NewWebhook,
    Roll,
    Webhook,
    WebhookChange,
    Webhooks,
    WebhookWithSecret,
)
from relay.endpoints.errors import Invalid
from relay.endpoints.rest.endpoint_schemas import EndpointHealth
from relay.endpoints.rest.routing import Request
from relay.endpoints.services import endpoints, health
from relay.endpoints.services.event_types import visible
from relay.endpoints.services.permissions import Operation
from relay.endpoints.subscriptions import signing_secrets

router = schemas.CustomerRoutes(tags=["Endpoints"])
ONE = "/v1/webhooks/{int:id}"


@router.operation("GET", "/v1/webhooks", Operation.READ_ENDPOINTS, {200: Webhooks})
def list_endpoints(request: Request) -> Webhooks:
    return Webhooks(data=[Webhook.of(request.caller, endpoint) for endpoint in endpoints.of_account(request.caller)])


@router.operation("POST", "/v1/webhooks", Operation.ADD_ENDPOINT, {201: WebhookWithSecret})
def register_an_endpoint(request: Request, new: NewWebhook) -> WebhookWithSecret:
    """Creates an endpoint, and returns it with its secret. Past the account's cap it is 409 `too_many`."""
    created = endpoints.create(request.caller, new.given())
    return WebhookWithSecret.of(request.caller, created.endpoint, secret=created.secret)


@router.operation("GET", "/v1/webhooks/events", Operation.READ_EVENT_TYPES, {200: EventTypes})
def list_event_types(request: Request) -> EventTypes:
    return EventTypes(data=[EventType.read(entry) for entry in visible(request.caller)])


@router.operation("GET", ONE, Operation.READ_ENDPOINTS, {200: Webhook})
def get_an_endpoint(request: Request, id: int) -> Webhook:
    return Webhook.of(request.caller, endpoints.get(request.caller, id))


@router.operation("GET", f"{ONE}/health", Operation.READ_LOG, {200: EndpointHealth})
def get_its_health(request: Request, id: int) -> EndpointHealth:
    return EndpointHealth.of(health.of_endpoint(request.caller, id))


@router.operation("PATCH", ONE, Operation.CHANGE_ENDPOINT, {200: Webhook})
def change_an_endpoint(request: Request, id: int, change: WebhookChange) -> Webhook:
    """Changes the fields that are not absent or null. Switching it off ends its waiting deliveries as failed."""
    endpoint, given = endpoints.get(request.caller, id, Operation.CHANGE_ENDPOINT), change.given()
    if given.get("events") == []:
        # On creation this means the contract's default, which may be every type.
        raise Invalid("events", "must name at least one event type, or be null to stay as it is", "invalid_events")
    sent_back = given.pop("id", None) is not None
    if sent_back and "secret" in given and not signing_secrets.is_current(endpoint, given.pop("secret")):
        # A client that kept the reply to its POST must not undo a later roll.
        raise Invalid("secret", "is not the current one. Leave it out, or send it without id to import it")
    return Webhook.of(request.caller, endpoints.change(request.caller, id, given, resets_failures=not sent_back))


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
def roll_the_secret(request: Request, id: int, options: Roll) -> WebhookWithSecret:
    """Replaces the secret. Under `standard` and `svix` the old one also signs for 24 hours; otherwise it stops now."""
    rolled = endpoints.roll_secret(request.caller, id, options.secret, options.grace_seconds)
    return WebhookWithSecret.of(request.caller, rolled.endpoint, secret=rolled.secret)
