"""What lists need beside Django's own: a filter by named conditions, and counts that stop at a limit."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from django.contrib.admin import SimpleListFilter
from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy

from relay.operations.paging import Page

COUNTED = 10_000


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


def rows_after(page: Page, rows: QuerySet[Any], key: str = "pk") -> dict[str, Any]:
    """Counts the rows that follow a page, up to a limit. The result is context for `parts/pager.html`."""
    count = rows.filter(**{f"{key}__lt": page.next.key}).values("pk")[:COUNTED].count() if page.next else 0
    return {"remaining": count, "remaining_is_more": count == COUNTED}
