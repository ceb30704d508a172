"""Why a database cannot be used. The backend raises these, and the health check and the alerts name their cause."""

from time import monotonic

from django.db import DataError, OperationalError

from relay.reasons import Reason, gettext_noop

UNREACHABLE, READ_ONLY, FULL, NOT_READY = "unreachable", "read_only", "full", "not_ready"

_SENTENCES = {
    UNREACHABLE: gettext_noop("The database in %(setting)s cannot be reached"),
    READ_ONLY: gettext_noop("The database in %(setting)s is read-only"),
    FULL: gettext_noop("The database in %(setting)s has run out of disk space"),
    NOT_READY: gettext_noop("The database in %(setting)s is not ready"),
}
CAUSES = tuple(_SENTENCES)
_FULL_FOR_SECONDS = 60

_full_at: dict[str, float] = {}


class DatabaseFault(OperationalError):
    """A database that cannot be used at present. Its `args` are the server's error code and the whole message."""

    def __init__(self, cause: str, setting: str, detail: str, code: int = 0) -> None:
        self.cause, self.setting = cause, setting
        super().__init__(code, f"{sentence(cause, setting)}: {detail}")
        if cause == FULL:
            _full_at[setting] = monotonic()

    def __str__(self) -> str:
        return str(self.args[-1])


class StatementTooLarge(DataError):
    """A statement that was not sent, since it is over the server's `max_allowed_packet`."""


def sentence(cause: str, setting: str) -> Reason:
    """Names the cause with no address or account in it, so that it may be shown without a login."""
    return Reason(_SENTENCES[cause], setting=setting)


def lately_full() -> list[str]:
    """Returns the settings of the databases that this process has just found full. Reads show no sign of that."""
    return [setting for setting, at in _full_at.copy().items() if monotonic() - at < _FULL_FOR_SECONDS]
