"""Bulk replays."""

from django.db import models

from relay.delivery.causes import cause_choices


class ReplayJob(models.Model):
    """A replay of named deliveries, or of all that failed in a time range, in the order in which they failed."""

    MISSING = "missing"
    """The `recovery_stage` of a job that creates the deliveries which its destination never had."""

    since = models.DateTimeField()
    until = models.DateTimeField()
    destinations = models.CharField(max_length=100, blank=True, help_text="Separated by spaces. Empty for all.")
    source = models.CharField(max_length=32, blank=True)
    cause = models.CharField(max_length=20, choices=cause_choices, blank=True)
    ids = models.JSONField(null=True, help_text="The deliveries' keys, if they were named one by one.")
    skip_superseded = models.BooleanField(default=False, db_default=False)
    recovery_stage = models.CharField(max_length=7, default="", db_default="", help_text="Set only in a recovery.")
    by = models.CharField(max_length=150)
    total = models.PositiveBigIntegerField(help_text="As counted at the start.")
    queued = models.PositiveBigIntegerField(default=0)
    unbuildable = models.PositiveBigIntegerField(default=0)
    not_ready = models.PositiveBigIntegerField(default=0)
    cursor_time = models.DateTimeField()
    cursor_id = models.PositiveBigIntegerField(default=0)
    trouble = models.TextField(blank=True, help_text="Why the last step failed.")
    stopped = models.BooleanField(default=False)
    created_at = models.DateTimeField()
    stepped_at = models.DateTimeField()
    finished_at = models.DateTimeField(null=True, db_index=True, help_text="When the last delivery was queued.")

    class Meta:
        # Its permission and its admin address are released under this label.
        app_label = "relay"
        db_table = "relay_replay_job"
        verbose_name = "replay"
        default_permissions = ("view",)

    def __str__(self) -> str:
        return f"Replay {self.pk}"

    @property
    def sends_missing(self) -> bool:
        return self.recovery_stage == self.MISSING

    @property
    def done(self) -> int:
        """How many deliveries it has queued or left out so far."""
        return self.queued + self.unbuildable + self.not_ready


class ReplayCount(models.Model):
    """How many of a job's deliveries ended in one way. It is apart from the job, whose row each step locks."""

    pk = models.CompositePrimaryKey("job_id", "state", "cause")
    job_id = models.BigIntegerField()
    state = models.CharField(max_length=9)
    cause = models.CharField(max_length=20)
    value = models.BigIntegerField()

    class Meta:
        db_table = "relay_replay_count"
        default_permissions = ()
