"""Browsing deliveries, reading one, and resending it."""

from django.conf import settings
from django.http import HttpResponse

from relay.endpoints.formats.exact_json import indented
from relay.endpoints.portal import tags
from relay.endpoints.portal.forms import DeliveryFilter, visible_types
from relay.endpoints.portal.views import outcomes
from relay.endpoints.portal.views.base import WRITE, Request, page, show
from relay.endpoints.services import endpoints, sends, usage
from relay.endpoints.services.log import attempts, deliveries
from relay.endpoints.services.paging import Cursor, Page
from relay.endpoints.services.permissions import Operation

_PAGE_SIZE = 25
_MAX_INDENTED_LENGTH = 100_000
_USAGE_DAYS = 92


@page(Operation.READ_LOG)
def index(request: Request) -> HttpResponse:
    form = DeliveryFilter(request.GET, endpoints.of_account(request.caller))
    found: Page[deliveries.Entry] = Page()
    if form.is_valid() and form.cleaned_data["id"]:
        found = Page(deliveries.search(request.caller, form.cleaned_data["id"]))
        if len(found.rows) == 1:
            return outcomes.redirect("delivery", found.rows[0].delivery.uuid)
    if form.is_valid() and not found.rows:
        cursor = Cursor(_PAGE_SIZE, form.cleaned_data["before"])
        found = deliveries.page(request.caller, form.listed_endpoints(), form.query(), cursor)
    return show(
        request,
        "deliveries",
        tab="deliveries",
        form=form,
        found=found,
        is_filtered=any(request.GET.get(name) for name in form.fields),
        retention=settings.RELAY_RETENTION,
        types=visible_types(request.caller),
    )


@page(Operation.READ_LOG)
def detail(request: Request, delivery: str) -> HttpResponse:
    caller, payload = request.caller, ""
    row = deliveries.get(caller, delivery)
    if caller.may(Operation.READ_BODIES):
        payload = tags.as_text(deliveries.read_bodies(caller, [row]).get(row.delivery.pk, b""))
    return show(
        request,
        "delivery",
        tab="deliveries",
        row=row,
        delivery=row.delivery,
        attempts=attempts.of_delivery(caller, row.delivery, Cursor(iterator=request.GET.get("before", ""))),
        payload=payload,
        shown_payload=indented(payload) if _is_short_json(row, payload) else None,
    )


@page(Operation.RESEND, WRITE)
def resend(request: Request, delivery: str) -> HttpResponse:
    sent = sends.resend(request.caller, delivery)
    is_held_back = sent.wait and sent.wait.reason != deliveries.WaitsFor.TURN
    return outcomes.redirect("delivery", sent.delivery.uuid, done="held-back" if is_held_back else "resent")


def _is_short_json(row: deliveries.Entry, payload: str) -> bool:
    content_type = row.event and row.event.content_type
    return "json" in (content_type or "json") and len(payload) <= _MAX_INDENTED_LENGTH


@page(Operation.READ_USAGE)
def daily_usage(request: Request) -> HttpResponse:
    days = usage.of_account(request.caller, length=_USAGE_DAYS)
    return show(request, "usage", tab="deliveries", days=days, length=_USAGE_DAYS)
