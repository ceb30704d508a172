"""The TLS handshake, with the same checks on every version of Python."""

import re
import secrets
import socket
import ssl
import tempfile
import threading
from functools import lru_cache
from typing import Any

import certifi
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, PrivateFormat
from urllib3.util.ssl_match_hostname import CertificateError, match_hostname

from relay.reasons import gettext_noop
from relay.transport.exchange import LimitedTlsSocket
from relay.transport.result import Failure, TransportError
from relay.transport.shortages import shortage_in

# What OpenSSL accepts: a wildcard is the whole first label, and at least two labels follow it.
_STRICT_NAME = re.compile(r"[^*]+|\*(\.[^*.]+){2,}")
_MOST_CERTIFICATES = 128


class Tls:
    """Holds the contexts that connections share, since loading the authorities is slow."""

    def __init__(self, ca_bundle: str | None) -> None:
        self._ca_bundle = ca_bundle
        self._contexts: dict[bool, ssl.SSLContext] = {}
        self._lock = threading.Lock()
        # Python cannot share the authorities between contexts, so each of these takes about a megabyte.
        self._context_with_certificate = lru_cache(_MOST_CERTIFICATES)(self._new_context_with_certificate)
        self._certificate_lock = threading.Lock()
        try:
            self._contexts[True] = self._new_context(check_hostname=True)
        except (OSError, MemoryError) as error:
            if not shortage_in(error):  # a shortage passes, and the first handshake tries again
                raise

    def handshake(self, plain: socket.socket, host: str, client_certificate: str = "") -> ssl.SSLSocket:
        """Returns a socket whose peer has shown a valid certificate for `host`."""
        host = host.rstrip(".")
        # OpenSSL lets no wildcard stand for a label with an underscore, though browsers and other clients do.
        openssl_checks_name = "_" not in host
        if client_certificate:
            with self._certificate_lock:  # so that a burst of handshakes builds its context once
                context = self._context_with_certificate(openssl_checks_name, client_certificate)
        else:
            context = self._context(openssl_checks_name)
        secured = context.wrap_socket(plain, server_hostname=host, do_handshake_on_connect=False)
        try:
            secured.do_handshake()
            if not openssl_checks_name and not _is_for(secured.getpeercert() or {}, host):
                reason = f"Hostname mismatch, certificate is not valid for '{host}'."
                raise TransportError(
                    Failure.CERTIFICATE, gettext_noop("The certificate was refused: %(error)s"), error=reason
                )
        except BaseException:
            secured.close()
            raise
        return secured

    def _context(self, check_hostname: bool) -> ssl.SSLContext:
        if check_hostname not in self._contexts:
            with self._lock:
                try:
                    if check_hostname not in self._contexts:
                        self._contexts[check_hostname] = self._new_context(check_hostname)
                except OSError as error:
                    raise TransportError(
                        Failure.LOCAL, shortage_in(error) or gettext_noop("The CA bundle cannot be read")
                    ) from None
        return self._contexts[check_hostname]

    def _new_context_with_certificate(self, check_hostname: bool, pem: str) -> ssl.SSLContext:
        try:
            context = self._new_context(check_hostname)
            load_client_certificate(context, pem)
        except OSError as error:
            raise TransportError(Failure.LOCAL, shortage_in(error) or "A client certificate cannot be loaded") from None
        return context

    def _new_context(self, check_hostname: bool) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self._ca_bundle or certifi.where())
        # Python 3.13 adds two flags. One refuses many private authorities; the other trusts a chain with no root.
        context.verify_flags &= ~(ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN)
        context.check_hostname = check_hostname
        context.set_alpn_protocols(["http/1.1"])
        context.sslsocket_class = LimitedTlsSocket
        return context


def load_client_certificate(context: ssl.SSLContext, pem: str) -> None:
    """Makes a context show this chain and key. Python loads them only from a file, so the key is encrypted there."""
    password = secrets.token_hex(32).encode()
    key = serialization.load_pem_private_key(pem.encode(), None, unsafe_skip_rsa_key_validation=True)
    with tempfile.NamedTemporaryFile() as file:
        for certificate in x509.load_pem_x509_certificates(pem.encode()):
            file.write(certificate.public_bytes(Encoding.PEM))
        file.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(password)))
        file.flush()
        context.load_cert_chain(file.name, password=password)


def _is_for(certificate: dict[str, Any], host: str) -> bool:
    """Returns whether a certificate names the host. Patterns that only urllib3 would accept are left out."""
    names = [name for kind, name in certificate.get("subjectAltName", ()) if kind == "DNS"]
    common_names = [name for part in certificate.get("subject", ()) for key, name in part if key == "commonName"]
    strict_names = tuple(("DNS", name) for name in names or common_names if _STRICT_NAME.fullmatch(name))
    try:
        match_hostname({"subjectAltName": strict_names}, host)
    except CertificateError:
        return False
    return True
