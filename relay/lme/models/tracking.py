"""What the relay remembers about the host's source tables."""

from django.db import models

from relay.delivery.models import Delivery


class Link(models.Model):
    """Ties a source row to its one delivery."""

    pk = models.CompositePrimaryKey("source", "row_id")
    source = models.PositiveSmallIntegerField(help_text="The source table's number.")
    row_id = models.PositiveBigIntegerField()
    fingerprint = models.BigIntegerField(help_text="Ids get reused. A row that does not match is a new row.")
    delivery = models.ForeignKey(Delivery, models.DO_NOTHING, db_constraint=False)
    friend = models.BigIntegerField(null=True, db_default=None, help_text="NULL on channel 1.")
    overwrites = models.BigIntegerField(
        null=True, db_default=None, help_text="The tag or field that the row sets. NULL if it only adds or subtracts."
    )
    superseded_by = models.BigIntegerField(
        null=True, db_default=None, help_text="The later row for whose sake a replay left this one out."
    )
    in_body = models.BooleanField(db_default=True, help_text="False once its event was taken out of the stored body.")

    class Meta:
        db_table = "relay_link"
        default_permissions = ()
        # The later rows for one friend's tag or field.
        indexes = (models.Index(fields=["friend", "overwrites", "source", "row_id"], name="link_overwrites"),)


class NewestTaken(models.Model):
    """A bot's newest row of a history table that has been taken in. An older row that turns up afterwards is late."""

    pk = models.CompositePrimaryKey("source", "bot")
    source = models.PositiveSmallIntegerField(help_text="The source table's number.")
    bot = models.BigIntegerField()
    row_id = models.PositiveBigIntegerField(db_default=0)

    class Meta:
        db_table = "relay_newest_taken"
        default_permissions = ()


class SkipReason(models.Model):
    """Says why a bot's rows in one table are skipped, from `first_row` until a newer record takes over."""

    source = models.PositiveSmallIntegerField(help_text="The source table's number.")
    bot = models.BigIntegerField()
    first_row = models.PositiveBigIntegerField()
    reason = models.CharField(max_length=255, help_text="Empty when the bot's rows are sent again.")
    recorded_at = models.DateTimeField()

    class Meta:
        db_table = "relay_skip_reason"
        default_permissions = ()
        indexes = (models.Index(fields=["source", "bot"], name="skip_reason_bot"),)


class Scan(models.Model):
    """A source table that the relay has started on. The fields after `audited_up_to` are for a table without a flag."""

    identity = models.CharField(max_length=64, primary_key=True, help_text="A hash of its server and `layout`.")
    source = models.CharField(max_length=32)
    layout = models.CharField(max_length=64, help_text="A hash of its database, flag column and pending value.")
    started = models.BooleanField(help_text="False while a baseline is under way.")
    audited_up_to = models.PositiveBigIntegerField(null=True, help_text="Flagged rows up to here had their links.")
    version = models.BigIntegerField(default=0, help_text="Of two workers that read the same one, one may save.")
    cursor = models.PositiveBigIntegerField(default=0, help_text="Rows up to here are dealt with, or in open ranges.")
    cursor_fingerprint = models.BigIntegerField(null=True)
    cursor_time = models.CharField(max_length=26, default="", help_text="When that row was made, by the host's clock.")
    skip_before = models.CharField(max_length=26, default="", help_text="The baseline, by the host's clock.")
    skip_up_to = models.PositiveBigIntegerField(default=0, help_text="The last id that the baseline applies to.")

    class Meta:
        db_table = "relay_scan"
        default_permissions = ()


class OpenRange(models.Model):
    """Ids below a cursor that are read again later: rows that the host has not finished, or not yet committed."""

    scan = models.ForeignKey(Scan, models.CASCADE, db_constraint=False, db_index=False)
    first = models.PositiveBigIntegerField()
    last = models.PositiveBigIntegerField()
    unfinished = models.BooleanField()
    opened_at = models.DateTimeField()
    due_at = models.DateTimeField()

    class Meta:
        db_table = "relay_open_range"
        default_permissions = ()
        # The ranges that are due to be read again.
        indexes = (models.Index(fields=["scan", "due_at"], name="open_range_due"),)
