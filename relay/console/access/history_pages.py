"""Who changed what, across the whole admin."""

from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.contenttypes.models import ContentType
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy

from relay.console.frame import history
from relay.console.frame.pages import Pages
from relay.console.frame.responses import show


@admin.register(LogEntry)
class HistoryPages(Pages):
    menu_name = gettext_lazy("History")

    def list_page(self, request: HttpRequest) -> HttpResponse:
        entries = LogEntry.objects.exclude(content_type__in=self._hidden_kinds(request))
        return show(request, "console/history.html", self.list_title(), **history.page_context(request, entries))

    def _hidden_kinds(self, request: HttpRequest) -> list[ContentType]:
        """Returns the kinds of row that the user may not view. An entry holds its row's name and values."""
        hidden = [model for model, pages in self.admin_site._registry.items() if not pages.has_view_permission(request)]
        return list(ContentType.objects.get_for_models(*hidden).values())
