"""Tells a draining worker whether it has finished, and what it must leave."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet

from relay.delivery import clock
from relay.delivery.integration.channel import Channel
from relay.delivery.models import Pause, Queued, Throttle, Unreported
from relay.delivery.queue import controls

PATIENCE = timedelta(minutes=2)


def worth_waiting(channels: Sequence[Channel], started: datetime) -> bool:
    """Whether anything is in flight, falls due soon, or is still to be written back."""
    active, _ = _split(channels)
    held_back = Throttle.objects.filter(held_until__gt=clock.now() + PATIENCE).values("destination")
    active = active.exclude(destination__in=held_back)
    soon = (
        Q(token__isnull=False)
        | Q(held_since=None, due_at__lte=clock.now() + PATIENCE)
        | Q(due_at__lte=started)  # what is held gets one more look
    )
    jobs = [job for channel in channels for job in channel.jobs]
    return active.filter(soon).exists() or unreported(channels) or any(job.has_work_due() for job in jobs)


def unreported(channels: Sequence[Channel]) -> bool:
    return Unreported.objects.filter(channel__in=[channel.name for channel in channels]).exists()


def describe(channels: Sequence[Channel]) -> list[str]:
    active, paused = _split(channels)
    counts = {
        "deliveries due for a later retry": active.filter(held_since=None, behind=None).count(),
        "deliveries waiting for an earlier one": active.filter(held_since=None, behind__isnull=False).count(),
        "deliveries held": active.exclude(held_since=None).count(),
        "deliveries paused": paused.count(),
    }
    waiting = [source.name for channel in channels for source in channel.sources if source.awaits_baseline()]
    return [f"{what}: {count}" for what, count in counts.items() if count] + [
        f"{name} awaits `manage.py relay_baseline`" for name in waiting
    ]


def _split(channels: Sequence[Channel]) -> tuple[QuerySet[Queued], QuerySet[Queued]]:
    """Returns the channels' waiting deliveries: those that may be sent, and those that are paused."""
    mine = [Q(destination__startswith=f"{channel.name}:") for channel in channels]
    waiting = Queued.objects.filter(Q(*mine, _connector=Q.OR))
    paused = controls.paused()
    if Pause.EVERYTHING in paused:
        return waiting.none(), waiting
    return waiting.exclude(destination__in=paused), waiting.filter(destination__in=paused)
