"""Explains error codes in plain words."""

from django.utils.translation import gettext, gettext_lazy

from relay.delivery.causes import ERROR_CODES, Cause, cause_of
from relay.transport import Result

# A code that stands for one cause is explained by that cause. These stand for several, or need a word more.
CODES = {code: Cause(cause).explanation for cause, code in ERROR_CODES.items()} | {
    "CONNECT_FAILED": gettext_lazy("No connection was made: DNS, a refusal, TLS, or an unusable or forbidden URL."),
    "TIMEOUT": gettext_lazy("Our time limit ran out. The 408 is ours: the receiver did not answer."),
    "OTHER": gettext_lazy("The connection was closed, or the reply was garbled."),
}


def of_error(code: str, http_status: int | None) -> str:
    """Returns what an error code means, given the status that was stored with it."""
    if code != "OTHER" or http_status is None:
        return str(CODES.get(code) or gettext("The relay does not write this code."))
    if http_status == 408:
        return gettext("The receiver itself answered 408. This is not our timeout.")
    return str(Cause(cause_of(Result(http_status)) or Cause.REJECTED).explanation)
