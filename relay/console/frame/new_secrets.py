"""The page that shows a new secret. It has an address of its own, so a reload shows the same secret again."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from relay.console.display import links
from relay.console.frame.responses import go_back, show
from relay.forms import once


def show_secret(request: HttpRequest, title: str, about: str, secret: str, back: str) -> HttpResponse:
    """Returns a redirect to the page. `about` says whose the secret is, and `back` is where the page leads."""
    ticket = once.keep_secret(owner_name(request), {"title": title, "about": about, "secret": secret})
    return redirect(links.to("new_secret", ticket, back=back))


def secret_page(request: HttpRequest, ticket: str) -> HttpResponse:
    if request.method == "POST":
        once.forget_secret(owner_name(request), ticket)
        return go_back(request)
    if not (kept := once.read_secret(owner_name(request), ticket)):
        messages.warning(request, _("That secret can no longer be shown. If it was not copied, make a new one."))
        return go_back(request)
    return show(request, "console/new_secret.html", kept["title"], kept=kept, minutes=once.SECRET_MINUTES)


def owner_name(request: HttpRequest) -> str:
    return f"user {request.user.pk}"
