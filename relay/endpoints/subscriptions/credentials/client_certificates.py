"""Checks and describes an endpoint's client certificate. No message here quotes its key."""

import base64
import re
import ssl
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from django.utils.translation import gettext as _

from relay import languages
from relay.delivery import clock
from relay.endpoints.errors import Invalid
from relay.transport.tls import load_client_certificate

MAX_LENGTH = 32_768
MAX_RSA_BITS = 4096
WARNING_PERIOD = timedelta(days=30)

_CLOCK_SLACK = timedelta(minutes=5)
_BLOCK = re.compile(r"-----BEGIN ([A-Z ]{1,40})-----((?:(?!-----).)*)-----END \1-----", re.DOTALL)
# PEM that went through a one-line field or a JSON file has spaces or \n in place of its line ends.
_LINE_ENDS = re.compile(r"\s|\\[rn]")


class Summary(NamedTuple):
    """All that is ever shown of a certificate."""

    subject: str
    expires_at: datetime

    @property
    def description(self) -> str:
        return _("%(subject)s, valid until %(time)s") % {
            "subject": self.subject,
            "time": languages.zoned_time(self.expires_at),
        }

    @property
    def warning(self) -> str:
        """A sentence about its end, if that is near or past."""
        values = {"time": languages.zoned_time(self.expires_at)}
        if self.expires_at <= clock.now():
            return _("The client certificate expired at %(time)s. Replace it.") % values
        if self.expires_at <= clock.now() + WARNING_PERIOD:
            return _("The client certificate expires at %(time)s. Replace it before then.") % values
        return ""


def clean(given: Any) -> str:
    """Returns the PEM to store: the certificate, the rest of its chain, and the key. They may come in any order."""
    if not isinstance(given, str):
        raise _invalid(_("must be a string"))
    if len(given) > MAX_LENGTH:
        raise _invalid(_("is longer than %(limit)d characters") % {"limit": MAX_LENGTH})
    blocks = _BLOCK.findall(given)
    if not blocks or len(blocks) < given.count("-----BEGIN"):
        raise _invalid(_("is not PEM, in which each part runs from a BEGIN line to its END line"))
    chain = [_certificate(text) for label, text in blocks if label == "CERTIFICATE"]
    if not chain:
        raise _invalid(_("holds no certificate"))
    key = _only_key([(label, text) for label, text in blocks if label.endswith("PRIVATE KEY")])
    own = next((certificate for certificate in chain if _is_for(key, certificate)), None)
    if own is None:
        raise _invalid(_("holds a private key that does not match the certificate"))
    _require_valid_now(own)
    ordered = [own, *(certificate for certificate in chain if certificate != own)]
    pem = b"".join(certificate.public_bytes(Encoding.PEM) for certificate in ordered)
    pem += key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    _require_usable(pem.decode())
    return pem.decode()


def summary(pem: str) -> Summary:
    certificate = x509.load_pem_x509_certificate(pem.encode())
    return Summary(certificate.subject.rfc4514_string(), certificate.not_valid_after_utc)


def _certificate(text: str) -> x509.Certificate:
    try:
        certificate = x509.load_der_x509_certificate(_decode(text))
        certificate.subject.rfc4514_string()  # the name is parsed only when it is read
    except (ValueError, x509.InvalidVersion):
        raise _invalid(_("holds a certificate that cannot be read")) from None
    return certificate


def _only_key(blocks: list[tuple[str, str]]) -> PrivateKeyTypes:
    if len(blocks) != 1:
        raise _invalid(_("must hold one private key, beside the certificate"))
    label, text = blocks[0]
    if "ENCRYPTED" in label or "Proc-Type" in text:
        raise _invalid(_("holds a private key that has a password. Remove it with: openssl pkey -in key.pem"))
    try:
        # Checking a very long RSA key would take many seconds, so its size is read first.
        key = serialization.load_der_private_key(_decode(text), None, unsafe_skip_rsa_key_validation=True)
        is_too_long = isinstance(key, RSAPrivateKey) and key.key_size > MAX_RSA_BITS
        if not is_too_long:
            return serialization.load_der_private_key(_decode(text), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise _invalid(_("holds a private key that cannot be read")) from None
    raise _invalid(_("holds an RSA key of more than %(limit)d bits") % {"limit": MAX_RSA_BITS})


def _decode(text: str) -> bytes:
    return base64.b64decode(_LINE_ENDS.sub("", text), validate=True)


def _is_for(key: PrivateKeyTypes, certificate: x509.Certificate) -> bool:
    try:
        return certificate.public_key() == key.public_key()
    except (ValueError, UnsupportedAlgorithm):
        return False


def _require_valid_now(certificate: x509.Certificate) -> None:
    start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    if end <= clock.now():
        raise _invalid(_("expired on %(date)s") % {"date": end.date().isoformat()})
    if start > clock.now() + _CLOCK_SLACK:
        raise _invalid(_("is not valid before %(date)s") % {"date": start.date().isoformat()})


def _require_usable(pem: str) -> None:
    try:
        load_client_certificate(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), pem)
    except ssl.SSLError as error:
        raise _invalid(_("cannot be used for TLS (%(reason)s)") % {"reason": error.reason}) from None


def _invalid(problem: str) -> Invalid:
    return Invalid("client_certificate", problem)
