"""Every delivery, finished or not. The worker never polls these tables."""

from django.db import models

from relay.delivery.causes import cause_choices
from relay.delivery.models.fields import ReasonField

DETAIL_LENGTH = 255


class State(models.TextChoices):
    PENDING = "pending"
    DELIVERED = "delivered"
    FAILED = "failed"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"


class Delivery(models.Model):
    """One request to one destination, however often it is attempted."""

    # Not a UUIDField, whose column type differs between MySQL and MariaDB.
    uuid = models.CharField("delivery id", max_length=36, unique=True)
    destination = models.CharField(max_length=40)
    source = models.CharField(max_length=32)
    reference = models.PositiveBigIntegerField(help_text="The id of the first source row, or of the event.")
    event_type = models.CharField(max_length=255)
    items = models.PositiveIntegerField(default=1, help_text="How many source rows it carries.")
    ordering_key = models.CharField(max_length=255, blank=True, db_default="")
    write_back = models.BooleanField(default=False)
    state = models.CharField(max_length=9, choices=State, default=State.PENDING)
    cause = models.CharField(max_length=20, choices=cause_choices, blank=True)
    detail = ReasonField(max_length=DETAIL_LENGTH, blank=True)
    http_status = models.PositiveSmallIntegerField("HTTP status", null=True, blank=True)
    attempts = models.PositiveIntegerField(default=0)
    replays = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField()
    # A first attempt that succeeds leaves this NULL, since it ends at `finished_at`.
    attempted_at = models.DateTimeField(null=True, blank=True, help_text="The end of the latest attempt.")
    finished_at = models.DateTimeField(null=True, blank=True)
    only_attempt_ms = models.IntegerField(
        null=True, db_default=None, help_text="How long its only attempt took, if that has no row of its own."
    )
    event_id = models.CharField(max_length=36, blank=True, db_default="", help_text="For a signer that sends it.")
    content_type = models.CharField(max_length=255, null=True, blank=True, help_text="Null for JSON.")
    body_of = models.BigIntegerField(null=True, blank=True, help_text="The delivery whose stored body it shares.")

    class Meta:
        db_table = "relay_delivery"
        verbose_name_plural = "deliveries"
        default_permissions = ("view",)
        permissions = (
            ("replay_delivery", "Can replay deliveries"),
            ("cancel_delivery", "Can cancel waiting deliveries"),
        )
        indexes = (
            # One destination's log, newest first.
            models.Index(fields=["destination", "id"], name="delivery_log"),
            # Retention, and what failed in a time range.
            models.Index(fields=["state", "finished_at"], name="delivery_state"),
            # The same for one destination, in order of id; a replay counts its causes without reading a row.
            models.Index(
                fields=["destination", "state", "finished_at", "id", "cause"], name="delivery_destination_state"
            ),
            # From an error row or an event to its deliveries.
            models.Index(fields=["source", "reference"], name="delivery_reference"),
        )

    def __str__(self) -> str:
        return self.uuid


class Body(models.Model):
    """The bytes that a delivery sends. They are stored apart, so that lists and updates never touch them.

    A delivery that could not be built has none, and one may share another's. `records.bodies` finds them.
    """

    delivery = models.OneToOneField(Delivery, models.DO_NOTHING, primary_key=True, db_constraint=False)
    content = models.BinaryField()
    full_size = models.IntegerField(null=True, db_default=None, help_text="Set if `content` is compressed with zlib.")

    class Meta:
        db_table = "relay_body"
        default_permissions = ("view",)


class EarlierBody(models.Model):
    """What a delivery sent before superseded events were taken out of its body."""

    delivery = models.ForeignKey(Delivery, models.DO_NOTHING, db_constraint=False)
    replaced_at = models.DateTimeField()
    content = models.BinaryField()

    class Meta:
        db_table = "relay_earlier_body"
        default_permissions = ()


class LastDelivered(models.Model):
    """The newest delivery of an ordering key that has arrived. It has overtaken the older ones that failed."""

    key_digest = models.BigIntegerField(primary_key=True)
    delivery = models.ForeignKey(Delivery, models.DO_NOTHING, db_constraint=False)

    class Meta:
        db_table = "relay_last_delivered"
        default_permissions = ()


class Attempt(models.Model):
    """One request, and how it ended."""

    delivery = models.ForeignKey(Delivery, models.DO_NOTHING, db_constraint=False)
    number = models.PositiveSmallIntegerField(help_text="Starts again from 1 in a replay.")
    started_at = models.DateTimeField()
    milliseconds = models.PositiveIntegerField()
    http_status = models.PositiveSmallIntegerField("HTTP status", null=True)
    cause = models.CharField(max_length=20, choices=cause_choices, blank=True)
    detail = ReasonField(max_length=DETAIL_LENGTH, blank=True)
    destination = models.CharField(max_length=40, db_default="")
    url = models.TextField(null=True, help_text="Only if the channel logs it.")
    manual = models.BooleanField(db_default=False, help_text="Whether it belongs to a replay.")
    reply = models.BinaryField(null=True, help_text="The start of the response body, if the attempt failed.")

    class Meta:
        db_table = "relay_attempt"
        default_permissions = ()
        indexes = (
            # One destination's attempts, newest first: all of them, and those with a status.
            models.Index(fields=["destination", "started_at"], name="attempt_log"),
            models.Index(fields=["destination", "http_status", "started_at"], name="attempt_status"),
        )
