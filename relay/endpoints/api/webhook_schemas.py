"""An endpoint in requests and replies. `subscriptions.registry` checks the values, so these only describe them."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, model_validator

from relay.endpoints.api.schemas import Incoming, Time, described
from relay.endpoints.subscriptions import custom_headers, event_types, fields, filters, signing_secrets

_STRINGS = {"type": "string"}
_SCOPES = {"type": "array", "items": _STRINGS}


def _optional(kind: str, description: str, **schema: Any) -> Any:
    return described(type=[kind, "null"], description=description, **schema)


Secret = Annotated[
    Any,
    _optional(
        "string",
        "A secret that the receiver has already. Under `standard` and `svix` it is base64, after an optional `whsec_`.",
        maxLength=signing_secrets.MAX_LENGTH,
        examples=[None],
    ),
]
Filter = Annotated[
    Any,
    _optional(
        "object",
        "Conditions on the data, which must all hold. Each path takes a value, a list, `min` and `max`, or `prefix`.",
        maxProperties=filters.MAX_CONDITIONS,
        examples=[{"order.currency": ["JPY", "VND"], "total": {"min": 100}}],
    ),
]
Template = Annotated[
    Any,
    described(
        description="A JSON value that becomes the body, with placeholders in its strings. `{}` removes it.",
        examples=[{"text": "Order {{data.id}}: {{type}}", "total": "{{data.total}}"}],
    ),
]
_URL = {"maxLength": fields.MAX_URL_LENGTH, "examples": ["https://example.com/webhooks"]}


class _Settings(Incoming):
    description: Annotated[Any, _optional("string", "For people.", maxLength=fields.MAX_DESCRIPTION_LENGTH)] = None
    events: Annotated[
        Any,
        _optional(
            "array",
            "Event types. `order.*` is every type that starts so, and `*` is every type. The contract has a default.",
            items=_STRINGS,
            maxItems=event_types.MAX_TYPES,
            examples=[["order.paid"]],
        ),
    ] = None
    channels: Annotated[
        Any,
        _optional(
            "array",
            "With any, it gets only events that share one.",
            items=_STRINGS,
            maxItems=fields.MAX_CHANNELS,
            examples=[[]],
        ),
    ] = None
    filter: Filter = None
    template: Template = None
    headers: Annotated[
        Any,
        _optional(
            "object",
            f"Sent with every request. This replaces all of them, but `{custom_headers.MASK}` keeps a stored value.",
            additionalProperties=_STRINGS,
            maxProperties=custom_headers.MAX_HEADERS,
            examples=[{"X-Team": "billing"}],
        ),
    ] = None
    throttle_rate: Annotated[
        Any,
        _optional(
            "integer",
            "Requests a second. With 0, the account's limit applies.",
            minimum=0,
            maximum=fields.MAX_THROTTLE_RATE,
        ),
    ] = None
    ordered: Annotated[Any, _optional("boolean", "One request at a time, oldest event first.", examples=[False])] = None
    auto_recover: Annotated[
        Any, _optional("boolean", "Once it answers again, what failed in the last 3 days is sent.", examples=[False])
    ] = None
    oauth: Annotated[
        Any,
        _optional(
            "object",
            "The client-credentials grant. `{}` removes it, and so does a `url` on another host. "
            "`client_secret` may be left out while the host, `token_url` and `client_id` stay the same.",
            properties={**dict.fromkeys(("token_url", "client_id", "client_secret"), _STRINGS), "scopes": _SCOPES},
            additionalProperties=False,
            examples=[None],
        ),
    ] = None
    client_certificate: Annotated[
        Any,
        _optional(
            "string",
            "For mutual TLS: a chain and its key, in PEM. An empty string removes it, as does a `url` on another host.",
            examples=[None],
        ),
    ] = None
    uid: Annotated[
        Any, _optional("string", "Your own id for it.", maxLength=fields.MAX_UID_LENGTH, examples=["billing"])
    ] = None
    metadata: Annotated[
        Any, _optional("object", "Your own notes, which are never sent.", additionalProperties=_STRINGS, examples=[{}])
    ] = None
    enabled: Annotated[Any, _optional("boolean", "`true` also resets `failure_count`.")] = None
    secret: Secret = None

    def given(self) -> dict[str, Any]:
        """Returns the fields for the registry. Typed clients send null for what they leave alone."""
        given = {name: value for name, value in self if value is not None}
        if type(self.throttle_rate) is int and self.throttle_rate == 0:
            given["throttle_rate"] = None
        return given


class NewWebhook(_Settings):
    url: Annotated[Any, described(type="string", **_URL)]


class WebhookChange(_Settings):
    """A field that is absent or null stays as it is. The read-only fields of an endpoint are accepted and ignored."""

    url: Annotated[Any, _optional("string", "A new URL starts with no failures.", **_URL)] = None
    id: Annotated[Any, _optional("integer", "Marks an endpoint that is sent back as it was read.", readOnly=True)] = (
        None
    )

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
    secret: Secret = None
    grace_seconds: Annotated[
        Any,
        _optional(
            "integer",
            "How long the old secret signs beside the new one. By default, as the contract says.",
            minimum=0,
            maximum=int(signing_secrets.MAX_GRACE.total_seconds()),
            examples=[None],
        ),
    ] = None


class OAuth(BaseModel):
    token_url: str
    client_id: str
    scopes: list[str]


class Certificate(BaseModel):
    subject: str
    expires_at: Time


class Webhook(BaseModel):
    id: int
    uid: str | None
    url: str
    description: str
    events: list[str]
    channels: list[str] | None
    filter: Filter
    template: Template
    headers: dict[str, str] = Field(
        description=f"`Authorization`, `X-Api-Key` and `X-Auth-Token` have the value `{custom_headers.MASK}`."
    )
    throttle_rate: int | None
    ordered: bool
    auto_recover: bool
    oauth: OAuth | None
    client_certificate: Certificate | None
    metadata: dict[str, str]
    enabled: bool
    failure_count: int = Field(description="Failed attempts in a row.")
    failing_since: Time | None = Field(description="The first failed attempt since the last success.")
    disabled_at: Time | None
    disabled_reason: str | None
    contract: str
    created_at: Time
    updated_at: Time
    warnings: list[str] = Field(description="What to know about its event types, and a certificate near its end.")


class WebhookWithSecret(Webhook):
    secret: str = Field(description="No other reply under `/v1` shows it.")


class WebhookHealth(BaseModel):
    state: str = Field(description="`new`, `working`, `failing`, `paused` or `off`.")
    failing_since: Time | None
    cause: str | None = Field(description="Of the latest attempt, if it failed.", examples=["timeout"])
    last_status: int | None
    advice: str | None
    waiting: int
    missed: int = Field(description="Deliveries that failed for good and are not recovered.")


class Webhooks(BaseModel):
    data: list[Webhook]
