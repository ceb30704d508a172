"""An endpoint, as requests give it and replies show it."""

from typing import Any, Literal, Self

from pydantic import Field

from relay.endpoints.contracts import EVERY_TYPE
from relay.endpoints.errors import Invalid
from relay.endpoints.models import Endpoint
from relay.endpoints.platform_api import ids
from relay.endpoints.platform_api.schemas import (
    In,
    JsonObject,
    NullableStringMap,
    Out,
    OwnIn,
    StringMap,
    Strings,
    TimeOut,
    use_current_name,
    without_nulls,
)
from relay.endpoints.subscriptions.credentials import stored_credentials


class OAuthIn(OwnIn):
    token_url: str = Field(examples=["https://auth.example.com/token"])
    client_id: str
    client_secret: str | None = Field(None, description="It may be left out while the hosts and `clientId` stay.")
    scopes: Strings | str | None = None


class OAuthOut(Out):
    token_url: str
    client_id: str
    scopes: list[str]


class CertificateOut(Out):
    subject: str
    expires_at: TimeOut


class EndpointPatch(In):
    url: str | None = None
    description: str | None = None
    uid: str | None = Field(None, description="Your own id for it, unique within its application.")
    disabled: bool | None = None
    event_types: Strings | None = Field(
        None, description="Names in the catalogue, or patterns. By default, all.", examples=[["order.*"]]
    )
    filter_types: Strings | None = Field(None, json_schema_extra={"deprecated": True})
    channels: Strings | None = Field(None, description="It gets only messages that have one of them. By default, all.")
    throttle_rate: int | None = Field(None, description="Requests a second, across all workers.")
    rate_limit: int | None = Field(None, json_schema_extra={"deprecated": True})
    metadata: StringMap | None = None
    secret: str | None = Field(None, description="A secret that the receiver has already. By default, a new one.")
    headers: StringMap | None = Field(None, description="Sent with every request.")
    filter: JsonObject | None = Field(
        None, description="Conditions on the payload, which must all hold.", examples=[{"total": {"min": 100}}]
    )
    template: Any = Field(
        None, description="A JSON value that becomes the body.", examples=[{"text": "Order {{data.id}}: {{type}}"}]
    )
    ordered: bool | None = Field(None, description="One request at a time, oldest message first.")
    auto_recover: bool | None = Field(
        None, description="Once it answers again, what failed in the last 3 days is sent."
    )
    oauth: OAuthIn | None = Field(None, description="The client-credentials grant. A `url` on another host removes it.")
    client_certificate: str | None = Field(
        None, description="For mutual TLS: a chain and its key, in PEM. A `url` on another host removes it."
    )
    version: Literal[1] | None = Field(None, json_schema_extra={"deprecated": True})

    def endpoint_fields(self) -> dict[str, Any]:
        """Returns the given fields under the names that `subscriptions.registry` has for them."""
        fields = without_nulls(self.given(), "url", "disabled", "secret", "ordered", "auto_recover")
        fields.pop("version", None)
        use_current_name(fields, "filter_types", "event_types")
        use_current_name(fields, "rate_limit", "throttle_rate")
        if fields.get("event_types") == []:
            # A list from which the last type was removed must not subscribe to everything.
            raise Invalid("event_types", "must name at least one event type, or be null for the contract's default")
        if "event_types" in fields:
            fields["events"] = fields.pop("event_types")
        if self.oauth:
            fields["oauth"] = self.oauth.given()
        if "disabled" in fields:
            fields["enabled"] = not fields.pop("disabled")
        return fields


class EndpointIn(EndpointPatch):
    url: str = Field(examples=["https://example.com/webhooks"])


class EndpointOut(Out):
    id: str
    uid: str | None
    url: str
    description: str
    disabled: bool
    disabled_reason: str | None
    event_types: list[str] | None
    filter_types: list[str] | None
    channels: list[str] | None
    throttle_rate: int | None
    rate_limit: int | None
    metadata: dict[str, str]
    filter: JsonObject | None
    template: Any
    ordered: bool
    auto_recover: bool
    oauth: OAuthOut | None
    client_certificate: CertificateOut | None
    version: int
    created_at: TimeOut
    updated_at: TimeOut

    @classmethod
    def of(cls, endpoint: Endpoint, **more: Any) -> Self:
        types = None if EVERY_TYPE in endpoint.events else endpoint.events
        oauth = stored_credentials.oauth_summary(endpoint)
        certificate = stored_credentials.certificate_summary(endpoint)
        return cls(
            id=ids.ENDPOINT.write(endpoint.pk),
            uid=endpoint.uid or None,
            url=endpoint.url,
            description=endpoint.description,
            disabled=not endpoint.enabled,
            disabled_reason=endpoint.disabled_reason or None,
            event_types=types,
            filter_types=types,
            channels=endpoint.channels or None,
            throttle_rate=endpoint.throttle_rate,
            rate_limit=endpoint.throttle_rate,
            metadata=endpoint.metadata,
            filter=endpoint.filter or None,
            template=endpoint.template,
            ordered=endpoint.ordered,
            auto_recover=endpoint.auto_recover,
            oauth=OAuthOut(**oauth._asdict()) if oauth else None,
            client_certificate=CertificateOut(**certificate._asdict()) if certificate else None,
            version=1,
            created_at=endpoint.created_at,
            updated_at=endpoint.updated_at,
            **more,
        )


class RotateIn(In):
    key: str | None = Field(None, description="By default, a new one is made.")
    grace_period_seconds: int | None = Field(
        None, description="How long the old secret signs beside it: up to 7 days. By default, what the contract says."
    )


class SecretOut(Out):
    key: str


class HeadersIn(In):
    headers: StringMap = Field(examples=[{"X-Team": "billing"}])


class HeadersPatch(In):
    headers: NullableStringMap = Field(default_factory=dict, description="Null removes a header.")
    delete_headers: Strings | None = None


class HeadersOut(Out):
    headers: dict[str, str]
    sensitive: list[str] = Field(description="The names of those whose values are never given back.")
