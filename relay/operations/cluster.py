"""Installs the django-q2 cluster's schedules, and tells whether it runs. Delivery never depends on it."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from time import monotonic
from typing import Any

from django.db import DatabaseError
from django_q.models import Schedule

from relay.delivery import clock
from relay.models import ClusterHeartbeat

_STOPPED_AFTER = timedelta(minutes=3)
_TASK_SECONDS = 30
_SCHEDULES = {
    "relay.tasks.watch": {"schedule_type": Schedule.MINUTES, "minutes": 1},
    "relay.tasks.remove_old": {"schedule_type": Schedule.HOURLY},
}


def install_schedules() -> None:
    for function, timing in _SCHEDULES.items():
        Schedule.objects.update_or_create(name=function, defaults={"func": function, **timing})


def beat(**_: Any) -> None:
    """Records that the cluster is running."""
    # It also runs as each of the cluster's processes starts, where an error would restart that process for ever.
    with suppress(DatabaseError):
        ClusterHeartbeat.objects.update_or_create(pk=1, defaults={"seen_at": clock.now()})


def is_running() -> bool:
    return ClusterHeartbeat.objects.filter(seen_at__gte=clock.now() - _STOPPED_AFTER).exists()


def run_with_budget(steps: Iterable[object], seconds: float = _TASK_SECONDS) -> bool:
    """Runs steps for at most `seconds`, so that long work delays no alert. Returns whether all of them ran."""
    stop_at = monotonic() + seconds
    return all(monotonic() < stop_at for _ in steps)
