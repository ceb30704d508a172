"""Checks an endpoint's OAuth settings. No message here quotes the client secret."""

import re
from typing import Any

from django.utils.translation import gettext as _

from relay.endpoints.errors import Invalid
from relay.endpoints.formats.values import quoted
from relay.endpoints.subscriptions import fields
from relay.transport import OAuthClient, urls

MAX_TEXT_LENGTH = 2048
MAX_SCOPES_LENGTH = 4096

_PARTS = ("token_url", "client_id", "client_secret", "scopes")
_SCOPE = re.compile(r"[!#-\[\]-~]+")  # RFC 6749, section 3.3


def clean(given: Any) -> OAuthClient:
    """Checks the settings. The secret is empty if none was given. A refusal's field is like `oauth.token_url`."""
    if not isinstance(given, dict):
        raise Invalid("oauth", _("must be an object"))
    if unknown := given.keys() - _PARTS:
        raise Invalid("oauth", _("has no field %(name)s") % {"name": quoted(min(unknown))})
    if not (client_id := _text(given, "client_id")):
        raise Invalid("oauth.client_id", _("is required, as a string"))
    secret, scopes = _text(given, "client_secret"), _scopes(given.get("scopes"))
    return OAuthClient(_token_url(given.get("token_url")), client_id, secret, scopes)


def _text(given: dict[str, Any], part: str) -> str:
    return "" if given.get(part) is None else fields.clean_text(given[part], f"oauth.{part}", MAX_TEXT_LENGTH)


def _token_url(given: Any) -> str:
    try:
        url = fields.clean_url(given)
    except Invalid as invalid:
        raise Invalid("oauth.token_url", invalid.problem, invalid.code) from None
    if urls.parse(url).authorization:
        raise Invalid("oauth.token_url", _("cannot hold a user name or password"))
    return url


def _scopes(given: Any) -> tuple[str, ...]:
    """Takes a list, or one string with spaces or commas between the scopes."""
    texts = [given] if isinstance(given, str) else [] if given is None else given
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise Invalid("oauth.scopes", _("must be a list of strings"))
    joined = fields.clean_text(" ".join(texts), "oauth.scopes", MAX_SCOPES_LENGTH)
    scopes = fields.split_list(joined, "oauth.scopes") if isinstance(given, str) else joined.split()
    for scope in scopes:
        if not _SCOPE.fullmatch(scope):
            problem = _("%(name)s is not a scope, which has only ASCII characters and no quotes")
            raise Invalid("oauth.scopes", problem % {"name": quoted(scope)})
    return tuple(dict.fromkeys(scopes))
