"""Access to the customers' portal."""

from django.conf import settings
from django.db import models

from relay.endpoints.models.accounts import Account, now


class PortalAccess(models.Model):
    """One link to an account's portal. Only the digest of its token is stored."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="portal_accesses")
    digest = models.CharField(max_length=64, unique=True)
    capabilities = models.JSONField(default=list)
    feature_flags = models.JSONField(default=list)
    session_digest = models.CharField(max_length=64, blank=True, help_text="Of the app's id for its user's session.")
    operator = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.CASCADE,
        null=True,
        related_name="+",
        help_text="Set if it was opened from the admin. Their permissions then replace `capabilities`.",
    )
    created_at = models.DateTimeField(default=now)
    expires_at = models.DateTimeField()
    ended_early = models.BooleanField(default=False, help_text="`expires_at` was moved by a logout or by expire-all.")

    class Meta:
        db_table = "relay_portal_access"
        default_permissions = ()
        indexes = (models.Index(fields=["account", "expires_at"], name="portal_access_expiry"),)
