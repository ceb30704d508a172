"""Stores a secret as the host does, with the steps of Laravel's `Crypt::encrypt`."""

import hmac
import json
import os
from base64 import b64encode

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7


def encrypt(secret: str, app_key: bytes) -> str:
    padding, raw_iv = PKCS7(128).padder(), os.urandom(16)
    serialized = b's:%d:"%b";' % (len(secret.encode()), secret.encode())
    cipher = Cipher(algorithms.AES(app_key), modes.CBC(raw_iv)).encryptor()
    iv, value = b64encode(raw_iv), b64encode(cipher.update(padding.update(serialized) + padding.finalize()))
    payload = {"iv": iv.decode(), "value": value.decode(), "mac": hmac.digest(app_key, iv + value, "sha256").hex()}
    return b64encode(json.dumps(payload).encode()).decode()
