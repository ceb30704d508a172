"""Writes times and counts for people."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from relay.delivery import clock

_IDS_LISTED = 20


def span(length: timedelta) -> str:
    """Writes a length of time, rounded down: `45 s`, `12 min`, `3 h 5 min` or `2 d 4 h`."""
    minutes, seconds = divmod(max(int(length.total_seconds()), 0), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        text = _("%(days)d d %(hours)d h") if hours else _("%(days)d d")
    elif hours:
        text = _("%(hours)d h %(minutes)d min") if minutes else _("%(hours)d h")
    else:
        text = _("%(minutes)d min") if minutes else _("%(seconds)d s")
    return text % {"days": days, "hours": hours, "minutes": minutes, "seconds": seconds}


def age(time: datetime) -> str:
    """Writes how long ago a time was."""
    return span(clock.now() - time)


def wall_time(time: datetime) -> str:
    """Writes a time as the search forms accept it. It names its offset only in an hour that comes twice."""
    local = timezone.localtime(time)
    comes_twice = local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset()
    return (local if comes_twice else local.replace(tzinfo=None)).isoformat(" ", "seconds")


def counted(count: int, one: str = "delivery", many: str = "deliveries") -> str:
    """Writes a count with its noun, in English only. A page uses `ngettext` instead."""
    return f"{count:,} {one if count == 1 else many}"


def id_list(ids: Sequence[int]) -> str:
    """Lists the first few ids, and says how many more there are."""
    listed = ", ".join(map(str, ids[:_IDS_LISTED]))
    if len(ids) <= _IDS_LISTED:
        return listed
    return _("%(ids)s and %(count)s more") % {"ids": listed, "count": f"{len(ids) - _IDS_LISTED:,}"}
