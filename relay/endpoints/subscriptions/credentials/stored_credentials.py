"""Stores an endpoint's OAuth settings and client certificate, encrypted. Neither follows its URL to another host."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from relay.endpoints import encryption
from relay.endpoints.errors import Invalid
from relay.endpoints.models import Endpoint
from relay.endpoints.subscriptions import custom_headers
from relay.endpoints.subscriptions.credentials import client_certificates
from relay.transport import OAuthClient, urls
from relay.transport.result import TransportError


class OAuthSummary(NamedTuple):
    """The OAuth settings without their secret."""

    token_url: str
    client_id: str
    scopes: list[str]


def decrypt_oauth(stored: str) -> OAuthClient | None:
    """Returns None if there are no settings, or no key opens them."""
    if not (text := stored and encryption.decrypt(stored)):
        return None
    parts = json.loads(text)
    return OAuthClient(**parts | {"scopes": tuple(parts["scopes"])})


def oauth_summary(endpoint: Endpoint) -> OAuthSummary | None:
    client = decrypt_oauth(endpoint.encrypted_oauth)
    return OAuthSummary(client.token_url, client.client_id, list(client.scopes)) if client else None


def certificate_summary(endpoint: Endpoint) -> client_certificates.Summary | None:
    pem = endpoint.encrypted_certificate and encryption.decrypt(endpoint.encrypted_certificate)
    return client_certificates.summary(pem) if pem else None


def to_columns(stored: Endpoint, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Returns checked changes with columns in place of `oauth` and `client_certificate`. Raises `Invalid`.

    The caller has locked the stored endpoint, so that no other request can move it to another host meanwhile.
    """
    columns = dict(changes)
    moves = is_another_host(stored, columns.get("url", stored.url))
    if moves or "oauth" in columns:
        client = columns.pop("oauth", None)
        kept = None if moves else decrypt_oauth(stored.encrypted_oauth)
        columns["encrypted_oauth"] = _encrypted(_with_secret(client, kept)) if client else ""
    if moves or "client_certificate" in columns:
        pem = columns.pop("client_certificate", None)
        columns["encrypted_certificate"] = encryption.encrypt(pem) if pem else ""
        columns["certificate_expires_at"] = client_certificates.summary(pem).expires_at if pem else None
    if columns.get("encrypted_oauth", stored.encrypted_oauth):
        _require_free_header(columns.get("url", stored.url), columns.get("encrypted_headers", stored.encrypted_headers))
    return columns


def differ(stored: Endpoint, columns: Mapping[str, Any]) -> bool:
    """Returns whether the columns hold other credentials than the stored ones. Each encryption gives other text."""
    names = columns.keys() & {"encrypted_oauth", "encrypted_certificate"}
    return any(encryption.decrypt(columns[name]) != encryption.decrypt(getattr(stored, name)) for name in names)


def is_another_host(stored: Endpoint, url: str) -> bool:
    return _origin(url) != _origin(stored.url)


def _origin(url: str) -> urls.Origin | None:
    try:
        return urls.parse(url).origin
    except TransportError:  # a new endpoint has no URL yet
        return None


def _with_secret(client: OAuthClient, kept: OAuthClient | None) -> OAuthClient:
    """Adds the stored secret where none was given, but only for the token server and client that it was given for."""
    if client.client_secret:
        return client
    if not kept or (kept.token_url, kept.client_id) != (client.token_url, client.client_id):
        problem = _("is required, and must be given again when the host, the token URL or the client ID changes")
        raise Invalid("oauth.client_secret", problem)
    return replace(client, client_secret=kept.client_secret)


def _encrypted(client: OAuthClient) -> str:
    return encryption.encrypt(json.dumps(asdict(client)))


def _require_free_header(url: str, encrypted_headers: str) -> None:
    names = map(custom_headers.normal_name, custom_headers.decrypt(encrypted_headers) or {})
    if "authorization" in names or urls.parse(url).authorization:
        raise Invalid("oauth", _("cannot be used together with an Authorization header, or a password in the URL"))
