"""The admin's list of each account's counts by day."""

from contextlib import suppress
from typing import Any

from django.contrib import admin
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relay.console.frame.lists import LimitedPaginator
from relay.console.frame.pages import Pages
from relay.endpoints.admin import pages
from relay.endpoints.models import Account, DailyUsage
from relay.endpoints.publishing import usage
from relay.operations import parsing


@admin.register(DailyUsage)
class UsagePages(Pages):
    paginator = LimitedPaginator
    ordering, sortable_by = ("-day", "-account_id"), ()
    list_filter = (pages.AccountFilter,)
    search_help_text = gettext_lazy("An account, or a day like 2026-12-01")
    list_display = ("day", "owner", "events", "deliveries")
    list_display_links = None

    def list_page(self, request: HttpRequest) -> HttpResponse:
        usage.add_up_entries()
        return super().list_page(request)

    def get_queryset(self, request: HttpRequest) -> QuerySet[DailyUsage]:
        account = Account.objects.filter(pk=OuterRef("account_id"))
        rows: QuerySet[DailyUsage] = super().get_queryset(request)
        return rows.annotate(name=Subquery(account.values("name")), reference=Subquery(account.values("reference")))

    def matching(self, text: str) -> Q:
        with suppress(ValueError):
            return Q(day=timezone.localdate(parsing.host_time(text)))
        accounts = Account.objects.filter(pages.account_matches(text))
        return Q(account_id__in=list(accounts.values_list("pk", flat=True))) | pages.id_matches(text, "account_id")

    @admin.display(description=gettext_lazy("account"))
    def owner(self, counts: Any) -> str:
        if counts.name is None:
            return _("Deleted account %(id)s") % {"id": counts.account_id}
        return pages.account_link(Account(pk=counts.account_id, name=counts.name, reference=counts.reference))
