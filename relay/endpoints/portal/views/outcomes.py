"""Ends an action: redirects to a page that says what was done."""

from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponseRedirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

# Django's messages need a cookie, so the address names the message instead.
MESSAGES = {
    "added": _("The endpoint was added. Give its secret to your server, then send an example."),
    "added-for-key": _("The report URL was set. Send an example to try it."),
    "saved": _("Your changes were saved."),
    "new-url": _("Your changes were saved. Deliveries that were waiting for a retry go to the new URL now."),
    "unchanged": _("Nothing had changed, so nothing was saved."),
    "switched-on": _("The endpoint is on. Events that it missed are sent only if you recover them."),
    "switched-off": _("The endpoint is off."),
    "deleted": _("The endpoint was deleted."),
    "rolled": _("The endpoint has a new secret. Give it to your server now."),
    "resent": _("The delivery was queued to be sent again."),
    "held-back": _("The delivery is queued, but cannot be sent yet."),
    "retrying": _("The deliveries that were waiting for a retry are tried now."),
    "revoked": _("The API key was revoked."),
}


def message(request: HttpRequest) -> object:
    return MESSAGES.get(request.GET.get("done", ""))


def redirect(page: str, *ids: object, **query: object) -> HttpResponseRedirect:
    """Leads to the page with this URL name. `done` in the query selects one of `MESSAGES`."""
    url = reverse(f"portal:{page}", args=ids)
    return HttpResponseRedirect(f"{url}?{urlencode(query)}" if query else url)
