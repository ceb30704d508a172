"""The one source of the time that is stored or sent. Call it as `clock.now()`, so that a test can move it."""

from datetime import UTC, datetime


def now() -> datetime:
    return datetime.now(UTC)
