"""The base of every page of the admin: Django's own list and History, with our actions.

`Pages` only shows rows. `editing.EditablePages` adds the forms that add and change them.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import URLPattern, path
from django.utils.functional import lazy
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from relay.console.frame.actions import Action
from relay.console.frame.base import BasePages
from relay.console.frame.deleting import Delete
from relay.console.frame.filters import PAGE_SIZE
from relay.console.frame.responses import require_permission
from relay.operations import parsing
from relay.text import tidy


class Pages(BasePages):
    """The pages of one model. The list of a large table overrides `list_page`, since Django's counts every row."""

    action_classes: ClassVar[Sequence[type[Action]]] = ()
    extra_pages: ClassVar[Mapping[str, str]] = {}
    """Methods that only show something, each with the permission that it needs. Each gets an address of its name."""

    actions = None
    list_per_page = PAGE_SIZE
    search_fields: ClassVar[Any] = ("pk",)
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False
    change_list_template = "console/list.html"
    object_history_template = "console/history.html"

    def list_page(self, request: HttpRequest) -> HttpResponse:
        context = {"title": self.list_title(), "buttons": [(it.label, self.url(it.name)) for it in self._bulk(request)]}
        return super().changelist_view(request, context)

    def object_page(self, request: HttpRequest, number: int) -> HttpResponse:
        return redirect(self.list_url())

    def matching(self, text: str) -> Q:
        """Returns the condition for what was typed into the list's search box."""
        return Q(*((f"{name}__icontains", tidy(text)) for name in self.search_fields), _connector=Q.OR)

    def permitted_actions(self, request: HttpRequest) -> list[type[Action]]:
        return [action for action in self.action_classes if request.user.has_perm(action.permission)]

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        text = search_term.replace("\x00", "").strip()[:500]
        return queryset.filter(self.matching(text)) if tidy(text) else queryset, False

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        """Allows only the list's own filters. With Django's default, an address could probe a hidden column."""
        offered = [getattr(each, "parameter_name", each) for each in self.list_filter]
        return lookup.partition("__")[0] in offered and super().lookup_allowed(lookup, value, request)

    def get_list_display(self, request: HttpRequest) -> Any:
        return ("tick", *self.list_display) if self._bulk(request) else self.list_display

    def get_list_display_links(self, request: HttpRequest, list_display: Any) -> Any:
        return super().get_list_display_links(request, self.list_display)

    @admin.display(description=lazy(render_to_string, SafeString)("console/parts/tick_all.html"))
    def tick(self, row: Any) -> str:
        return format_html('<input type="checkbox" form="act" name="ids" value="{}" aria-label="{}">', row.pk, row)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return any(issubclass(action, Delete) for action in self.permitted_actions(request))

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        return self.get_queryset(request).filter(**{self.key_field: key_in_address(object_id)}).first()

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        self._require_reading(request)
        return self.list_page(request)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        self._require_reading(request)
        return self.object_page(request, key_in_address(object_id))

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        return self._row_action(request, object_id, Delete.name)

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        self._require_reading(request)
        return super().history_view(request, object_id, {"title": _("History"), "pages": self})

    def get_urls(self) -> list[URLPattern]:
        views = {name: partial(self._extra_page, name) for name in self.extra_pages}
        views |= {action.name: partial(self._list_action, action) for action in self.action_classes}
        protect = self.admin_site.admin_view
        return [
            *(path(f"{name}/", protect(view), name=self.url_name(name)) for name, view in views.items()),
            path("<object_id>/do/<slug:name>/", protect(self._row_action), name=self.url_name("do")),
            *super().get_urls(),
        ]

    def _bulk(self, request: HttpRequest) -> list[type[Action]]:
        return [action for action in self.permitted_actions(request) if action.in_list]

    def _extra_page(self, name: str, request: HttpRequest) -> Any:
        require_permission(request, self.extra_pages[name])
        return getattr(self, name)(request)

    def _list_action(self, action: type[Action], request: HttpRequest) -> HttpResponse:
        return action(self, request).respond()

    def _row_action(self, request: HttpRequest, object_id: str, name: str) -> HttpResponse:
        for action in self.action_classes:
            if action.name == name and (action.on_page or issubclass(action, Delete)):
                return action(self, request, key_in_address(object_id)).respond()
        raise PermissionDenied

    def _require_reading(self, request: HttpRequest) -> None:
        if request.method not in ("GET", "HEAD"):
            raise PermissionDenied
        if not self.has_view_permission(request):
            raise PermissionDenied(self.permission_to("view"))


def key_in_address(text: str) -> int:
    try:
        return parsing.number(text)
    except ValueError:
        raise Http404 from None
