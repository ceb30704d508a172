"""Issuing, changing and revoking the keys of the caller's account or, with no account, of the platform.

Only a key's digest is stored, which is enough for text this random.
"""

import re
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple

from django.db import IntegrityError
from django.db.models import QuerySet
from django.db.transaction import atomic
from django.utils.crypto import get_random_string
from django.utils.translation import gettext as _

from relay.delivery import clock, sql
from relay.endpoints.errors import Conflict, FieldConflict, Forbidden, Invalid
from relay.endpoints.formats import values
from relay.endpoints.models import Account, ApiKey, Endpoint, Scope
from relay.endpoints.services import endpoints, history
from relay.endpoints.services.callers import ACCOUNT_SCOPES, Caller
from relay.endpoints.services.permissions import Operation
from relay.endpoints.subscriptions import switches
from relay.endpoints.subscriptions.fields import clean_text
from relay.reasons import gettext_noop
from relay.text import tidy

MAX_KEYS = 100
"""A customer can issue keys until its account has this many."""

_MAX_NAME_LENGTH = 100
# Visible ASCII, since a key travels in a header.
_IMPORTABLE = re.compile(r"[!-~]{16,256}")


class Issued(NamedTuple):
    key: ApiKey
    text: str
    """It cannot be read again."""


def active(caller: Caller) -> QuerySet[ApiKey]:
    """Returns the keys that are not revoked, oldest first."""
    return _keys(caller.authorize(Operation.READ_KEYS)).filter(revoked_at=None).order_by("pk")


def without_endpoint(caller: Caller) -> QuerySet[ApiKey]:
    """Returns the active keys that could sign for a new endpoint."""
    return _keys(caller.authorize(Operation.ADD_ENDPOINT)).filter(revoked_at=None, endpoint=None).order_by("pk")


def signed_endpoints(chosen: Sequence[ApiKey]) -> list[Endpoint]:
    """Returns the endpoints that these keys sign for, with only their ids."""
    return list(Endpoint.objects.filter(api_key__in=chosen).only("pk").order_by("pk"))


def get(caller: Caller, key_id: int) -> ApiKey:
    return _keys(caller.authorize(Operation.READ_KEYS)).get(pk=key_id)


def named(caller: Caller, name: str) -> ApiKey:
    """Finds a key by its text, its id, or its start as a page prints it. Raises `Invalid` unless just one fits."""
    all_keys, name = _keys(caller.authorize(Operation.READ_KEYS)), tidy(name).removeprefix("Bearer ")
    if by_text := all_keys.filter(digest=values.digest(name)).first():
        return by_text
    start = name.removesuffix("...")  # `tidy` spells an ellipsis so
    # The column's collation ignores letter case.
    found = {key for key in all_keys.filter(start=start) if key.start == start} if start.isascii() else set()
    if number := re.fullmatch(r"(?:key_)?([0-9]{1,18})", name):
        found.update(all_keys.filter(pk=number[1]))
    if len(found) > 1:
        raise Invalid("key", f"fits several keys. Give one as key_ and its id: {sorted(key.pk for key in found)}")
    if not found:
        raise Invalid("key", "is not the text, the id or the start of any key")
    return found.pop()


def issue(caller: Caller, name: str = "", scopes: Sequence[str] | None = None, existing: str | None = None) -> Issued:
    """Issues a new key, or imports one that the customer already has. By default a platform key only publishes."""
    account = caller.authorize(Operation.ISSUE_KEY).account
    if existing is not None:
        caller.authorize(Operation.IMPORT_KEY)
    if caller.is_customer and active(caller).count() >= MAX_KEYS:
        raise Conflict(_("You can have %(limit)d API keys. Revoke one first") % {"limit": MAX_KEYS}, "too_many")
    if scopes is None:
        scopes = list(ACCOUNT_SCOPES) if account else [Scope.PUBLISH]
    key = ApiKey(account=account, name=clean_text(name, "name", _MAX_NAME_LENGTH))
    key.scopes = _allowed_scopes(caller, key, scopes)
    text = f"{'rak' if account else 'rpk'}_{get_random_string(40)}" if existing is None else _checked_import(existing)
    key.start = text[: min(10, len(text) // 4)]
    key.digest = values.digest(text)
    try:
        with atomic():
            key.save()
    except IntegrityError:
        if account and not Account.objects.filter(pk=account.pk).exists():
            raise Account.DoesNotExist from None
        raise FieldConflict("key", _("is in use already, or was revoked"), "key_taken") from None
    history.record_addition(caller, key, ["name", "scopes"])
    return Issued(key, text)


@sql.transaction
def change(caller: Caller, key_id: int, fields: Mapping[str, Any]) -> None:
    """Changes a key's `name`, its `scopes`, or both."""
    key = _keys(caller.authorize(Operation.CHANGE_KEY)).get(pk=key_id)
    before = copy(key)
    if "name" in fields:
        key.name = clean_text(fields["name"], "name", _MAX_NAME_LENGTH)
    if "scopes" in fields:
        key.scopes = _allowed_scopes(caller.authorize(Operation.CHOOSE_SCOPES), key, fields["scopes"])
    key.save(update_fields=list(fields))
    history.record_change(caller, before, key, fields)


@sql.transaction
def revoke(caller: Caller, key_id: int) -> bool:
    """Revokes a key, and switches off the endpoint that it signs for. Returns False if it was revoked already."""
    key = _keys(caller.authorize(Operation.CHANGE_KEY)).get(pk=key_id)
    if revoked := ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=clock.now()):
        history.record(caller, key, "Revoked.")
    for endpoint in signed_endpoints([key]):
        switches.switch_off(endpoint.pk, gettext_noop("Its API key was revoked"))
    return bool(revoked)


@sql.transaction
def delete(caller: Caller, key_id: int) -> None:
    """Deletes a key, and the endpoint that it signs for."""
    key = _keys(caller.authorize(Operation.DELETE_KEY)).get(pk=key_id)
    for endpoint in Endpoint.objects.filter(api_key=key):
        endpoints.delete(caller, endpoint.pk)
    history.record_deletion(caller, key)
    key.delete()


def checked_scopes(account: Account | None, scopes: Sequence[str]) -> list[str]:
    """Returns the scopes to store for an account's key or, with no account, a platform key. Raises `Invalid`."""
    allowed = [Scope.READ.value, Scope.WRITE.value] if account else [Scope.PUBLISH.value, Scope.MANAGE.value]
    chosen = {values.keyword(scope) for scope in scopes}
    if not chosen or not chosen <= set(allowed):
        raise Invalid("scopes", _("must be one or more of %(choices)s") % {"choices": ", ".join(allowed)})
    return [scope for scope in allowed if scope in chosen]


def _checked_import(given: str) -> str:
    if not _IMPORTABLE.fullmatch(text := tidy(values.text(given, "key", 1000))):
        raise Invalid("key", _("must have 16 to 256 ASCII characters, with no spaces"))
    return text


def _keys(caller: Caller) -> QuerySet[ApiKey]:
    return caller.account.keys.all() if caller.account else ApiKey.objects.all()


def _allowed_scopes(caller: Caller, key: ApiKey, given: Sequence[str]) -> list[str]:
    """Checks the scopes. Nobody can make a key that may do more than they may."""
    scopes = checked_scopes(key.account, given)
    if Scope.MANAGE in scopes:
        caller.authorize(Operation.GIVE_PLATFORM_SCOPE)
    if caller.is_customer and not all(caller.capabilities.issuperset(ACCOUNT_SCOPES[scope]) for scope in scopes):
        raise Forbidden(_("A key cannot allow more than your link does"))
    return scopes
