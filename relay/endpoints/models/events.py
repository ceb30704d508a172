"""Published events, and the tables that they pass through."""

from typing import Any

from django.db import models
from django.db.models.functions import Coalesce, Now
from django.utils.translation import gettext_lazy as _

from relay.delivery.models.fields import ReasonField
from relay.endpoints.models.accounts import Account

SOURCE = "events"
"""The source of every delivery to an endpoint. Its `reference` is the key of a `PublishedEvent`."""


class UtcNow(Now):
    """The current time in UTC. MySQL's `NOW()` is in the time zone of whichever app inserts the row."""

    def as_mysql(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        return self.as_sql(compiler, connection, template="UTC_TIMESTAMP(6)", **extra)


def _length(column: str) -> Coalesce:
    # Django's `Length` counts characters on MySQL, and the limits are in bytes.
    return Coalesce(models.Func(column, function="LENGTH", output_field=models.BigIntegerField()), 0)


class PublishedEvent(models.Model):
    """An event that was accepted. The platform API calls it a message."""

    uuid = models.CharField(_("event id"), max_length=36, unique=True)
    # A constraint would lock the account for as long as a publisher's transaction lasts.
    account = models.ForeignKey(
        Account,
        models.DO_NOTHING,
        verbose_name=_("account"),
        null=True,
        db_constraint=False,
        db_index=False,
        related_name="+",
    )
    type = models.CharField(_("type"), max_length=100)
    occurred_at = models.DateTimeField(_("occurred at"))
    created_at = models.DateTimeField(_("published at"), db_index=True)
    key_digest = models.CharField(max_length=64, null=True, help_text="Of its idempotency key.")
    content_digest = models.CharField(max_length=64, null=True)
    data = models.BinaryField(null=True, help_text="JSON, or a raw payload. Null once the content is deleted.")
    # While these are set, `data` is empty, since a delivery's body holds the same bytes. See `stored.payloads`.
    data_endpoint = models.BigIntegerField(null=True)
    data_start = models.IntegerField(null=True)
    data_size = models.IntegerField(null=True)
    content_type = models.CharField(max_length=255, null=True, help_text="Set only for a raw payload.")
    withheld = models.BooleanField(
        null=True,
        help_text="Whether subscribers do not get it: its contract kept it back, or it was made for one endpoint."
        " Null for events from before version 1.2.",
    )
    uid = models.CharField(_("your app's id for it"), max_length=256, null=True)
    uid_digest = models.CharField(max_length=64, null=True, help_text="Of the account's id and the uid.")
    # These hold JSON lists. Adding a JSON column would make MariaDB copy the whole table.
    channels = models.TextField(_("channels"), null=True)
    tags = models.TextField(_("tags"), null=True)
    ordering_key = models.CharField(_("ordering key"), max_length=255, null=True)
    content_expires_at = models.DateTimeField(_("content expires at"), null=True, db_index=True)
    parent_id = models.BigIntegerField(
        null=True, db_index=True, help_text="The event that a contract's rules derived it from."
    )

    class Meta:
        db_table = "relay_event"
        verbose_name = _("event")
        verbose_name_plural = _("events")
        default_permissions = ("view",)
        constraints = (
            models.UniqueConstraint(fields=["key_digest", "account"], name="event_idempotency_key"),
            models.UniqueConstraint(fields=["uid_digest"], name="event_uid"),
        )
        indexes = (
            # An account's events in order of time, and the same for one type.
            models.Index(fields=["account", "created_at", "id"], name="event_of_account"),
            models.Index(fields=["account", "type", "created_at", "id"], name="event_of_type"),
        )

    def __str__(self) -> str:
        return self.uuid


class EventLabel(models.Model):
    """One channel or tag of an event. It repeats the event's type and time, so that a list needs only its indexes."""

    event = models.ForeignKey(PublishedEvent, models.DO_NOTHING, db_constraint=False, related_name="+")
    digest = models.CharField(max_length=64, help_text="Of the account's id, the kind of label and its text.")
    type = models.CharField(max_length=100)
    created_at = models.DateTimeField()

    class Meta:
        db_table = "relay_event_label"
        default_permissions = ()
        indexes = (
            models.Index(fields=["digest", "created_at", "event"], name="label_events"),
            models.Index(fields=["digest", "type", "created_at", "event"], name="label_events_of_type"),
        )


class FanOutPart(models.Model):
    """Deliveries of an event that a worker has yet to create. An account's parts are done in order of id."""

    account_id = models.BigIntegerField()
    event = models.ForeignKey(PublishedEvent, models.DO_NOTHING, db_constraint=False, related_name="+")
    derived = models.BinaryField(
        null=True, help_text="The events to derive from the event and send. If empty, the event itself is sent."
    )
    members = models.BinaryField(null=True, help_text="JSON. Only the last part of an event has them.")
    weight = models.IntegerField(help_text="An estimate of the work, counted in deliveries.")
    after_endpoint = models.BigIntegerField(default=0, help_text="Endpoints up to this id have their deliveries.")
    last_endpoint = models.BigIntegerField(help_text="Endpoints with a higher id are newer than the event.")

    class Meta:
        db_table = "relay_fan_out"
        default_permissions = ()
        indexes = (models.Index(fields=["account_id", "id"], name="fan_out_next"),)


class OutboxRow(models.Model):
    """A row that an app inserted. A worker deletes it when it takes it in, or leaves it with a reason."""

    account_id = models.BigIntegerField(_("account id"), null=True, blank=True)
    account_reference = models.CharField(_("account reference"), max_length=190, null=True, blank=True)
    type = models.CharField(_("type"), max_length=255)
    data = models.TextField(_("data"))
    occurred_at = models.DateTimeField(_("occurred at"), null=True, blank=True)
    members = models.TextField(_("members"), null=True, blank=True)
    channels = models.TextField(_("channels"), null=True, blank=True)
    idempotency_key = models.CharField(_("idempotency key"), max_length=255, null=True, blank=True)
    ordering_key = models.CharField(_("ordering key"), max_length=255, null=True, blank=True)
    event_id = models.CharField(_("your app's id for it"), max_length=256, null=True, blank=True)
    created_at = models.DateTimeField(_("created at"), db_default=UtcNow(), editable=False)
    refused_at = models.DateTimeField(_("refused at"), null=True, editable=False)
    reason = models.CharField(_("reason"), max_length=255, db_default="", editable=False)
    coded_reason = ReasonField(
        max_length=500, db_default="", editable=False, help_text="The same for pages, which translate it."
    )
    awaits = models.CharField(
        max_length=110, null=True, editable=False, help_text="The account or type that a refused row is waiting for."
    )
    # It is stored, so that a worker can cut its batches by bytes without making the server read large values.
    size = models.GeneratedField(
        expression=_length("data") + _length("members") + _length("channels"),
        output_field=models.BigIntegerField(),
        db_persist=True,
    )

    class Meta:
        db_table = "relay_outbox"
        verbose_name = _("outbox row")
        verbose_name_plural = _("outbox rows")
        default_permissions = ("view", "change", "delete")
        indexes = (
            # The rows that wait, in order of id.
            models.Index(fields=["refused_at", "id"], name="outbox_waiting"),
            # The same for one account, named by its id or by its reference.
            models.Index(fields=["refused_at", "account_id", "id"], name="outbox_by_id"),
            models.Index(fields=["refused_at", "account_id", "account_reference", "id"], name="outbox_by_reference"),
            models.Index(fields=["awaits"], name="outbox_awaits"),
        )

    def __str__(self) -> str:
        return _("Outbox row %(id)s") % {"id": self.pk}


class ListedMessage(models.Model):
    """The latest report on one of a gateway's messages, whether or not it was sent anywhere."""

    account = models.ForeignKey(Account, models.DO_NOTHING, db_constraint=False, related_name="+")
    message_digest = models.CharField(max_length=64, unique=True, help_text="Of the account's id and the message's.")
    tracking_digest = models.CharField(max_length=64, null=True, db_index=True)
    delivered = models.BooleanField()
    at = models.DateTimeField()
    content = models.BinaryField()
    published_at = models.DateTimeField(db_index=True)

    class Meta:
        db_table = "relay_listed_message"
        default_permissions = ()


class AccountErasure(models.Model):
    """A deleted account whose data workers have yet to erase."""

    account_id = models.BigIntegerField(primary_key=True)
    endpoint_ids = models.JSONField()
    reference = models.CharField(max_length=190, blank=True, help_text="Emptied once its outbox rows are gone.")
    reference_digest = models.CharField(max_length=64, default="", help_text="Finds the rows that commit later.")
    last_outbox_row = models.BigIntegerField(help_text="Later rows may be for a new account with that reference.")
    deleted_at = models.DateTimeField()

    class Meta:
        db_table = "relay_account_erasure"
        default_permissions = ()
