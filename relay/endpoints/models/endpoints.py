"""Where an account's events go."""

from datetime import datetime
from typing import Any

from django.db import models
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from relay.delivery.integration.channel import destination_name
from relay.delivery.models.fields import ReasonField
from relay.endpoints.formats import exact_json
from relay.endpoints.models.accounts import Account, ApiKey, now

CHANNEL = "endpoint"


class Endpoint(models.Model):
    """A URL that receives events. Create and change it through `subscriptions.registry`, which checks every field."""

    account = models.ForeignKey(
        Account,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="endpoints",
        verbose_name=_("account"),
        help_text=_("Empty for a platform endpoint, which receives every account's events."),
    )
    own_contract = models.CharField(
        _("contract"),
        max_length=32,
        blank=True,
        help_text=_("Only for a platform endpoint. Others use their account's."),
    )
    operational = models.BooleanField(
        _("operational"),
        default=False,
        db_default=False,
        help_text=_("It gets news of the customers' endpoints, in place of their events."),
    )
    api_key = models.OneToOneField(
        ApiKey, models.CASCADE, null=True, editable=False, help_text="Set where the key is also the secret."
    )
    uid = models.CharField("UID", max_length=256, blank=True, default="", db_default="")
    url = models.CharField("URL", max_length=2048)
    description = models.CharField(_("description"), max_length=500, blank=True)
    metadata = models.JSONField(_("metadata"), blank=True, default=dict, db_default={})

    events = models.JSONField(_("event types"))
    channels = models.JSONField(_("channels"), blank=True, default=list, db_default=[])
    # Text, because MySQL's JSON type would round the numbers and reorder the keys. Empty for none.
    filter_json = models.TextField(editable=False, default="", db_default="")
    template_json = models.TextField(editable=False, default="", db_default="")

    # A JSON object, encrypted. Empty for no headers.
    encrypted_headers = models.TextField(editable=False, default="", db_default="")
    throttle_rate = models.PositiveIntegerField(_("rate limit"), null=True, blank=True)
    ordered = models.BooleanField(_("ordered"), default=False, db_default=False)
    auto_recover = models.BooleanField(_("recover automatically"), default=False, db_default=False)
    # `subscriptions.credentials` reads and writes these three.
    encrypted_oauth = models.TextField(editable=False, default="", db_default="")
    encrypted_certificate = models.TextField(editable=False, default="", db_default="")
    certificate_expires_at = models.DateTimeField(null=True, editable=False, db_index=True)

    secret = models.TextField(editable=False, help_text="Encrypted.")
    old_secrets = models.JSONField(
        default=list, editable=False, help_text="Pairs of an encrypted secret and the Unix time until which it signs."
    )
    failure_count = models.PositiveIntegerField(_("failed attempts in a row"), default=0, editable=False)
    failing_since = models.DateTimeField(_("failing since"), null=True, editable=False, db_index=True)
    warned_at = models.DateTimeField(null=True, editable=False, help_text="The last e-mail about an outage.")
    disabled_at = models.DateTimeField(_("switched off at"), null=True, editable=False)
    disabled_reason = ReasonField(_("reason"), max_length=200, blank=True, editable=False)
    created_at = models.DateTimeField(_("created at"), default=now, editable=False)
    changed_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        db_table = "relay_endpoint"
        verbose_name = _("endpoint")
        verbose_name_plural = _("endpoints")

    def __str__(self) -> str:
        return gettext("Endpoint %(id)s") % {"id": self.pk}

    @property
    def updated_at(self) -> datetime:
        """When its settings were last changed, or else when it was created."""
        return self.changed_at or self.created_at

    @property
    def filter(self) -> dict[str, Any]:
        """The conditions on an event's data. Write them out with `exact_json.dumps`, which keeps their numbers."""
        return exact_json.loads(self.filter_json.encode(), "filter") if self.filter_json else {}

    @property
    def template(self) -> Any:
        """The JSON value that becomes the body, or None. Write it out with `exact_json.dumps`."""
        return exact_json.loads_stored(self.template_json.encode()) if self.template_json else None

    @property
    def enabled(self) -> bool:
        return self.disabled_at is None

    @property
    def contract(self) -> str:
        return self.account.contract if self.account else self.own_contract

    @property
    def brand(self) -> str:
        """The account's brand for header names. It is empty where the contract's own applies."""
        return self.account.brand if self.account else ""

    @property
    def destination(self) -> str:
        return destination_name(CHANNEL, self.pk)


class ReportedOutage(models.Model):
    """An outage of an endpoint or a bot that has been reported. It stays until its end has been reported too."""

    destination = models.CharField(max_length=40, primary_key=True)
    since = models.DateTimeField()

    class Meta:
        db_table = "relay_reported_outage"
        default_permissions = ()


class DeletedEndpoint(models.Model):
    """Says whose a deleted endpoint was, for as long as its deliveries are kept."""

    id = models.BigIntegerField(primary_key=True)
    account = models.ForeignKey(Account, models.CASCADE, related_name="deleted_endpoints")
    deleted_at = models.DateTimeField(default=now)

    class Meta:
        db_table = "relay_deleted_endpoint"
        default_permissions = ()
