"""What the engine remembers about a destination. Most destinations have none of these rows."""

from django.db import models

from relay.delivery.causes import cause_choices
from relay.delivery.models.fields import ReasonField
from relay.delivery.models.history import DETAIL_LENGTH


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


class Outage(models.Model):
    """A destination whose latest attempts all failed, replays included. Its next success removes the row."""

    destination = models.CharField(max_length=40, primary_key=True)
    since = models.DateTimeField(db_index=True, help_text="The first failed attempt after the last success.")
    last_failure_at = models.DateTimeField()
    cause = models.CharField(max_length=20, choices=cause_choices, help_text="Of the latest failure.")
    http_status = models.SmallIntegerField(null=True)
    detail = ReasonField(max_length=DETAIL_LENGTH, blank=True)

    class Meta:
        db_table = "relay_outage"
        default_permissions = ()


class Throttle(models.Model):
    """The limits that all workers share for a destination. A worker locks the row while it claims under them."""

    destination = models.CharField(max_length=40, primary_key=True)
    held_until = models.DateTimeField(null=True, help_text="The receiver asked for this pause, with Retry-After.")
    next_request_at = models.DateTimeField(null=True, help_text="When its rate limit allows the next request.")
    next_probe_at = models.DateTimeField(null=True, help_text="The same, while it is close to being switched off.")

    class Meta:
        db_table = "relay_throttle"
        default_permissions = ()
