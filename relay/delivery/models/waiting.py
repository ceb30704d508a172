"""The narrow tables that the worker polls."""

from enum import IntEnum

from django.db import models

from relay.delivery.models.history import DETAIL_LENGTH, Delivery


class Lane(IntEnum):
    """A destination's deliveries wait in lanes, and a higher lane is served first."""

    FRESH = 0
    RETRY = 1
    STALLED = 2
    """Retries after a timeout. This is how a worker learns of a slow receiver that it has not met yet."""
    ORDERED = 10
    """In this lane and each one above it, deliveries go one at a time, oldest first."""


class Queued(models.Model):
    """A delivery that has not finished."""

    delivery = models.OneToOneField(Delivery, models.DO_NOTHING, primary_key=True, db_constraint=False)
    destination = models.CharField(max_length=40)
    source = models.CharField(max_length=32)
    lane = models.PositiveSmallIntegerField()
    queued_at = models.DateTimeField()
    due_at = models.DateTimeField(help_text="A claim pushes this past its deadline, so expiry is recovery.")
    token = models.BigIntegerField(null=True, db_default=None, help_text="Set while claimed.")
    claims = models.PositiveIntegerField(db_default=0, help_text="Those that may have led to a request.")
    attempts = models.PositiveIntegerField(db_default=0)
    held_since = models.DateTimeField(null=True, db_default=None)
    hold_reason = models.CharField(max_length=DETAIL_LENGTH, db_default="")
    replay_of = models.CharField(max_length=9, db_default="", help_text="The state to return to if a replay fails.")

    class Meta:
        db_table = "relay_queue"
        default_permissions = ()
        indexes = (
            # Which lanes have work that is due (a loose index scan), and the first few in each.
            models.Index(fields=["destination", "lane", "due_at"], name="queue_due"),
            # A source's backlog and its oldest delivery.
            models.Index(fields=["source", "queued_at"], name="queue_source"),
            # What is held.
            models.Index(fields=["held_since"], name="queue_held"),
        )


class Unreported(models.Model):
    """A finished delivery that its channel has yet to write back. Ids give the order of finishing."""

    delivery = models.ForeignKey(Delivery, models.DO_NOTHING, db_constraint=False)
    channel = models.CharField(max_length=16)
    stage = models.PositiveSmallIntegerField(db_default=0)

    class Meta:
        db_table = "relay_unreported"
        default_permissions = ()
        indexes = (models.Index(fields=["channel", "stage", "id"], name="unreported_next"),)


class Pause(models.Model):
    """While this row exists, nothing is sent to its destination, and the backlog is kept."""

    EVERYTHING = ""

    destination = models.CharField(max_length=40, unique=True, blank=True)
    by = models.CharField(max_length=150, blank=True)
    since = models.DateTimeField()

    class Meta:
        db_table = "relay_pause"
        default_permissions = ("view", "add", "delete")

    def __str__(self) -> str:
        return self.destination or "everything"
