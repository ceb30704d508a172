"""Reads the signing secrets that the host stores with Laravel's `Crypt::encrypt`."""

import hmac
import json
import re
from base64 import b64decode
from functools import lru_cache

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7

from relay.reasons import gettext_noop

WRONG_KEY = gettext_noop("LARAVEL_APP_KEY does not open the signing secret")
OTHER_CIPHER = gettext_noop("The host encrypted the signing secret with AES-GCM, and the relay reads only AES-256-CBC")

_SERIALIZED_SECRET = re.compile(rb's:38:"(whsec_[A-Za-z0-9]{32})";')


class UnreadableSecret(Exception):
    """The message tells operators why, and holds nothing of the secret."""


def parse_key(text: str) -> bytes:
    prefix, _, encoded = text.partition(":")
    key = b64decode(encoded.strip(), validate=True) if prefix.lower() == "base64" else text.encode()
    if len(key) != 32:
        raise ValueError("an app key has 32 bytes")
    return key


@lru_cache(maxsize=16_384)
def open_secret(stored: str | None, keys: tuple[bytes, ...]) -> str:
    if not stored or not stored.strip():
        raise UnreadableSecret(gettext_noop("The bot has no signing secret"))
    try:
        payload = json.loads(b64decode(stored.strip(), validate=True))
        # With an AES-GCM cipher Laravel stores a tag and an empty MAC. With AES-CBC it is the other way round.
        if payload.get("tag") and not payload.get("mac"):
            raise UnreadableSecret(OTHER_CIPHER)
        iv, value, mac = (payload[part].encode() for part in ("iv", "value", "mac"))
        key = next((key for key in keys if hmac.compare_digest(_mac(key, iv + value), mac)), None)
        if key is None:
            raise UnreadableSecret(WRONG_KEY)
        plaintext = _decrypt(key, b64decode(iv, validate=True), b64decode(value, validate=True))
    except (ValueError, TypeError, KeyError, AttributeError):
        raise UnreadableSecret(gettext_noop("The signing secret is not in Laravel's encrypted form")) from None
    if not (match := _SERIALIZED_SECRET.fullmatch(plaintext)):
        raise UnreadableSecret(
            gettext_noop("The signing secret decrypts, but not to a serialized whsec_ and 32 letters and digits")
        )
    return match[1].decode()


def _mac(key: bytes, message: bytes) -> bytes:
    return hmac.digest(key, message, "sha256").hex().encode()


def _decrypt(key: bytes, iv: bytes, ciphertext: bytes) -> bytes:
    cipher, padding = Cipher(algorithms.AES(key), modes.CBC(iv)).decryptor(), PKCS7(128).unpadder()
    return padding.update(cipher.update(ciphertext) + cipher.finalize()) + padding.finalize()
