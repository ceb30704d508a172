"""What the console and the background tasks remember."""

from django.db import models


class Incident(models.Model):
    """Something that is wrong now. The row goes when it is over, so the next time is a new incident."""

    name = models.CharField(max_length=64, primary_key=True)
    since = models.DateTimeField()
    level = models.PositiveBigIntegerField(help_text="How large the problem was at that time.")
    alerted = models.BooleanField(default=False)

    class Meta:
        db_table = "relay_incident"
        default_permissions = ()


class AlertedOutage(models.Model):
    """An outage that operators were told of. It stays until they are told that it is over."""

    destination = models.CharField(max_length=40, primary_key=True)
    since = models.DateTimeField()

    class Meta:
        db_table = "relay_alerted_outage"
        default_permissions = ()


class QueuedEmail(models.Model):
    """An e-mail that is still to be sent. `relay.operations.mail` owns these rows."""

    recipient = models.TextField(default="", help_text="Empty for the operators.")
    owner = models.CharField(max_length=40, default="", help_text="The customer whose data it holds.")
    subject = models.TextField()
    text = models.TextField()
    created_at = models.DateTimeField()
    due_at = models.DateTimeField()
    unconfirmed_sends = models.SmallIntegerField(default=0)

    class Meta:
        db_table = "relay_email"
        default_permissions = ()


class ClusterHeartbeat(models.Model):
    """The cluster's last heartbeat. django-q2 keeps its own in a cache, which other processes cannot see."""

    seen_at = models.DateTimeField()

    class Meta:
        db_table = "relay_pulse"
        default_permissions = ()


class Receipt(models.Model):
    """What a submitted form led to, or a secret that waits to be copied. `relay.forms.once` owns these rows."""

    key = models.CharField(max_length=64, primary_key=True)
    content = models.TextField(blank=True, help_text="Encrypted. Empty while the form is being processed.")
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        db_table = "relay_receipt"
        default_permissions = ()
