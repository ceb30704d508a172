"""Where an account's events go."""

from django.db import models

from relay.delivery.channel import destination_name
from relay.endpoints.models.accounts import Account, ApiKey, now

CHANNEL = "endpoint"


class Endpoint(models.Model):
    account = models.ForeignKey(
        Account,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="endpoints",
        help_text="Empty for a platform endpoint, which receives every account's events.",
    )
    own_contract = models.CharField(
        "contract", max_length=32, blank=True, help_text="Only for a platform endpoint. Others use their account's."
    )
    api_key = models.OneToOneField(
        ApiKey, models.CASCADE, null=True, editable=False, help_text="Set where the key is also the secret."
    )
    url = models.CharField("URL", max_length=2048)
    description = models.CharField(max_length=500, blank=True)
    events = models.JSONField("event types")
    secret = models.TextField(editable=False, help_text="Encrypted.")
    old_secrets = models.JSONField(
        default=list, editable=False, help_text="Pairs of an encrypted secret and the Unix time until which it signs."
    )
    failure_count = models.PositiveIntegerField(default=0, editable=False, help_text="Failed attempts in a row.")
    failing_since = models.DateTimeField(null=True, editable=False, db_index=True)
    disabled_at = models.DateTimeField("switched off at", null=True, editable=False)
    disabled_reason = models.CharField("reason", max_length=200, blank=True, editable=False)
    created_at = models.DateTimeField(default=now, editable=False)

    class Meta:
        db_table = "relay_endpoint"

    def __str__(self) -> str:
        return f"Endpoint {self.pk}"

    @property
    def enabled(self) -> bool:
        return self.disabled_at is None

    @property
    def contract(self) -> str:
        return self.account.contract if self.account else self.own_contract

    @property
    def destination(self) -> str:
        return destination_name(CHANNEL, self.pk)
