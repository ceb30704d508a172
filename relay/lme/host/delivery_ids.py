"""Derives a channel 1 delivery's id from its row, so that the row keeps it even if our database loses the delivery."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import blake2b
from secrets import token_hex
from zoneinfo import ZoneInfo

from django.conf import settings

from relay.delivery.queue.enqueue import time_ordered_uuid
from relay.lme.host.tables import Row


def of_row(row: Row) -> str:
    """Returns a UUID that starts with the row's time. Receivers know these ids, so the rule must never change."""
    digest = blake2b(b"%d %d" % (row.id, row.fingerprint), digest_size=6).hexdigest()
    # The end of the row's id orders the ids of one second, so that they fill the pages of their index.
    counter = f"{row.id % 16**6:06x}"
    return time_ordered_uuid(_milliseconds(row.created_at), f"{counter[:3]}0{counter[3:]}{digest}")


def of_late_request(first: Row) -> str:
    """Returns a random UUID that starts with its first row's time, since when that row may have an error row."""
    return time_ordered_uuid(_milliseconds(first.created_at), token_hex(10))


def time_in(uuid: str) -> datetime | None:
    """Returns the time that an id starts with. It is None for the id of an undated row."""
    milliseconds = int(uuid[:13].replace("-", ""), 16) if uuid[14] == "7" else 0
    return datetime.fromtimestamp(milliseconds / 1000, UTC) if milliseconds else None


@lru_cache(maxsize=256)
def _milliseconds(wall_time: str | None) -> int:
    """Unlike `wall_clock.read`, this gives a time that comes twice the same value whenever it is called."""
    with suppress(ValueError, OverflowError):
        time = datetime.fromisoformat(wall_time or "").replace(tzinfo=ZoneInfo(settings.HOST_TIME_ZONE))
        if time.year < 9999:
            return max(int(time.timestamp() * 1000), 0)
    return 0
