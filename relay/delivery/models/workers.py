"""How workers know of each other."""

from datetime import timedelta

from django.db import models

from relay.delivery import clock
from relay.delivery.models.fields import ReasonField


class WorkerQuerySet(models.QuerySet["Worker"]):
    def alive(self) -> "WorkerQuerySet":
        return self.filter(seen_at__gte=clock.now() - timedelta(seconds=15))

    def channel_names(self) -> set[str]:
        """Returns the channels that any of these workers serves."""
        return {name for names in self.values_list("channels", flat=True) for name in names.split(", ")}


class Worker(models.Model):
    """A running worker process. Its heartbeat updates the row."""

    name = models.CharField(max_length=100, primary_key=True)
    channels = models.CharField(max_length=100)
    started_at = models.DateTimeField()
    seen_at = models.DateTimeField()
    in_flight = models.PositiveIntegerField(default=0)
    trouble = models.TextField(blank=True, help_text="What it cannot do at present, one line for each cause.")
    fault = ReasonField(
        max_length=255, db_default="", help_text="Why its requests have lately failed through a fault of ours."
    )
    stalls = models.JSONField(null=True, help_text="The jobs that it sees standing still. Each is a `Stall`.")

    objects = WorkerQuerySet.as_manager()

    class Meta:
        db_table = "relay_worker"
        default_permissions = ()


class Lease(models.Model):
    """Spares workers from doing the same job at once. Nothing goes wrong if they do."""

    job = models.CharField(max_length=64, primary_key=True)
    holder = models.CharField(max_length=100)
    expires_at = models.DateTimeField()

    class Meta:
        db_table = "relay_lease"
        default_permissions = ()


class Timeline(models.Model):
    """One row, which `health.timeline` owns. A migration that rebuilds this table looks like a restore."""

    id = models.SmallIntegerField(primary_key=True, default=1)
    written_at = models.DateTimeField(help_text="The last heartbeat of any worker.")
    lost_from = models.DateTimeField(null=True)
    lost_until = models.DateTimeField(null=True)

    class Meta:
        db_table = "relay_timeline"
        default_permissions = ()
