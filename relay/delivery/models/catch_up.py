"""What catching up has done, and what it will do next."""

from django.db import models

from relay.delivery.models.history import Delivery


class CatchUp(models.Model):
    """One failed delivery that catching up is responsible for."""

    class Result(models.TextChoices):
        WAITING = "waiting"
        CAUGHT_UP = "caught_up"
        SUPERSEDED = "superseded"
        GIVEN_UP = "given_up"

    delivery = models.OneToOneField(Delivery, models.DO_NOTHING, primary_key=True, db_constraint=False)
    destination = models.CharField(max_length=40)
    result = models.CharField(max_length=10, choices=Result, default=Result.WAITING)
    failed_at = models.DateTimeField(help_text="When its own attempts ended. The catch-up hours count from here.")
    tried_at = models.DateTimeField(null=True, help_text="When its latest replay failed.")
    failures = models.PositiveSmallIntegerField(default=0, help_text="Replays that failed while others succeeded.")
    queued = models.BooleanField(default=False, help_text="Whether catching up has put it in the queue.")

    class Meta:
        db_table = "relay_catch_up"
        default_permissions = ()
        indexes = (
            # A destination's next batch.
            models.Index(fields=["destination", "result", "failures", "delivery"], name="catch_up_next"),
            # What has become too old.
            models.Index(fields=["destination", "result", "failed_at"], name="catch_up_age"),
        )


class CatchUpProgress(models.Model):
    """One destination's schedule and totals. Whoever changes its `CatchUp` rows first locks this row."""

    destination = models.CharField(max_length=40, primary_key=True)
    check_at = models.DateTimeField(null=True, help_text="When the worker looks at it. NULL while nothing waits.")
    list_from = models.DateTimeField(null=True, help_text="Failures from this time on may not be listed yet.")
    next_try_at = models.DateTimeField(null=True, help_text="For display. NULL if no try is planned.")
    down_since = models.DateTimeField(null=True, help_text="NULL once the receiver has answered 2xx again.")
    last_failure_at = models.DateTimeField(null=True, help_text="NULL if the next probe need not wait.")
    success_needed_after = models.DateTimeField(null=True, help_text="Only a later 2xx shows it is up. NULL: it is.")
    probes = models.PositiveIntegerField(default=0, help_text="Single tries that failed since the last 2xx.")
    probing = models.BooleanField(default=False, help_text="Whether the latest try was a probe, not a batch.")
    is_stopped = models.BooleanField(default=False, help_text="For display: its channel is off, paused or held.")
    waiting = models.BigIntegerField(default=0)
    caught_up = models.BigIntegerField(default=0)
    left_out = models.BigIntegerField(default=0, help_text="Events. The other totals count deliveries.")
    given_up = models.BigIntegerField(default=0)

    class Meta:
        db_table = "relay_catch_up_progress"
        default_permissions = ()
        indexes = (models.Index(fields=["check_at"], name="catch_up_due"),)
