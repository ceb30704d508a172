"""Why an attempt or a delivery did not succeed."""

from django.db.models import TextChoices

from relay.transport import Result


class Cause(TextChoices):
    BAD_URL = "bad_url", "Unusable URL"
    FORBIDDEN_ADDRESS = "forbidden_address", "Refused address"
    DNS = "dns", "DNS failure"
    CONNECT = "connect", "No connection"
    CERTIFICATE = "certificate", "Invalid certificate"
    TLS = "tls", "TLS failure"
    TIMEOUT = "timeout", "Timed out"
    RESET = "reset", "Connection closed"
    BAD_REPLY = "bad_reply", "Garbled reply"
    NOT_FOUND = "not_found", "Not found (404)"
    UNAUTHORIZED = "unauthorized", "Unauthorized (401, 403)"
    UNAVAILABLE = "unavailable", "Unavailable (503)"
    SERVER_ERROR = "server_error", "Server error (5xx)"
    REDIRECT = "redirect", "Redirect (3xx)"
    REJECTED = "rejected", "Other status"

    UNBUILDABLE = "unbuildable", "Could not be built"
    HELD_TOO_LONG = "held_too_long", "Held too long"
    INTERRUPTED = "interrupted", "Interrupted too often"
    SWITCHED_OFF = "switched_off", "Destination off"


ERROR_CODES: dict[str, str] = {
    Cause.BAD_URL: "CONNECT_FAILED",
    Cause.FORBIDDEN_ADDRESS: "CONNECT_FAILED",
    Cause.DNS: "CONNECT_FAILED",
    Cause.CONNECT: "CONNECT_FAILED",
    Cause.CERTIFICATE: "CONNECT_FAILED",
    Cause.TLS: "CONNECT_FAILED",
    Cause.TIMEOUT: "TIMEOUT",
    Cause.RESET: "OTHER",
    Cause.BAD_REPLY: "OTHER",
    Cause.NOT_FOUND: "NOT_FOUND",
    Cause.UNAUTHORIZED: "UNAUTHORIZED",
    Cause.UNAVAILABLE: "UNAVAILABLE",
    Cause.SERVER_ERROR: "SERVER_ERROR",
    Cause.REDIRECT: "OTHER",
    Cause.REJECTED: "OTHER",
}
"""The coarser names that customers see. A cause without one is not the receiver's doing."""

_BY_STATUS = {401: Cause.UNAUTHORIZED, 403: Cause.UNAUTHORIZED, 404: Cause.NOT_FOUND, 503: Cause.UNAVAILABLE}
_BY_CLASS = {2: "", 3: Cause.REDIRECT, 5: Cause.SERVER_ERROR}


def cause_of(result: Result) -> str:
    """Empty for a success."""
    if result.status is None:
        return str(result.failure)
    return str(_BY_STATUS.get(result.status) or _BY_CLASS.get(result.status // 100, Cause.REJECTED))


def error_code(cause: str) -> str:
    """For any cause: one that is not the receiver's doing goes by its own name."""
    return ERROR_CODES.get(cause) or cause.upper()
