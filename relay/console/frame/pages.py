"""The base of every page of the admin: its list, its actions, its addresses and its History.

`Pages` only shows rows. `relay.console.frame.editing.EditablePages` adds the forms that add and change them.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from django.contrib import admin
from django.contrib.admin.models import CHANGE, LogEntry
from django.contrib.contenttypes.models import ContentType
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path, reverse
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from relay.console.frame import history, lists
from relay.console.frame.actions import Action
from relay.console.frame.deleting import Delete
from relay.console.frame.filters import Filter
from relay.console.frame.responses import require_permission, show
from relay.operations import parsing

# It is generic only in its stubs.
if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

    ModelAdmin = admin.ModelAdmin[Any]
else:
    ModelAdmin = admin.ModelAdmin

View = Callable[..., HttpResponse]


class Pages(ModelAdmin):
    """The pages of one model. It is a `ModelAdmin` for the sake of addresses and permissions, with views of its own.

    The stock list is not used, since it counts every row twice and takes any lookup from the address.
    """

    action_classes: ClassVar[Sequence[type[Action]]] = ()
    extra_pages: ClassVar[Mapping[str, str]] = {}
    """Methods that only show something, each with the permission that it needs. Each gets an address of its name."""
    filter_form: ClassVar[type[Filter]] = Filter
    """Its fields are the only filters and orderings of the standard list, whose columns are `list_display`."""
    introduction: ClassVar["StrOrPromise"] = ""
    """A sentence above the standard list."""
    refusals: ClassVar[tuple[type[Exception], ...]] = ()
    """Exceptions whose message is meant for the operator."""
    key_field: ClassVar[str] = "pk"
    """The field that names a row in addresses."""
    menu_name: ClassVar["StrOrPromise"] = ""
    """The name of the list, if it is not the model's plural name."""

    def list_page(self, request: HttpRequest) -> HttpResponse:
        return lists.standard_list(self, request)

    def object_page(self, request: HttpRequest, number: int) -> HttpResponse:
        return redirect(self.list_url())

    def describe(self, row: Any) -> str:
        """Names a row in a question, so that it cannot be taken for another."""
        return str(row)

    def list_title(self) -> str:
        return str(capfirst(self.menu_name or self.opts.verbose_name_plural))

    def url(self, page: str, *args: object) -> str:
        return reverse(f"admin:{self._url_name(page)}", args=args)

    def list_url(self) -> str:
        return self.url("changelist")

    def page_url(self, key: object) -> str:
        return self.url("change", key)

    def permitted_actions(self, request: HttpRequest) -> list[type[Action]]:
        return [action for action in self.action_classes if request.user.has_perm(action.permission)]

    def record(self, request: HttpRequest, objects: Iterable[tuple[object, str]], message: str) -> None:
        """Adds a line to History for each object, which is given as its key and its name."""
        kind = ContentType.objects.get_for_model(self.model)
        common = {"user_id": request.user.pk, "content_type": kind, "action_flag": CHANGE, "change_message": message}
        LogEntry.objects.bulk_create(
            LogEntry(object_id=str(key), object_repr=name[:200], **common) for key, name in objects
        )

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return any(issubclass(action, Delete) for action in self.permitted_actions(request))

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        # Django's own lists post their actions to the list's address.
        for action in self.action_classes:
            if action.in_list and request.POST.get("action") == action.name:
                return action(self, request).respond()
        self._require_reading(request)
        return self.list_page(request)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        self._require_reading(request)
        return self.object_page(request, key_in_address(object_id))

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        for action in self.action_classes:
            if issubclass(action, Delete):
                return action(self, request, key_in_address(object_id)).respond()
        raise PermissionDenied

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        self._require_reading(request)
        key = key_in_address(object_id)
        entries = LogEntry.objects.filter(content_type=ContentType.objects.get_for_model(self.model), object_id=key)
        title = _("History of %(kind)s %(id)s") % {"kind": _(str(self.opts.verbose_name)), "id": key}
        return show(request, "console/history.html", title, pages=self, **history.page_context(request, entries))

    def get_urls(self) -> list[URLPattern]:
        views: dict[str, View] = {name: self._extra_page_view(name) for name in self.extra_pages}
        views |= {action.name: self._action_view(action) for action in self.action_classes}
        protect = self.admin_site.admin_view
        patterns = [path(f"{name}/", protect(view), name=self._url_name(name)) for name, view in views.items()]
        if any(action.on_page for action in self.action_classes):
            patterns.append(path("<int:pk>/do/<slug:name>/", protect(self._row_action_view), name=self._url_name("do")))
        return [*patterns, *super().get_urls()]

    def _url_name(self, page: str) -> str:
        return f"{self.opts.app_label}_{self.opts.model_name}_{page}"

    def _extra_page_view(self, name: str) -> View:
        def view(request: HttpRequest) -> HttpResponse:
            require_permission(request, self.extra_pages[name])
            response: HttpResponse = getattr(self, name)(request)
            return response

        return view

    def _action_view(self, action: type[Action]) -> View:
        def view(request: HttpRequest) -> HttpResponse:
            return action(self, request).respond()

        return view

    def _row_action_view(self, request: HttpRequest, pk: int, name: str) -> HttpResponse:
        for action in self.action_classes:
            if action.on_page and action.name == name:
                return action(self, request, key_in_address(str(pk))).respond()
        raise Http404

    def _require_reading(self, request: HttpRequest) -> None:
        if request.method not in ("GET", "HEAD") or not self.has_view_permission(request):
            raise PermissionDenied


def key_in_address(text: str) -> int:
    try:
        return parsing.number(text)
    except ValueError:
        raise Http404 from None
