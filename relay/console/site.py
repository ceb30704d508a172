"""The admin site. Every one of its views acts once on a form, and leads back to the page if the login has expired."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from django.contrib import admin
from django.contrib.admin.views.autocomplete import AutocompleteJsonView
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import URLPattern, URLResolver, path

from relay.console.access import expired, refusals
from relay.console.engine.overview import overview
from relay.console.frame import new_secrets
from relay.console.frame.responses import return_url
from relay.forms import once


class _Picker(AutocompleteJsonView):
    """Names each choice as its own pages do, since two rows can have the same name."""

    def serialize_result(self, obj: Any, to_field_name: str) -> dict[str, str]:
        describe = getattr(self.model_admin, "describe", str)
        return {"id": str(getattr(obj, to_field_name)), "text": describe(obj)}


class ConsoleSite(admin.AdminSite):
    site_header = site_title = "webhook-relay"
    site_url = None

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        @wraps(view)
        def run_once(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            call = partial(view, request, *args, **kwargs)
            try:
                return once.run(request, new_secrets.owner_name(request), call, return_url(request))
            except PermissionDenied as denied:
                return refusals.forbidden(request, permission=str(denied))
            except Http404:
                return refusals.not_found(request)

        protected = super().admin_view(run_once, cacheable)

        @wraps(protected)
        def check_login(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            if request.method == "POST" and not self.has_permission(request) and view != self.logout:
                return expired.log_in_again(request)
            return protected(request, *args, **kwargs)

        return check_login

    def get_urls(self) -> list[URLPattern | URLResolver]:
        return [
            path("secret/<slug:ticket>/", self.admin_view(new_secrets.secret_page), name="new_secret"),
            path("nothing-done/", self.admin_view(expired.after_login), name="nothing_done"),
            *super().get_urls(),
        ]

    def autocomplete_view(self, request: HttpRequest) -> Any:
        return _Picker.as_view(admin_site=self)(request)

    def index(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:  # type: ignore[override]
        return overview(request)
