"""The catalogue of event types."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from relay.endpoints.models.accounts import now


class EventType(models.Model):
    """An entry in the catalogue. Create and change it through `services.event_types`."""

    name = models.CharField(_("name"), max_length=100, unique=True)
    description = models.TextField(_("description"), max_length=5000, blank=True)
    archived = models.BooleanField(
        _("archived"),
        default=False,
        db_default=False,
        help_text=_("New events of this type are refused, and no endpoint can subscribe to it."),
    )
    deprecated = models.BooleanField(_("deprecated"), default=False, db_default=False)
    group_name = models.CharField(_("group"), max_length=256, blank=True, default="", db_default="")
    # A JSON column would reorder the keys of an example and round its numbers.
    schemas = models.TextField(
        _("schemas"), null=True, blank=True, help_text=_("A JSON object that holds a JSON schema for each version.")
    )
    feature_flags = models.JSONField(
        _("feature flags"),
        null=True,
        blank=True,
        help_text=_("If it has any, customers see it only through a portal link with one of them."),
    )
    created_at = models.DateTimeField(_("created at"), default=now, editable=False)
    updated_at = models.DateTimeField(_("updated at"), null=True, editable=False)

    class Meta:
        db_table = "relay_event_type"
        ordering = ("name",)
        verbose_name = _("event type")
        verbose_name_plural = _("event types")

    def __str__(self) -> str:
        return self.name
