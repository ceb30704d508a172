"""Customers, and the keys that they and the platform call the API with."""

from datetime import datetime

from django.conf import settings
from django.contrib.contenttypes.models import ContentType
from django.core.validators import RegexValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from relay.delivery import clock


def now() -> datetime:
    """Returns the current time. As a field's default, it follows a clock that a test has replaced."""
    return clock.now()


class Account(models.Model):
    """One customer. `relay.endpoints.accounts.registry` creates, changes and finds accounts."""

    name = models.CharField(_("name"), max_length=200)
    reference = models.CharField(
        _("reference"),
        max_length=190,
        blank=True,
        db_index=True,
        help_text=_("Your app's own id for it. If empty, app_ and the account's id."),
    )
    # This keeps new references unique in a race. It is empty for older accounts, which may share a reference.
    reference_digest = models.CharField(max_length=64, null=True, unique=True, editable=False)
    email = models.EmailField(_("e-mail"), blank=True, help_text=_("Told when an endpoint switches itself off."))
    language = models.CharField(
        _("language"),
        max_length=10,
        blank=True,
        default="",
        db_default="",
        choices=settings.LANGUAGES,
        help_text=_("The language of the e-mails that it gets."),
    )
    contract = models.CharField(_("contract"), max_length=32, default="standard")
    brand = models.CharField(
        _("brand"),
        max_length=40,
        blank=True,
        validators=[RegexValidator(r"\A[A-Za-z0-9]+(-[A-Za-z0-9]+)*\Z", _("Use letters, digits and hyphens."))],
        help_text=_("Replaces the contract's brand in header names: Acme gives X-Acme-Signature."),
    )
    endpoint_cap = models.PositiveSmallIntegerField(
        _("endpoint limit"), default=20, help_text=_("How many endpoints it may have.")
    )
    throttle_rate = models.PositiveIntegerField(
        _("rate limit"),
        null=True,
        blank=True,
        help_text=_("Requests a second, for each of its endpoints that has no rate limit of its own."),
    )
    metadata = models.JSONField(_("metadata"), null=True, blank=True, help_text=_("Your app's own notes on it."))
    created_at = models.DateTimeField(_("created at"), default=now, editable=False)
    updated_at = models.DateTimeField(_("updated at"), null=True, editable=False)

    class Meta:
        db_table = "relay_account"
        verbose_name = _("account")
        verbose_name_plural = _("accounts")

    def __str__(self) -> str:
        return self.name

    @property
    def application_id(self) -> str:
        """The account's id in the platform API."""
        return f"app_{self.pk}"

    @property
    def uid(self) -> str | None:
        """Its reference in the platform API, which has none for an account that was given none."""
        return None if self.reference == self.application_id else self.reference


class Scope(models.TextChoices):
    """What an API key may do."""

    READ = "webhooks:read", "webhooks:read"
    WRITE = "webhooks:write", "webhooks:write"
    PUBLISH = "events:write", "events:write"
    MANAGE = "platform:manage", "platform:manage"


class ApiKey(models.Model):
    """A key of an account or, with no account, of the platform. Only its digest is stored."""

    account = models.ForeignKey(
        Account,
        models.CASCADE,
        verbose_name=_("account"),
        null=True,
        blank=True,
        related_name="keys",
        help_text=_("Empty for a platform key."),
    )
    name = models.CharField(_("name"), max_length=100, blank=True, help_text=_("What it is used for."))
    scopes = models.JSONField(_("scopes"))
    start = models.CharField(max_length=12, editable=False, help_text="Enough of the key to recognise it by.")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(_("created at"), default=now, editable=False)
    last_used_at = models.DateTimeField(_("last used at"), null=True, editable=False)
    revoked_at = models.DateTimeField(_("revoked at"), null=True, editable=False)

    class Meta:
        db_table = "relay_api_key"
        verbose_name = _("API key")
        verbose_name_plural = _("API keys")

    def __str__(self) -> str:
        return f"{self.start}…"


class HistorySubject(models.Model):
    """An account's endpoint, key or outbox row whose values are in the admin's History.

    It outlives that row, so that deleting the account can still find those entries and erase the values.
    """

    account = models.ForeignKey(Account, models.CASCADE, related_name="history_subjects")
    content_type = models.ForeignKey(ContentType, models.CASCADE, related_name="+")
    object_id = models.BigIntegerField()

    class Meta:
        db_table = "relay_history_subject"
        default_permissions = ()


class CallCount(models.Model):
    """How many calls of one kind an account's keys and links have made in its current minute."""

    account = models.ForeignKey(Account, models.CASCADE, db_index=False, related_name="+")
    kind = models.CharField(max_length=8)
    ends_at = models.DateTimeField()
    count = models.IntegerField(default=0)

    class Meta:
        db_table = "relay_call_count"
        default_permissions = ()
        constraints = (models.UniqueConstraint(fields=["account", "kind"], name="call_count_of_account"),)
