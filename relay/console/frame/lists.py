"""The standard list: a filter, a table of `list_display`, buttons for the ticked rows, and pages."""

from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from django.contrib.admin.utils import display_for_value, label_for_field, lookup_field
from django.http import HttpRequest, HttpResponse
from django.utils.text import capfirst

from relay import languages
from relay.console.display import links
from relay.console.frame.filters import PAGE_SIZE, Filter
from relay.console.frame.responses import show
from relay.operations.paging import Page, Position, Search

if TYPE_CHECKING:
    from django.db.models import QuerySet

    from relay.console.frame.pages import Pages

_COUNTED = 10_000


class Row(NamedTuple):
    key: int
    name: str
    url: str
    cells: list[str]


def standard_list(pages: "Pages", request: HttpRequest) -> HttpResponse:
    form = pages.filter_form(request.GET)
    context: dict[str, Any] = {"form": form, "introduction": pages.introduction}
    if form.is_valid():
        columns = pages.get_list_display(request)
        everything = pages.get_queryset(request)
        page, pager = _find_page(form, form.narrow(everything))
        found = everything.in_bulk(page.ids)
        context |= {
            "page": page,
            "related_links": form.related_links(),
            **pager,
            "columns": [capfirst(str(label_for_field(name, pages.model, pages))) for name in columns],
            "rows": [_row(pages, found[pk], columns) for pk in page.ids if pk in found],
            "buttons": [(it.label, pages.url(it.name)) for it in pages.permitted_actions(request) if it.in_list],
        }
        if pages.has_add_permission(request):
            context["add_url"] = links.with_query(pages.url("add"), **form.chosen(*form.carried_to_add))
    return show(request, "console/list.html", pages.list_title(), **context)


def rows_after(page: Page, rows: "QuerySet[Any]", key: str = "pk") -> dict[str, Any]:
    """Counts the rows that follow a page, up to a limit. The result is context for `parts/pager.html`."""
    count = rows.filter(**{f"{key}__lt": page.next.key}).values("pk")[:_COUNTED].count() if page.next else 0
    return {"remaining": count, "remaining_is_more": count == _COUNTED}


def _find_page(form: Filter, rows: "QuerySet[Any]") -> tuple[Page, dict[str, Any]]:
    """Returns the page that the form asks for, and what its pager says about the rows that follow."""
    position = form.position()
    if ordering := form.ordering():
        # Only small tables offer orderings, so a position can be a number of rows to skip.
        start = position.key if position else 0
        end = start + PAGE_SIZE
        ids = list(rows.order_by(*ordering, "pk").values_list("pk", flat=True)[start:end])
        remaining = max(rows.count() - end, 0)
        return Page(ids, Position(end, 0) if remaining else None), {"remaining": remaining}
    page = Search([rows]).page(position, PAGE_SIZE)
    return page, rows_after(page, rows)


def _row(pages: "Pages", row: Any, columns: Any) -> Row:
    values = (lookup_field(name, row, pages)[2] for name in columns)
    key = getattr(row, pages.key_field)
    return Row(key, pages.describe(row), pages.page_url(key), [_cell(value) for value in values])


def _cell(value: Any) -> str:
    """Writes a time as the other pages do, so that it can be pasted into a filter."""
    if isinstance(value, datetime):
        return languages.zoned_time(value)
    return display_for_value(value, "–", boolean=isinstance(value, bool))
