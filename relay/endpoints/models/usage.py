"""How many events and deliveries each account has had on each day. `publishing.usage` keeps these tables."""

from django.db import models
from django.utils.translation import gettext_lazy as _


class _Counts(models.Model):
    # Not a foreign key: a deleted account may still have to be billed.
    account_id = models.BigIntegerField(_("account id"))
    day = models.DateField(_("day (UTC)"))
    events = models.PositiveBigIntegerField(_("events"))
    deliveries = models.PositiveBigIntegerField(_("deliveries"))

    class Meta:
        abstract = True


class UsageEntry(_Counts):
    """What one transaction added. Publishers only append, since a shared counter would make them wait in turn."""

    class Meta:
        db_table = "relay_usage_entry"
        default_permissions = ()


class DailyUsage(_Counts):
    """The sum of an account's entries for a day."""

    class Meta:
        db_table = "relay_daily_usage"
        verbose_name = _("daily usage")
        verbose_name_plural = _("daily usage")
        default_permissions = ("view",)
        constraints = (models.UniqueConstraint(fields=["account_id", "day"], name="usage_of_account"),)
        indexes = (models.Index(fields=["day", "account_id"], name="usage_of_day"),)

    def __str__(self) -> str:
        return f"{self.account_id} · {self.day}"
