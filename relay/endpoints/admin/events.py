"""The admin pages for the events that were published."""

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relay.console.display import links
from relay.console.frame.filters import PAGE_SIZE
from relay.console.frame.lists import LimitedPaginator
from relay.console.frame.pages import Pages
from relay.console.frame.responses import show
from relay.endpoints.admin import pages
from relay.endpoints.models import Account, PublishedEvent
from relay.endpoints.publishing.stored import event_ids
from relay.endpoints.services.log import queries


@admin.register(PublishedEvent)
class EventPages(Pages):
    paginator = LimitedPaginator
    ordering, sortable_by = ("-created_at", "-id"), ()
    list_filter = (pages.AccountFilter,)
    search_help_text = gettext_lazy("An event's id, your app's id for it, or an account")
    list_display = ("uuid", "type", "owner", "ordering_key", "created_at")

    def matching(self, text: str) -> Q:
        if events := event_ids.named(text):
            return Q(pk__in=events)
        return Q(account__in=list(Account.objects.filter(pages.account_matches(text)).values_list("pk", flat=True)))

    def get_queryset(self, request: HttpRequest) -> QuerySet[PublishedEvent]:
        return super().get_queryset(request).defer("data").prefetch_related("account")

    def object_page(self, request: HttpRequest, number: int) -> HttpResponse:
        event = get_object_or_404(self.get_queryset(request), pk=number)
        everything = queries.deliveries_of_events([event.pk]).order_by("pk")
        deliveries = list(everything[:PAGE_SIZE])
        return show(
            request,
            "endpoints/admin/event.html",
            _("Event %(id)s") % {"id": event.uuid},
            pages=self,
            event=event,
            owner=self.owner(event),
            related_links=pages.account_links(event.account_id) if event.account_id else [],
            deliveries=links.with_places(deliveries),
            more=everything.count() - len(deliveries),
        )

    @admin.display(description=gettext_lazy("account"))
    def owner(self, event: PublishedEvent) -> str:
        if event.account_id and not isinstance(event.account, Account):
            return _("Deleted account %(id)s") % {"id": event.account_id}
        return pages.account_link(event.account)
