"""The result of a POST, and the ways in which it can fail."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Self

from relay.reasons import Reason, gettext_noop


class Failure(StrEnum):
    """Why there was no HTTP status.

    Each member gives its stored value, the error code that customers see, an explanation and a label.
    One that has an error code is the receiver's doing, and becomes a member of `relay.delivery.causes.Cause` by itself.
    """

    error_code: str
    explanation: str
    label: str

    def __new__(cls, value: str, error_code: str = "", explanation: str = "", label: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_ = value
        member.error_code, member.explanation, member.label = error_code, explanation, label
        return member

    BAD_URL = (
        "bad_url",
        "CONNECT_FAILED",
        gettext_noop("The URL is not one that the relay sends to. The customer must correct it."),
        gettext_noop("Unusable URL"),
    )
    FORBIDDEN_ADDRESS = (
        "forbidden_address",
        "CONNECT_FAILED",
        gettext_noop("The host name leads to a private or reserved address, which the relay never connects to."),
        gettext_noop("Refused address"),
    )
    DNS = (
        "dns",
        "CONNECT_FAILED",
        gettext_noop("The host name did not resolve. It may be misspelt, or its domain may have expired."),
        gettext_noop("DNS failure"),
    )
    CONNECT = (
        "connect",
        "CONNECT_FAILED",
        gettext_noop("Nothing accepted the connection. The server is down, or a firewall blocks the relay."),
        gettext_noop("No connection"),
    )
    CERTIFICATE = (
        "certificate",
        "CONNECT_FAILED",
        gettext_noop("The certificate has expired, is for another name, or comes from no trusted authority."),
        gettext_noop("Invalid certificate"),
    )
    TLS = (
        "tls",
        "CONNECT_FAILED",
        gettext_noop("The TLS handshake failed. The server may offer only outdated versions, or plain HTTP."),
        gettext_noop("TLS failure"),
    )
    CIPHER = (
        "cipher",
        "CONNECT_FAILED",
        gettext_noop(
            "The server accepts none of our cipher suites, or has no certificate for this host name. "
            "It must offer TLS 1.3, or TLS 1.2 with ECDHE and AES-GCM."
        ),
        gettext_noop("No shared cipher"),
    )
    CLIENT_CERTIFICATE = (
        "client_certificate",
        "CONNECT_FAILED",
        gettext_noop("The server wants a client certificate, or refused the one that it was shown."),
        gettext_noop("Client certificate refused"),
    )
    TOKEN = (
        "token",
        "CONNECT_FAILED",
        gettext_noop("The OAuth token server gave no token, so the request could not be made."),
        gettext_noop("No OAuth token"),
    )
    TIMEOUT = (
        "timeout",
        "TIMEOUT",
        gettext_noop("Our time limit ran out before an answer came. The receiver may still have got the request."),
        gettext_noop("Timed out"),
    )
    RESET = (
        "reset",
        "OTHER",
        gettext_noop("The receiver closed the connection without answering."),
        gettext_noop("Connection closed"),
    )
    BAD_REPLY = (
        "bad_reply",
        "OTHER",
        gettext_noop("What came back was not HTTP."),
        gettext_noop("Garbled reply"),
    )
    LOCAL = "local"
    """Our own fault, such as a lack of files or a resolver or proxy that is down. It must use no attempt."""


@dataclass(frozen=True, slots=True)
class Result:
    """Holds either the reply's status or the failure that prevented one."""

    status: int | None = None
    failure: Failure | None = None
    detail: str = ""
    """Safe to log and show: it never holds a URL's path, query or credentials, nor the receiver's own words."""
    retry_after: str | None = None
    webhook_delivery: str = ""
    """The reply's `webhook-delivery` header, in lower case."""
    reply: bytes = field(default=b"", repr=False)
    """The start of a failure's body, in UTF-8 if it named a charset. It is the receiver's text, so is never logged."""


class TransportError(Exception):
    """Ends a POST with a known failure. It is not an OSError, so urllib3 and requests do not wrap it."""

    def __init__(self, failure: Failure, template: str, **params: object) -> None:
        super().__init__(Reason(template, **params) if params else template)
        self.failure = failure
