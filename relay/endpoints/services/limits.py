"""How much a customer may ask for. An account's keys and links share the counts, across all web processes."""

from datetime import timedelta
from math import ceil
from typing import Any

from django.conf import settings
from django.db.models import F, QuerySet
from django.utils.translation import gettext as _

from relay.delivery import clock
from relay.endpoints.errors import TooManyCalls
from relay.endpoints.models import CallCount
from relay.endpoints.services.callers import Caller

SENDS_A_MINUTE = 30
MAX_COUNT = 50_000
"""Counting reads every row, so a customer's counts stop here."""

_WINDOW = timedelta(minutes=1)


def count_call(caller: Caller) -> None:
    """Counts one request to an API or the portal, or raises `TooManyCalls`."""
    if wait := _take(caller, "calls", limit := settings.RELAY_ACCOUNT_CALLS_PER_MINUTE):
        message = _("An account can make %(limit)d requests a minute. Try again in %(seconds)d s")
        raise TooManyCalls(message % {"limit": limit, "seconds": wait}, wait)


def count_send(caller: Caller) -> None:
    """Counts one test, example, resend or recovery, or raises `TooManyCalls`."""
    if wait := _take(caller, "sends", SENDS_A_MINUTE):
        message = _("You can send %(limit)d examples and resends a minute. Try again in %(seconds)d s")
        raise TooManyCalls(message % {"limit": SENDS_A_MINUTE, "seconds": wait}, wait)


def bounded(caller: Caller, rows: QuerySet[Any]) -> QuerySet[Any]:
    """Returns as many of the rows as the caller may have counted."""
    return rows[:MAX_COUNT] if caller.is_customer else rows


def _take(caller: Caller, kind: str, limit: int) -> int:
    """Takes one of this minute's calls. Returns 0, or else the seconds until there is one."""
    if not caller.is_customer or not limit:
        return 0
    counts = CallCount.objects.filter(account=caller.account, kind=kind)
    while True:  # it repeats only if another request has just begun a new minute
        now = clock.now()
        if counts.filter(ends_at__gt=now, count__lt=limit).update(count=F("count") + 1):
            return 0
        row, _new = counts.get_or_create(account=caller.account, kind=kind, defaults={"ends_at": now + _WINDOW})
        if row.ends_at > now and row.count >= limit:
            return min(ceil((row.ends_at - now).total_seconds()), _WINDOW.seconds)
        counts.filter(ends_at__lte=now).update(ends_at=now + _WINDOW, count=0)
