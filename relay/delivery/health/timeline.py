"""Notices that the relay's database went back in time, and remembers from when on its data is missing.

The database cannot know that by itself. A running worker finds that a heartbeat which it had committed is gone, and a
starting one finds that the tables were made after the last heartbeat that they hold, as when a dump is loaded.
"""

import logging
from datetime import UTC, datetime

from relay.delivery import clock, sql
from relay.delivery.models import Timeline

logger = logging.getLogger(__name__)


def install() -> None:
    Timeline.objects.get_or_create(defaults={"written_at": clock.now()})


def beat(now: datetime) -> None:
    Timeline.objects.update(written_at=now)


def last_beat() -> datetime:
    return Timeline.objects.values_list("written_at", flat=True).first() or clock.now()


def notice_loaded_dump() -> None:
    """Records a loss if the tables come from a dump. Call it before a process's first `beat`."""
    if not sql.is_mysql():
        return
    written_at = last_beat()
    ((created,),) = sql.select(
        "SELECT UNIX_TIMESTAMP(create_time) FROM information_schema.tables"
        " WHERE table_schema = DATABASE() AND table_name = %s",
        [Timeline._meta.db_table],
    )
    if created and datetime.fromtimestamp(float(created), UTC) > written_at:
        note_loss(written_at)


@sql.transaction
def note_loss(since: datetime) -> None:
    """Records that what was stored from `since` until now may be missing. An earlier loss that is still open stays."""
    now = clock.now()
    timeline = Timeline.objects.select_for_update().first() or Timeline()
    timeline.lost_from, timeline.lost_until = min(since, timeline.lost_from or since), now
    timeline.written_at = now  # so that the same dump is not noticed twice
    timeline.save()
    logger.warning("The database went back in time, to %s. `manage.py relay_restored` says what to redo", since)


def open_loss() -> tuple[datetime, datetime] | None:
    """Returns the start and the end of the loss that no operator has dealt with yet."""
    start, end = Timeline.objects.values_list("lost_from", "lost_until").first() or (None, None)
    return (start, end) if start and end else None


def close_loss() -> None:
    Timeline.objects.update(lost_from=None, lost_until=None)
