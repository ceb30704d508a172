"""The host's date columns hold wall-clock times with no zone. Plain SQL reads and writes them as text.

When clocks go back, the same texts come twice. So compare a column with `earliest` or `latest`, not with `write`.
"""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from django.conf import settings

from relay.delivery import clock

_MINUTE = timedelta(minutes=1)
_CLOCK_TOLERANCE = timedelta(seconds=2)


def write(time: datetime) -> str:
    """Returns the text for a column. It has no fraction, which MySQL would round and MariaDB would cut."""
    return _text(_local(time))


def earliest(time: datetime) -> str:
    """Returns the lowest text that the clock shows at this time or after it."""
    local = _local(time)
    if not local.fold and _comes_twice(local):
        local = local.replace(second=0)
        while _comes_twice(local - _MINUTE):
            local -= _MINUTE
    return _text(local)


def latest(time: datetime) -> str:
    """Returns the highest text that the clock shows at this time or before it."""
    local = _local(time)
    if local.fold:
        local = local.replace(second=59)
        while _comes_twice(local + _MINUTE):
            local += _MINUTE
    return _text(local)


def between(since: datetime | None, until: datetime | None) -> tuple[datetime | None, datetime | None]:
    """Returns `earliest` and `latest` as the ends of a range for the ORM."""
    zone = ZoneInfo(settings.HOST_TIME_ZONE)
    first = since and datetime.fromisoformat(earliest(since)).replace(tzinfo=zone)
    last = until and datetime.fromisoformat(latest(until)).replace(tzinfo=zone)
    return first, last


def offset(time: datetime) -> str:
    """Returns the host's offset from UTC at that time, like `+09:00`."""
    return _local(time).isoformat()[-6:]


def read(text: str | None) -> datetime | None:
    """Returns the time in UTC, or None for NULL and for a zero date.

    A text that comes twice stands for the second time as soon as that has come.
    """
    try:
        local = datetime.fromisoformat(text or "").replace(tzinfo=ZoneInfo(settings.HOST_TIME_ZONE))
        first, second = local.astimezone(UTC), local.replace(fold=1).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
    return second if first < second <= clock.now() + _CLOCK_TOLERANCE else first


def of_field(value: datetime) -> datetime:
    """Does what `read` does, for a time that the ORM has read."""
    return read(value.isoformat()) or value


def _local(time: datetime) -> datetime:
    return time.astimezone(ZoneInfo(settings.HOST_TIME_ZONE))


def _text(local: datetime) -> str:
    return local.replace(tzinfo=None).isoformat(" ", "seconds")


def _comes_twice(local: datetime) -> bool:
    return local.replace(fold=0).timestamp() < local.replace(fold=1).timestamp()
