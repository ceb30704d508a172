"""What lists need beside Django's own: a filter by named conditions, and counts that stop at a limit."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from django.contrib.admin import SimpleListFilter
from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy

from relay.console.frame.filters import PAGE_SIZE, Filter
from relay.operations.paging import Search

COUNTED = 10_000
_COUNTED_AFTER_PAGE = 1000


class StateFilter(SimpleListFilter):
    title, parameter_name = gettext_lazy("State"), "state"
    states: Mapping[str, tuple[Any, Q]]
    """The label and the condition of each choice."""

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(name, label) for name, (label, _condition) in self.states.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        chosen = self.states.get(self.value() or "")
        return queryset.filter(chosen[1]) if chosen else queryset


class LimitedPaginator(Paginator):  # type: ignore[type-arg]
    """Pages through the first rows of a table that is too large to count."""

    @cached_property
    def count(self) -> int:
        rows: Any = self.object_list
        return int(rows.order_by().values("pk")[:COUNTED].count())

    def is_cut(self) -> bool:
        return self.count == COUNTED


def one_page(request: HttpRequest, search: Search) -> tuple[list[int], dict[str, Any]]:
    """Returns the ids on the page that the address asks for, and the context for `parts/pager.html`."""
    page = search.page(Filter(request.GET).position(), PAGE_SIZE)
    remaining, may_be_more = search.count_after(page, _COUNTED_AFTER_PAGE)
    return page.ids, {"page": page, "remaining": remaining, "remaining_is_more": remaining and may_be_more}
