"""Showing and rolling an endpoint's secret."""

from datetime import UTC, datetime

from django.http import HttpResponse
from django.utils import timezone

from relay.endpoints.portal.views import outcomes
from relay.endpoints.portal.views.base import READ_AND_WRITE, Request, page, show
from relay.endpoints.services import endpoints
from relay.endpoints.services.permissions import Operation
from relay.endpoints.subscriptions.registry import Created
from relay.forms import once


@page()
def reveal(request: Request, endpoint: int) -> HttpResponse:
    """Shows the secret on a page of its own, so that it is not on the screen whenever the endpoint is."""
    found = endpoints.get(request.caller, endpoint)
    kept = once.read_secret(f"{request.caller.identity} {endpoint}", request.GET.get("ticket", ""))
    secret = kept["secret"] if kept else endpoints.secret(request.caller, endpoint)
    ends = [datetime.fromtimestamp(until, UTC) for _encrypted, until in found.old_secrets]
    old_until = max((end for end in ends if end > timezone.now()), default=None)
    minutes = kept and once.SECRET_MINUTES
    return show(request, "secret", tab="endpoints", endpoint=found, secret=secret, old_until=old_until, minutes=minutes)


@page(Operation.ROLL_SECRET, READ_AND_WRITE)
def roll(request: Request, endpoint: int) -> HttpResponse:
    if request.method != "POST":
        return show(request, "roll", tab="endpoints", endpoint=endpoints.get(request.caller, endpoint))
    rolled = endpoints.roll_secret(request.caller, endpoint, grace_seconds=0 if "at_once" in request.POST else None)
    if endpoints.may_read_secret(request.caller, rolled.endpoint):
        return outcomes.redirect("secret", endpoint, done="rolled")
    return show_new(request, rolled, "rolled")


def show_new(request: Request, new: Created, done: str) -> HttpResponse:
    """Leads to a secret that the caller cannot read later. A reload shows it again, for a few minutes."""
    ticket = once.keep_secret(f"{request.caller.identity} {new.endpoint.pk}", {"secret": new.secret})
    return outcomes.redirect("secret", new.endpoint.pk, ticket=ticket, done=done)
