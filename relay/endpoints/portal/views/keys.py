"""Issuing and revoking the account's API keys."""

from django.http import HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from relay.endpoints.accounts import keys
from relay.endpoints.errors import Conflict, Invalid
from relay.endpoints.models import ApiKey, Endpoint
from relay.endpoints.portal.access import Capability
from relay.endpoints.portal.forms import KeyForm
from relay.endpoints.portal.views import outcomes
from relay.endpoints.portal.views.base import READ_AND_WRITE, Request, owner, page, show
from relay.forms import once

MAX_KEYS = 100


@page(Capability.MANAGE_KEYS, READ_AND_WRITE)
def index(request: Request) -> HttpResponse:
    active = request.account.keys.filter(revoked_at=None).select_related("endpoint").order_by("pk")
    form = KeyForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        if active.count() >= MAX_KEYS:
            raise Conflict(_("You can have %(limit)d API keys. Revoke one first") % {"limit": MAX_KEYS})
        key = ApiKey(account=request.account, name=form.cleaned_data["name"], scopes=form.scopes())
        try:
            text = keys.issue(key)
        except Invalid as invalid:
            form.add_error("name", invalid.sentence)
        else:
            outcomes.record(request.access, key, "issued the API key")
            ticket = once.keep_secret(owner(request), {"key": text, "name": key.name})
            return outcomes.redirect(reverse("portal:new_key", args=[ticket]))
    return show(request, "keys", 400 if form.errors else 200, tab="keys", keys=active, form=form)


@page(Capability.MANAGE_KEYS)
def new_key(request: Request, ticket: str) -> HttpResponse:
    """Shows a key that was just issued. A reload shows it again, for a few minutes."""
    issued = once.read_secret(owner(request), ticket)
    context = {"issued": issued, "ticket": ticket, "minutes": once.SECRET_MINUTES}
    return show(request, "new_key", 200 if issued else 404, tab="keys", **context)


@page(Capability.MANAGE_KEYS, READ_AND_WRITE)
def revoke(request: Request, key: int) -> HttpResponse:
    found = request.account.keys.get(pk=key)
    if request.method != "POST":
        signed = Endpoint.objects.filter(api_key=found).first()
        return show(request, "revoke", tab="keys", key=found, signed_endpoint=signed)
    if keys.revoke(found):
        outcomes.record(request.access, found, "revoked the API key")
    return outcomes.redirect(reverse("portal:keys"), "revoked")
