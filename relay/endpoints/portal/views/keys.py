"""Issuing and revoking the account's API keys."""

from django.http import HttpResponse

from relay.endpoints.errors import Invalid
from relay.endpoints.portal.forms import KeyForm
from relay.endpoints.portal.views import outcomes
from relay.endpoints.portal.views.base import READ_AND_WRITE, Request, page, show
from relay.endpoints.services import api_keys
from relay.endpoints.services.permissions import Operation
from relay.forms import once


@page(Operation.READ_KEYS, READ_AND_WRITE)
def index(request: Request) -> HttpResponse:
    form = KeyForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            issued = api_keys.issue(request.caller, form.cleaned_data["name"], form.scopes())
        except Invalid as invalid:
            form.add_error("name", invalid.sentence)
        else:
            ticket = once.keep_secret(request.caller.identity, {"key": issued.text, "name": issued.key.name})
            return outcomes.redirect("new_key", ticket)
    keys = api_keys.active(request.caller)
    return show(request, "keys", 400 if form.errors else 200, tab="keys", keys=keys, form=form)


@page(Operation.ISSUE_KEY)
def new_key(request: Request, ticket: str) -> HttpResponse:
    """Shows a key that was just issued. A reload shows it again, for a few minutes."""
    issued = once.read_secret(request.caller.identity, ticket)
    context = {"issued": issued, "ticket": ticket, "minutes": once.SECRET_MINUTES}
    return show(request, "new_key", 200 if issued else 404, tab="keys", **context)


@page(Operation.CHANGE_KEY, READ_AND_WRITE)
def revoke(request: Request, key: int) -> HttpResponse:
    if request.method != "POST":
        return show(request, "revoke", tab="keys", key=api_keys.get(request.caller, key))
    api_keys.revoke(request.caller, key)
    return outcomes.redirect("keys", done="revoked")
