"""Resyncs, and what each has found in the history tables."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from relay.delivery.models import Delivery
from relay.delivery.models.fields import ReasonField


class Resync(models.Model):
    """Sends the newest state of a bot's tags and fields. Whoever moves it on first locks this row."""

    class State(models.TextChoices):
        COUNTING = "counting", _("Counting")
        COUNTED = "counted", _("Counted, not sent yet")
        SENDING = "sending", _("Under way")
        DONE = "done", _("Finished")
        CANCELLED = "cancelled", _("Cancelled")

    bot = models.BigIntegerField(db_index=True)
    friend = models.CharField(max_length=128, blank=True, help_text="A number or a LINE user id. Empty for all.")
    by = models.CharField(max_length=150)
    state = models.CharField(max_length=9, choices=State, default=State.COUNTING)
    confirmed = models.BooleanField(default=False, help_text="Whether it is sent once it is counted.")
    reason = ReasonField(max_length=255, blank=True, help_text="Why it was cancelled, unless an operator did that.")
    last_ids = models.JSONField(help_text="Each table's last id at the start, by the table's name.")
    source = models.PositiveSmallIntegerField(help_text="The number of the table that it is counting or sending.")
    read_up_to = models.PositiveBigIntegerField(default=0, help_text="While counting, the last id that it has read.")
    last_subject = models.JSONField(null=True, help_text="While sending, the last friend and item that it dealt with.")
    subjects = models.PositiveBigIntegerField(default=0)
    events = models.PositiveBigIntegerField(default=0, help_text="As counted.")
    without_start = models.PositiveBigIntegerField(default=0, help_text="Subjects that have only changes of points.")
    subjects_done = models.PositiveBigIntegerField(default=0)
    unbuildable = models.PositiveBigIntegerField(default=0, help_text="Subjects whose rows give no valid event.")
    created_at = models.DateTimeField()
    stepped_at = models.DateTimeField()
    finished_at = models.DateTimeField(null=True, db_index=True, help_text="When its last request ended.")

    class Meta:
        db_table = "relay_resync"
        verbose_name = _("resync")
        verbose_name_plural = _("resyncs")
        default_permissions = ("view",)

    def __str__(self) -> str:
        return f"Resync {self.pk}"


class ResyncSubject(models.Model):
    """One friend's tag or field. Once it is queued, this also supersedes the older rows of that subject."""

    pk = models.CompositePrimaryKey("resync_id", "source", "friend", "item")
    resync_id = models.IntegerField()
    source = models.PositiveSmallIntegerField()
    friend = models.BigIntegerField()
    item = models.BigIntegerField()
    row_id = models.PositiveBigIntegerField(
        help_text="The newest row that sets it, or 0. Once it is queued, the last row that was queued."
    )
    delivery_id = models.BigIntegerField(null=True, db_default=None, help_text="The request with that last row.")

    class Meta:
        db_table = "relay_resync_subject"
        default_permissions = ()


class ResyncPoints(models.Model):
    """A row that adds points to a subject, or subtracts them."""

    pk = models.CompositePrimaryKey("resync_id", "source", "friend", "item", "row_id")
    resync_id = models.IntegerField()
    source = models.PositiveSmallIntegerField()
    friend = models.BigIntegerField()
    item = models.BigIntegerField()
    row_id = models.PositiveBigIntegerField()

    class Meta:
        db_table = "relay_resync_points"
        default_permissions = ()


class ResyncRequest(models.Model):
    """A delivery that a resync has queued."""

    delivery = models.OneToOneField(Delivery, models.DO_NOTHING, primary_key=True, db_constraint=False)
    resync = models.ForeignKey(Resync, models.CASCADE, db_constraint=False)

    class Meta:
        db_table = "relay_resync_request"
        default_permissions = ()
