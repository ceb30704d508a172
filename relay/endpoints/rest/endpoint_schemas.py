"""An endpoint in the requests and replies of both APIs."""

from typing import Any, Self

from pydantic import BaseModel, Field, SkipValidation

from relay.endpoints import contracts
from relay.endpoints.models import Endpoint
from relay.endpoints.rest.schemas import OrNull, Out, TimeOut, optional
from relay.endpoints.services import health, limits
from relay.endpoints.subscriptions import custom_headers, event_types, fields, filters, signing_secrets
from relay.endpoints.subscriptions.credentials import stored_credentials


class SettingsIn(BaseModel):
    """It only describes the fields. `subscriptions.registry` checks them, as it does for the forms."""

    url: SkipValidation[str | None] = optional("A new URL starts with no failures.", maxLength=fields.MAX_URL_LENGTH)
    description: SkipValidation[str | None] = optional("For people.", maxLength=fields.MAX_DESCRIPTION_LENGTH)
    uid: SkipValidation[str | None] = optional("Your own id for it.", "billing", maxLength=fields.MAX_UID_LENGTH)
    metadata: SkipValidation[dict[str, str] | None] = optional("Your own notes, which are never sent.")
    channels: SkipValidation[list[str] | None] = optional(
        "With any, it gets only events that share one.", maxItems=fields.MAX_CHANNELS
    )
    filter: SkipValidation[dict[str, Any] | None] = optional(
        "Conditions on the data, which must all hold. Each path takes a value, a list, `min` and `max`, or `prefix`.",
        {"order.currency": ["JPY", "VND"], "total": {"min": 100}},
        maxProperties=filters.MAX_CONDITIONS,
    )
    template: Any = optional(
        "A JSON value that becomes the body, with placeholders in its strings. `{}` removes it.",
        {"text": "Order {{data.id}}: {{type}}", "total": "{{data.total}}"},
    )
    headers: SkipValidation[dict[str, str] | None] = optional(
        f"Sent with every request. This replaces all of them, but `{custom_headers.MASK}` keeps a stored value.",
        {"X-Team": "billing"},
        maxProperties=custom_headers.MAX_HEADERS,
    )
    ordered: SkipValidation[bool | None] = optional("One request at a time, oldest event first.")
    auto_recover: SkipValidation[bool | None] = optional(
        "Once it answers again, what failed in the last 3 days is sent."
    )
    client_certificate: SkipValidation[str | None] = optional(
        "For mutual TLS: a chain and its key, in PEM. An empty string removes it, as does a `url` on another host."
    )
    secret: SkipValidation[str | None] = optional(
        "A secret that the receiver has already. Under `standard` and `svix` it is base64, after an optional `whsec_`.",
        maxLength=signing_secrets.MAX_LENGTH,
    )


class OAuth(Out):
    token_url: str
    client_id: str
    scopes: list[str]


class Certificate(Out):
    subject: str
    expires_at: TimeOut


class SettingsOut(Out):
    uid: OrNull[str]
    url: str
    description: str
    channels: OrNull[list[str]]
    filter: OrNull[dict[str, Any]]
    template: Any
    throttle_rate: int | None
    ordered: bool
    auto_recover: bool
    oauth: OAuth | None
    client_certificate: Certificate | None
    metadata: dict[str, str]
    disabled_reason: OrNull[str]
    created_at: TimeOut
    updated_at: TimeOut
    warnings: list[str] = Field(description="What to know about its event types, and a certificate near its end.")

    @classmethod
    def with_credentials(cls, endpoint: Endpoint, **more: Any) -> Self:
        oauth = stored_credentials.oauth_summary(endpoint)
        certificate = stored_credentials.certificate_summary(endpoint)
        contract = contracts.installed().get(endpoint.contract)
        warnings = event_types.warnings(endpoint.events, contract) if contract else []
        if certificate and certificate.warning:
            warnings.append(certificate.warning)
        return cls.read(endpoint, oauth=oauth, client_certificate=certificate, warnings=warnings, **more)


class EndpointHealth(Out):
    state: str = Field(description="`new`, `working`, `failing`, `paused` or `off`.")
    failing_since: TimeOut | None = Field(
        serialization_alias="failSince", description="The first failed attempt since the last success."
    )
    cause: str | None = Field(description="Of the latest attempt, if it failed.", examples=["timeout"])
    last_status: int | None = Field(serialization_alias="responseStatusCode")
    advice: OrNull[str] = Field(description="What the customer can do about that cause.")
    waiting: int
    missed: int = Field(description=f"Deliveries that failed for good and are not recovered, up to {limits.MAX_COUNT}.")

    @classmethod
    def of(cls, found: health.Health, **more: Any) -> Self:
        failure = found.last_failure
        return cls.read(
            found,
            failing_since=found.endpoint.failing_since,
            cause=failure and failure.cause,
            last_status=failure and failure.http_status,
            **more,
        )
