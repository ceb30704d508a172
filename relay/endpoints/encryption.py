"""Endpoint secrets at rest."""

import base64
import hmac
from functools import lru_cache

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings


def encrypt(secret: str) -> str:
    """Encrypts text under the first key."""
    return _cipher(_keys()).encrypt(secret.encode()).decode()


def decrypt(stored: str) -> str | None:
    """Returns the text, or None if no key opens it."""
    return _decrypt(_keys(), stored)


def decrypt_uncached(stored: str) -> str | None:
    """Decrypts a value that is large or is read only once, and so should not be cached."""
    return _decrypt.__wrapped__(_keys(), stored)


def _keys() -> tuple[str, ...]:
    """Returns the keys, of which the first encrypts. `SECRET_KEY` is always last, so naming a key loses no secret."""
    return (*settings.RELAY_ENCRYPTION_KEYS, settings.SECRET_KEY)


@lru_cache(maxsize=16_384)
def _decrypt(keys: tuple[str, ...], stored: str) -> str | None:
    try:
        return _cipher(keys).decrypt(stored.encode()).decode()
    except InvalidToken:
        return None


@lru_cache(maxsize=4)
def _cipher(keys: tuple[str, ...]) -> MultiFernet:
    derived = (hmac.digest(key.encode(), b"webhook-relay endpoint secrets", "sha256") for key in keys)
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in derived])
