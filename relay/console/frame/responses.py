"""What every view of the admin needs: a page in the admin's frame, a permission check, and the return URL."""

from typing import Any
from urllib.parse import urlsplit

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _

from relay.operations import databases


def show(request: HttpRequest, template: str, title: object, **context: Any) -> HttpResponse:
    return render(request, template, {**admin.site.each_context(request), "title": title, **context})


def database_down(request: HttpRequest, alias: str, error: DatabaseError) -> HttpResponse:
    title = _("The host's database cannot be used")
    return show(request, "console/database_down.html", title, reason=databases.explain(alias, error))


def require_permission(request: HttpRequest, permission: str) -> None:
    if not request.user.has_perm(permission):
        raise PermissionDenied(permission)


def return_url(request: HttpRequest, default: str = "") -> str:
    """Returns the page that a form came from, which the form names in `back`. It is always on this site."""
    back = request.POST.get("back") or request.GET.get("back", "")
    if back.startswith("/") and back.isprintable() and url_has_allowed_host_and_scheme(back, None):
        return back
    return default or reverse("admin:index")


def referring_page(request: HttpRequest) -> str:
    """Returns the page that the browser says it came from, or nothing if that is on another site."""
    referer = request.headers.get("Referer", "")
    if not url_has_allowed_host_and_scheme(referer, request.get_host()):
        return ""
    local = urlsplit(referer)._replace(scheme="", netloc="", fragment="").geturl()
    return local if url_has_allowed_host_and_scheme(local, None) else ""


def go_back(request: HttpRequest) -> HttpResponse:
    return HttpResponseRedirect(return_url(request))
