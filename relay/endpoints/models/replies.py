"""The replies that are kept for requests with an `Idempotency-Key`."""

from django.db import models


class StoredReply(models.Model):
    """The reply that a repeat of a request gets. `services.replies` stores and finds it."""

    key_digest = models.CharField(max_length=64, unique=True, help_text="Of the caller, the path and the key.")
    request_digest = models.CharField(max_length=64)
    # A foreign key would lock the account for as long as the request's transaction lasts.
    account_id = models.BigIntegerField(null=True, db_index=True)
    status = models.PositiveSmallIntegerField()
    content = models.TextField(help_text="Encrypted.")
    created_at = models.DateTimeField(db_index=True)

    class Meta:
        db_table = "relay_stored_reply"
        default_permissions = ()
