"""An endpoint, as requests give it and replies show it."""

from typing import Any, Literal, Self

from pydantic import Field

from relay.endpoints.contracts import EVERY_TYPE
from relay.endpoints.errors import Invalid
from relay.endpoints.models import Endpoint
from relay.endpoints.platform_api import ids
from relay.endpoints.platform_api.schemas import (
    In,
    NullableStringMap,
    OwnIn,
    StringMap,
    Strings,
    use_current_name,
    without_nulls,
)
from relay.endpoints.rest.endpoint_schemas import SettingsIn, SettingsOut
from relay.endpoints.rest.schemas import Out


class OAuthIn(OwnIn):
    token_url: str = Field(examples=["https://auth.example.com/token"])
    client_id: str
    client_secret: str | None = Field(None, description="It may be left out while the hosts and `clientId` stay.")
    scopes: Strings | str | None = None


class EndpointPatch(SettingsIn, In):
    disabled: bool | None = None
    event_types: Strings | None = Field(
        None, description="Names in the catalogue, or patterns. By default, all.", examples=[["order.*"]]
    )
    filter_types: Strings | None = Field(None, json_schema_extra={"deprecated": True})
    throttle_rate: int | None = Field(None, description="Requests a second, across all workers.")
    rate_limit: int | None = Field(None, json_schema_extra={"deprecated": True})
    oauth: OAuthIn | None = Field(None, description="The client-credentials grant. A `url` on another host removes it.")
    version: Literal[1] | None = Field(None, json_schema_extra={"deprecated": True})

    def endpoint_fields(self) -> dict[str, Any]:
        """Returns the given fields under the names that `subscriptions.registry` has for them."""
        fields = without_nulls(self.given(), "url", "disabled", "secret", "ordered", "auto_recover")
        fields.pop("version", None)
        if isinstance(shown := fields.get("client_certificate"), dict) and shown.keys() == {"subject", "expiresAt"}:
            del fields["client_certificate"]  # the endpoint is sent back as it was read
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


class EndpointOut(SettingsOut):
    id: str
    disabled: bool
    event_types: list[str] | None
    filter_types: list[str] | None
    rate_limit: int | None
    version: int

    @classmethod
    def of(cls, endpoint: Endpoint, **more: Any) -> Self:
        types = None if EVERY_TYPE in endpoint.events else endpoint.events
        return cls.with_credentials(
            endpoint,
            id=ids.ENDPOINT.write(endpoint.pk),
            disabled=not endpoint.enabled,
            event_types=types,
            filter_types=types,
            rate_limit=endpoint.throttle_rate,
            version=1,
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
