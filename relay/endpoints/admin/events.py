"""The admin pages for the events that were published."""

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relay.console.display import links
from relay.console.frame.filters import PAGE_SIZE, search_field
from relay.console.frame.pages import Pages
from relay.console.frame.responses import show
from relay.delivery.models import Delivery
from relay.endpoints.admin import pages
from relay.endpoints.formats.values import keyword
from relay.endpoints.models import SOURCE, Account, PublishedEvent
from relay.endpoints.publishing import labels
from relay.text import tidy


class EventFilter(pages.OwnedFilter):
    field_order = ("q",)

    q = search_field(gettext_lazy("Event id"))

    def narrow(self, rows: QuerySet[PublishedEvent]) -> QuerySet[PublishedEvent]:
        rows, text = super().narrow(rows), self.cleaned_data["q"]
        if not text:
            return rows
        # A page's title is "Event <id>". The app's own id of an event is unique only within its account.
        found = Q(uuid=keyword(text).rpartition(" ")[2])
        if account := self.cleaned_data["account"]:
            found |= Q(uid_digest=labels.uid_digest(account, tidy(text)))
        return rows.filter(found)


@admin.register(PublishedEvent)
class EventPages(Pages):
    filter_form = EventFilter
    list_display = ("uuid", "type", "owner", "created_at")

    def get_queryset(self, request: HttpRequest) -> QuerySet[PublishedEvent]:
        return super().get_queryset(request).defer("data").prefetch_related("account")

    def object_page(self, request: HttpRequest, number: int) -> HttpResponse:
        event = get_object_or_404(self.get_queryset(request), pk=number)
        everything = Delivery.objects.filter(source=SOURCE, reference=event.pk).order_by("pk")
        deliveries = list(everything[:PAGE_SIZE])
        places = links.places(delivery.destination for delivery in deliveries)
        return show(
            request,
            "endpoints/admin/event.html",
            _("Event %(id)s") % {"id": event.uuid},
            pages=self,
            event=event,
            owner=self.owner(event),
            related_links=pages.account_links(event.account_id) if event.account_id else [],
            deliveries=[(delivery, places[delivery.destination]) for delivery in deliveries],
            more=everything.count() - len(deliveries),
        )

    @admin.display(description=gettext_lazy("account"))
    def owner(self, event: PublishedEvent) -> str:
        if event.account_id and not isinstance(event.account, Account):
            return _("Deleted account %(id)s") % {"id": event.account_id}
        return pages.account_link(event.account)
