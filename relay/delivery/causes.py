"""Why an attempt or a delivery did not succeed."""

from typing import Any, Self

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _

from relay.transport import Failure, Result

_NO_ERROR_CODE = ""
_TRANSPORT_CAUSES = {
    failure.name: (failure.value, failure.error_code, _(failure.explanation), _(failure.label))
    for failure in Failure
    if failure.error_code
}


class Cause(TextChoices):
    """Each member gives its stored value, the error code that customers see, an explanation and a label.

    A cause with no error code is not the receiver's doing. To add a cause, add a member here, or to `Failure` if the
    transport reports it. Nothing else changes, and no migration is needed.
    """

    error_code: str
    explanation: str

    def __new__(cls, value: str, error_code: str = "", explanation: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_ = value
        member.error_code, member.explanation = error_code, explanation
        return member

    vars().update(_TRANSPORT_CAUSES)  # DNS, TIMEOUT and the other members of `Failure`

    NOT_FOUND = (
        "not_found",
        "NOT_FOUND",
        _("The server is there, but knows no such path. The URL is wrong, or the receiver has moved."),
        _("Not found (404)"),
    )
    UNAUTHORIZED = (
        "unauthorized",
        "UNAUTHORIZED",
        _("The receiver refused us. It may hold an old secret, or want credentials that the URL lacks."),
        _("Unauthorized (401, 403)"),
    )
    UNAVAILABLE = (
        "unavailable",
        "UNAVAILABLE",
        _("The receiver said that it is overloaded or under maintenance."),
        _("Unavailable (503)"),
    )
    SERVER_ERROR = (
        "server_error",
        "SERVER_ERROR",
        _("The receiver's own code, or a proxy before it, failed."),
        _("Server error (5xx)"),
    )
    REDIRECT = (
        "redirect",
        "OTHER",
        _(
            "The receiver answered with a redirect, which is never followed. Its URL must be the final one. "
            "Google Apps Script answers 302 after it has run the script, so there every attempt runs the script again."
        ),
        _("Redirect (3xx)"),
    )
    REJECTED = (
        "rejected",
        "OTHER",
        _("The receiver answered with a status that is not a success."),
        _("Other status"),
    )
    UNBUILDABLE = (
        "unbuildable",
        _NO_ERROR_CODE,
        _("No valid request could be made, so nothing was sent. Fix the cause, then take it in again."),
        _("Could not be built"),
    )
    HELD_TOO_LONG = (
        "held_too_long",
        _NO_ERROR_CODE,
        _("It was held for 30 days, and never sent. Fix the cause, then replay it."),
        _("Held too long"),
    )
    INTERRUPTED = (
        "interrupted",
        _NO_ERROR_CODE,
        _("Workers died ten times while they held it. The receiver is not at fault."),
        _("Interrupted too often"),
    )
    LOST = (
        "lost",
        _NO_ERROR_CODE,
        _("The relay's database lost its record, in a restore or a failover, and it is not known to have arrived."),
        _("Record lost"),
    )
    SWITCHED_OFF = (
        "switched_off",
        _NO_ERROR_CODE,
        _("Its destination was switched off, or no longer to be served, when it was due to be sent."),
        _("Destination off"),
    )
    SUPERSEDED = (
        "superseded",
        _NO_ERROR_CODE,
        _("Newer events have replaced all of its events, so the replay had nothing left to send."),
        _("Superseded"),
    )


ERROR_CODES: dict[str, str] = {cause: cause.error_code for cause in Cause if cause.error_code}
"""The error code of each cause that is the receiver's doing."""

_BY_STATUS = {401: Cause.UNAUTHORIZED, 403: Cause.UNAUTHORIZED, 404: Cause.NOT_FOUND, 503: Cause.UNAVAILABLE}
_BY_CLASS = {2: "", 3: Cause.REDIRECT, 5: Cause.SERVER_ERROR}


def cause_choices() -> list[tuple[str, Any]]:
    """Returns the choices for a model field. Migrations name this function, so a new cause needs no migration."""
    return [(cause.value, cause.label) for cause in Cause]


def cause_of(result: Result) -> str:
    """Returns the cause of an attempt's failure, or an empty string for a success."""
    if result.status is None:
        return str(result.failure)
    return str(_BY_STATUS.get(result.status) or _BY_CLASS.get(result.status // 100, Cause.REJECTED))


def error_code(cause: str) -> str:
    """Returns the code that customers see. A cause that is not the receiver's doing goes by its own name."""
    return ERROR_CODES.get(cause) or cause.upper()
