"""Customers, and the keys that they and the platform call the API with."""

from datetime import datetime
from typing import Any

from django.core.validators import RegexValidator
from django.db import models

from relay.delivery import clock


def now() -> datetime:
    """A default that follows the clock when a test replaces it."""
    return clock.now()


class Account(models.Model):
    name = models.CharField(max_length=200)
    reference = models.CharField(
        max_length=190, blank=True, db_index=True, help_text="Your app's own id for it. If empty, the account's id."
    )
    email = models.EmailField("e-mail", blank=True, help_text="Told when an endpoint switches itself off.")
    contract = models.CharField(max_length=32, default="standard")
    brand = models.CharField(
        max_length=40,
        blank=True,
        validators=[RegexValidator(r"\A[A-Za-z0-9]+(-[A-Za-z0-9]+)*\Z", "Use letters, digits and hyphens.")],
        help_text="Replaces the contract's brand in header names: Acme gives X-Acme-Signature.",
    )
    endpoint_cap = models.PositiveSmallIntegerField(default=20, help_text="How many endpoints it may have.")
    created_at = models.DateTimeField(default=now, editable=False)

    class Meta:
        db_table = "relay_account"

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        super().save(*args, **kwargs)
        if not self.reference:
            self.reference = str(self.pk)
            super().save(update_fields=["reference"])


class Scope(models.TextChoices):
    READ = "webhooks:read", "webhooks:read"
    WRITE = "webhooks:write", "webhooks:write"
    PUBLISH = "events:write", "events:write"


class ApiKey(models.Model):
    account = models.ForeignKey(
        Account, models.CASCADE, null=True, blank=True, related_name="keys", help_text="Empty for a platform key."
    )
    name = models.CharField(max_length=100, blank=True, help_text="What it is used for.")
    scopes = models.JSONField()
    start = models.CharField(max_length=12, editable=False, help_text="Enough of the key to recognise it by.")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(default=now, editable=False)
    revoked_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        db_table = "relay_api_key"
        verbose_name = "API key"

    def __str__(self) -> str:
        return f"{self.start}…"
