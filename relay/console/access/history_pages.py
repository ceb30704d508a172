"""Who changed what, across the whole admin."""

from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.contenttypes.models import ContentType
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy, pgettext_lazy

from relay.console.display import links
from relay.console.frame.pages import Pages


@admin.register(LogEntry)
class HistoryPages(Pages):
    menu_name = gettext_lazy("History")
    list_display = ("action_time", "user", "what", "change")
    list_display_links = None
    list_select_related = ("user", "content_type")
    ordering = ("-pk",)
    search_fields = ("object_repr", "change_message", "user__username")

    def get_queryset(self, request: HttpRequest) -> QuerySet[LogEntry]:
        """Leaves out the kinds of row that the user may not view. An entry holds its row's name and values."""
        hidden = [model for model, pages in self.admin_site._registry.items() if not pages.has_view_permission(request)]
        return LogEntry.objects.exclude(content_type__in=ContentType.objects.get_for_models(*hidden).values())

    @admin.display(description=gettext_lazy("What"))
    def what(self, entry: LogEntry) -> str:
        url = entry.object_id and not entry.is_deletion() and entry.get_admin_url()
        return links.anchor(entry.object_repr, url) if url else entry.object_repr

    @admin.display(description=pgettext_lazy("what was changed", "Change"))
    def change(self, entry: LogEntry) -> str:
        return entry.get_change_message() or entry.get_action_flag_display()
