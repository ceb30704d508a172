"""An endpoint in requests and replies."""

from typing import Annotated, Any, Self

from pydantic import Field, SkipValidation, WithJsonSchema, model_validator

from relay.endpoints.api.schemas import Incoming
from relay.endpoints.models import Endpoint
from relay.endpoints.rest.endpoint_schemas import Certificate, SettingsIn, SettingsOut
from relay.endpoints.rest.schemas import Out, TimeOut, optional
from relay.endpoints.services import endpoints
from relay.endpoints.services.callers import Caller
from relay.endpoints.subscriptions import custom_headers, event_types, fields, signing_secrets

_STRING = {"type": "string"}
_OAUTH = {
    "type": ["object", "null"],
    "properties": {
        **dict.fromkeys(("token_url", "client_id", "client_secret"), _STRING),
        "scopes": {"type": "array", "items": _STRING},
    },
    "additionalProperties": False,
}


class _Settings(SettingsIn, Incoming):
    events: SkipValidation[list[str] | None] = optional(
        "Event types. `order.*` is every type that starts so, and `*` is every type. The contract has a default.",
        ["order.paid"],
        maxItems=event_types.MAX_TYPES,
    )
    throttle_rate: SkipValidation[int | None] = optional(
        "Requests a second. With 0, the account's limit applies.", minimum=0, maximum=fields.MAX_THROTTLE_RATE
    )
    oauth: Annotated[Any, WithJsonSchema(_OAUTH)] = optional(
        "The client-credentials grant. `{}` removes it, and so does a `url` on another host. "
        "`client_secret` may be left out while the host, `token_url` and `client_id` stay the same."
    )
    enabled: SkipValidation[bool | None] = optional("`true` also resets `failure_count`.")

    def given(self) -> dict[str, Any]:
        """Returns the fields for the registry. Typed clients send null for what they leave alone."""
        given = {name: value for name, value in self if value is not None}
        if type(self.throttle_rate) is int and self.throttle_rate == 0:
            given["throttle_rate"] = None
        return given


class NewWebhook(_Settings):
    url: SkipValidation[str] = Field(examples=["https://example.com/webhooks"])


class WebhookChange(_Settings):
    """A field that is absent or null stays as it is. The read-only fields of an endpoint are accepted and ignored."""

    id: SkipValidation[int | None] = optional("Marks an endpoint that is sent back as it was read.", readOnly=True)

    @model_validator(mode="before")
    @classmethod
    def _without_read_only_fields(cls, body: Any) -> Any:
        if not isinstance(body, dict):
            return body
        read_only = Webhook.model_fields.keys() - cls.model_fields.keys()
        if (
            isinstance(shown := body.get("client_certificate"), dict)
            and shown.keys() == Certificate.model_fields.keys()
        ):
            read_only.add("client_certificate")
        return {name: value for name, value in body.items() if name not in read_only}


class Roll(Incoming):
    secret: SkipValidation[str | None] = optional("One that the receiver has already. By default, a new one is made.")
    grace_seconds: SkipValidation[int | None] = optional(
        "How long the old secret signs beside the new one. By default, as the contract says.",
        minimum=0,
        maximum=int(signing_secrets.MAX_GRACE.total_seconds()),
    )


class Webhook(SettingsOut):
    id: int
    events: list[str]
    headers: dict[str, str] = Field(
        description=f"`Authorization`, `X-Api-Key` and `X-Auth-Token` have the value `{custom_headers.MASK}`."
    )
    enabled: bool
    failure_count: int = Field(description="Failed attempts in a row.")
    failing_since: TimeOut | None = Field(description="The first failed attempt since the last success.")
    disabled_at: TimeOut | None
    contract: str

    @classmethod
    def of(cls, caller: Caller, endpoint: Endpoint, **more: Any) -> Self:
        return cls.with_credentials(endpoint, headers=endpoints.headers(caller, endpoint), **more)


class WebhookWithSecret(Webhook):
    secret: str = Field(description="No other reply under `/v1` shows it.")


class Webhooks(Out):
    data: list[Webhook]


class EventType(Out):
    name: str
    description: str


class EventTypes(Out):
    data: list[EventType]
