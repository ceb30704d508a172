"""The narrow tables that the worker polls."""

from enum import IntEnum

from django.db import models

from relay.delivery import clock
from relay.delivery.models.fields import ReasonField
from relay.delivery.models.history import DETAIL_LENGTH, Delivery


class Lane(IntEnum):
    """A destination's deliveries wait in lanes."""

    FRESH = 0
    """Not yet attempted."""
    RETRY = 1
    """These go ahead of the fresh ones."""
    BACKGROUND = 3
    """These go only when the destination has nothing else due."""


class Queued(models.Model):
    """A delivery that has not finished."""

    delivery = models.OneToOneField(Delivery, models.DO_NOTHING, primary_key=True, db_constraint=False)
    destination = models.CharField(max_length=40)
    source = models.CharField(max_length=32)
    lane = models.PositiveSmallIntegerField()
    queued_at = models.DateTimeField()
    due_at = models.DateTimeField(
        null=True, help_text="A claim pushes this past its deadline, so expiry is recovery. NULL while it is parked."
    )
    token = models.BigIntegerField(null=True, db_default=None, help_text="Set while claimed.")
    claims = models.PositiveIntegerField(db_default=0, help_text="Those that may have led to a request.")
    attempts = models.PositiveIntegerField(db_default=0)
    held_since = models.DateTimeField(null=True, db_default=None)
    hold_reason = ReasonField(max_length=DETAIL_LENGTH, db_default="")
    replay_of = models.CharField(max_length=9, db_default="", help_text="The state to return to if a replay fails.")
    size = models.IntegerField(db_default=0, help_text="Of the body, in bytes.")
    job_id = models.BigIntegerField(null=True, db_default=None, help_text="The replay job that queued it.")
    skip_superseded = models.BooleanField(db_default=False)
    single_attempt = models.BooleanField(db_default=False)
    is_open = models.BooleanField(db_default=False, help_text="Whether events may be added. A claim ends that.")
    key_digest = models.BigIntegerField(null=True, db_default=None, help_text="Of its destination and ordering key.")
    key_set = models.BinaryField(null=True, help_text="Its ordering keys, if it carries many events.")
    behind = models.BigIntegerField(null=True, db_default=None, help_text="The delivery that it is parked behind.")
    arrived_with = models.SmallIntegerField(
        null=True, db_default=None, help_text="The 2xx that it got, if its successor was claimed before it was settled."
    )

    class Meta:
        db_table = "relay_queue"
        default_permissions = ()
        indexes = (
            # What has fallen due, without reading what has not.
            models.Index(fields=["due_at", "destination", "lane"], name="queue_time"),
            # The delivery before a given one, of its destination or key. The primary key is each index's last column.
            models.Index(fields=["destination"], name="queue_order"),
            models.Index(fields=["key_digest"], name="queue_key"),
            # The first few that are due in a lane, and which lanes of a deep queue have any (a loose index scan).
            models.Index(fields=["destination", "lane", "due_at"], name="queue_due"),
            # A source's backlog and its oldest delivery.
            models.Index(fields=["source", "queued_at"], name="queue_source"),
            # What is held, and what is parked behind a delivery. Nothing is both.
            models.Index(fields=["held_since", "behind"], name="queue_blocked"),
        )

    @property
    def is_in_flight(self) -> bool:
        """Whether a worker has a claim on it. Once the claim has expired, that worker is taken for dead."""
        return bool(self.token and self.due_at and self.due_at > clock.now())


class Unreported(models.Model):
    """A finished delivery that its channel has yet to write back. Ids give the order of finishing."""

    delivery = models.ForeignKey(Delivery, models.DO_NOTHING, db_constraint=False)
    channel = models.CharField(max_length=16)
    stage = models.PositiveSmallIntegerField(db_default=0)

    class Meta:
        db_table = "relay_unreported"
        default_permissions = ()
        indexes = (models.Index(fields=["channel", "stage", "id"], name="unreported_next"),)
