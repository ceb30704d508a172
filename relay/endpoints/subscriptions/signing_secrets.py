"""Generating, importing and replacing an endpoint's secret."""

from datetime import timedelta
from hmac import compare_digest
from typing import Any

from django.utils.crypto import get_random_string
from django.utils.translation import gettext as _

from relay.delivery import clock, sql
from relay.endpoints import contracts, encryption
from relay.endpoints.contracts import Contract
from relay.endpoints.contracts.base import base64_key
from relay.endpoints.errors import Conflict, Invalid
from relay.endpoints.formats.values import digest
from relay.endpoints.models import ApiKey, Endpoint
from relay.endpoints.subscriptions import fields, signals
from relay.endpoints.subscriptions.operational_types import OperationalType
from relay.text import tidy

MIN_LENGTH, MAX_LENGTH = 8, 256
MIN_KEY_BYTES, MAX_KEY_BYTES = 16, 128
MAX_GRACE = timedelta(days=7)

# Each one makes the signature header longer.
_MAX_OLD_SECRETS = 10
_ENCRYPTED_COLUMNS = ("secret", "encrypted_headers", "encrypted_oauth", "encrypted_certificate")


def generate() -> str:
    """Letters and digits in a multiple of four are also base64, so this secret suits every contract."""
    return f"whsec_{get_random_string(44)}"


def clean(given: Any, contract: Contract) -> str:
    """Checks a secret that a receiver has already."""
    secret = fields.clean_text(given, "secret", MAX_LENGTH)
    if contract.secret_is_base64:
        if tidy(secret).startswith(("whsk_", "whpk_")):
            raise Invalid(
                "secret", _("is an ed25519 key, which is not supported. Use a secret that starts with whsec_")
            )
        secret = f"whsec_{tidy(secret).removeprefix('whsec_')}"
        if not is_usable(secret, contract) or not MIN_KEY_BYTES <= len(base64_key(secret)) <= MAX_KEY_BYTES:
            problem = _("must be %(min)d to %(max)d bytes in base64, with or without whsec_ in front")
            raise Invalid("secret", problem % {"min": MIN_KEY_BYTES, "max": MAX_KEY_BYTES})
    elif len(secret) < MIN_LENGTH or not secret.isprintable():
        problem = _("must be %(min)d to %(max)d printable characters")
        raise Invalid("secret", problem % {"min": MIN_LENGTH, "max": MAX_LENGTH})
    return secret


def is_usable(secret: str, contract: Contract) -> bool:
    """Returns False if the contract needs base64 and the secret is not, as can happen when the contract changes."""
    try:
        return not contract.secret_is_base64 or bool(base64_key(secret))
    except ValueError:
        return False


def is_current(endpoint: Endpoint, secret: Any) -> bool:
    """Returns whether this is the endpoint's current secret."""
    current = encryption.decrypt(endpoint.secret)
    return isinstance(secret, str) and current is not None and compare_digest(digest(secret), digest(current))


def reveal(endpoint: Endpoint) -> str:
    """Returns the current secret, unless it is an API key, which would give its reader that key's scopes."""
    if not (secret := encryption.decrypt(endpoint.secret)):
        raise Conflict(_("The secret cannot be decrypted. Replace it with a new one"), "unreadable_secret")
    if ApiKey.objects.filter(digest=digest(secret)).exists():
        raise Conflict(_("This endpoint is signed with an API key, which is never shown again"), "not_applicable")
    return secret


def roll(endpoint: Endpoint, secret: Any = None, grace_seconds: Any = None) -> str:
    """Replaces the secret with the given one, or with a new one, and returns it.

    The old secret signs beside it for `grace_seconds`, or by default for as long as the contract says.
    """
    contract = contracts.named(endpoint.contract)
    if secret is None and endpoint.api_key_id:
        message = _("This endpoint is signed with its API key. Import a secret, or register it with another key")
        raise Conflict(message, "not_applicable")
    new_secret = generate() if secret is None else clean(secret, contract)
    _replace(endpoint.pk, new_secret, _clean_grace(grace_seconds, contract))
    endpoint.refresh_from_db(fields=["secret", "old_secrets", "changed_at"])
    return new_secret


@sql.transaction
def reencrypt(pk: int) -> bool:
    """Encrypts all that an endpoint keeps secret under the first key. Returns False if no key opens a part."""
    if not (endpoint := Endpoint.objects.select_for_update().filter(pk=pk).first()):
        return True
    stored = {column: getattr(endpoint, column) for column in _ENCRYPTED_COLUMNS}
    Endpoint.objects.filter(pk=pk).update(
        old_secrets=[[_reencrypted(old), until] for old, until in _still_signing(endpoint.old_secrets)],
        **{column: _reencrypted(text) for column, text in stored.items()},
    )
    return all(encryption.decrypt(text) for text in stored.values() if text)


def _reencrypted(stored: str) -> str:
    """Encrypts a value again. One that no key opens stays as it is, since its key may come back."""
    text = encryption.decrypt(stored)
    return encryption.encrypt(text) if text else stored


def _clean_grace(given: Any, contract: Contract) -> float:
    if given is None:
        return contract.secret_overlap.total_seconds()
    limit = int(MAX_GRACE.total_seconds())
    if isinstance(given, bool) or not isinstance(given, int) or not 0 <= given <= limit:
        raise Invalid("grace_seconds", _("must be a whole number from 0 to %(limit)d") % {"limit": limit})
    if given and not contract.secret_overlap:
        problem = _("must be 0, because a request under the contract %(name)s carries only one signature")
        raise Invalid("grace_seconds", problem % {"name": contract.name})
    return given


@sql.transaction
def _replace(pk: int, secret: str, grace_seconds: float) -> None:
    endpoint, now = Endpoint.objects.select_for_update().get(pk=pk), clock.now()
    old_secrets = []
    if grace_seconds:
        candidates = [(endpoint.secret, now.timestamp() + grace_seconds), *endpoint.old_secrets]
        old_secrets = [old for old in _still_signing(candidates) if encryption.decrypt(old[0]) != secret]
    Endpoint.objects.filter(pk=pk).update(
        secret=encryption.encrypt(secret), old_secrets=old_secrets[:_MAX_OLD_SECRETS], changed_at=now
    )
    signals.report(OperationalType.ENDPOINT_UPDATED, [pk])


def _still_signing(old_secrets: list[tuple[str, float]]) -> list[tuple[str, float]]:
    return [(stored, until) for stored, until in old_secrets if until > clock.now().timestamp()]
