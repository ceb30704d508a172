"""A form that is sent after its login or its CSRF token has expired leads back to its page, and says so."""

from django.contrib import admin, messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views import csrf

from relay.console.display import links
from relay.console.frame.responses import go_back, referring_page, return_url


def log_in_again(request: HttpRequest) -> HttpResponse:
    messages.warning(request, _("Your login had expired, so nothing was done. Log in again."))
    return redirect_to_login(links.to("nothing_done", back=_page_of(request)), reverse("admin:login"))


def after_login(request: HttpRequest) -> HttpResponse:
    messages.warning(request, _("Nothing was done, because your login had expired. Please try again."))
    return go_back(request)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Answers a form whose CSRF token has expired. `CSRF_FAILURE_VIEW` names it."""
    # A wrong origin is another site or a misconfigured proxy. Trying again would not help.
    if not request.path.startswith(reverse("admin:index")) or reason.startswith(("Origin", "Referer")):
        return csrf.csrf_failure(request, reason)
    if not admin.site.has_permission(request) and request.path != reverse("admin:login"):
        return log_in_again(request)
    messages.warning(request, _("Nothing was done, because the page had expired. Please try again."))
    return redirect(_page_of(request))


def _page_of(request: HttpRequest) -> str:
    """Returns the page that the form came from, or else its own address. That of an action leads on to its list."""
    return return_url(request, referring_page(request) or request.get_full_path())
