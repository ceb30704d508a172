"""API keys. Only a digest is stored, which is enough for text this random."""

import json
import re
from collections.abc import Sequence
from datetime import timedelta

from django.db import DEFAULT_DB_ALIAS, IntegrityError
from django.db.transaction import atomic
from django.utils.crypto import get_random_string
from django.utils.translation import gettext as _

from relay.delivery import clock, sql
from relay.endpoints.errors import FieldConflict, Invalid
from relay.endpoints.formats import values
from relay.endpoints.models import Account, ApiKey, Endpoint, Scope
from relay.endpoints.subscriptions import switches
from relay.endpoints.subscriptions.fields import clean_text
from relay.reasons import gettext_noop
from relay.text import tidy

_USE_NOTED_EVERY = timedelta(minutes=1)
# Visible ASCII, since a key travels in a header.
_IMPORTABLE = re.compile(r"[!-~]{16,256}")


def issue(key: ApiKey, existing: str | None = None) -> str:
    """Checks and saves a new key, and returns its text, which cannot be read again.

    `existing` imports a key that the customer already has. A key with no scopes gets the default ones.
    """
    key.name = checked_name(key.name)
    key.scopes = checked_scopes(key.account, key.scopes or default_scopes(key.account))
    text = (
        f"{'rak' if key.account else 'rpk'}_{get_random_string(40)}" if existing is None else _checked_import(existing)
    )
    key.start = text[: min(10, len(text) // 4)]
    key.digest = values.digest(text)
    try:
        with atomic():
            key.save()
    except IntegrityError:
        if key.account_id and not Account.objects.filter(pk=key.account_id).exists():
            raise Account.DoesNotExist from None
        raise FieldConflict("key", _("is in use already, or was revoked"), "key_taken") from None
    return text


def allowed_scopes(account: Account | None) -> list[str]:
    """Returns the scopes that an account's key can have or, with no account, a platform key."""
    return [Scope.READ.value, Scope.WRITE.value] if account else [Scope.PUBLISH.value, Scope.MANAGE.value]


def default_scopes(account: Account | None) -> list[str]:
    """Returns the scopes of a key that was given none. A platform key then only publishes."""
    return allowed_scopes(account) if account else [Scope.PUBLISH.value]


def checked_name(given: object) -> str:
    return clean_text(given, "name", 100)


def checked_scopes(account: Account | None, scopes: Sequence[str]) -> list[str]:
    """Returns the scopes to store, or raises `Invalid`."""
    allowed = allowed_scopes(account)
    chosen = {values.keyword(scope) for scope in scopes}
    if not chosen or not chosen <= set(allowed):
        raise Invalid("scopes", _("must be one or more of %(choices)s") % {"choices": ", ".join(allowed)})
    return [scope for scope in allowed if scope in chosen]


def find(text: str) -> ApiKey | None:
    """Returns the key with this text, unless it is revoked, and notes that it was used."""
    # Every API request starts here, and the ORM's query would cost as much as publishing an event does.
    query = "SELECT id, account_id, scopes, last_used_at FROM relay_api_key WHERE digest = %s AND revoked_at IS NULL"
    for pk, account_id, scopes, last_used_at in sql.select(query, [values.digest(text)]):
        if not last_used_at or sql.aware(last_used_at) < clock.now() - _USE_NOTED_EVERY:
            ApiKey.objects.filter(pk=pk).update(last_used_at=clock.now())
        return ApiKey.from_db(DEFAULT_DB_ALIAS, ["id", "account_id", "scopes"], [pk, account_id, json.loads(scopes)])
    return None


@sql.transaction
def revoke(key: ApiKey) -> bool:
    """Revokes the key, and switches off the endpoint that it signs for. Returns False if it was revoked already."""
    revoked = ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=clock.now())
    for endpoint in Endpoint.objects.filter(api_key=key).values_list("pk", flat=True):
        switches.switch_off(endpoint, gettext_noop("Its API key was revoked"))
    return bool(revoked)


def _checked_import(given: str) -> str:
    if not _IMPORTABLE.fullmatch(text := tidy(values.text(given, "key", 1000))):
        raise Invalid("key", _("must have 16 to 256 ASCII characters, with no spaces"))
    return text
