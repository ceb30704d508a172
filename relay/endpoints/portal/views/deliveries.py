"""Browsing deliveries, and reading one."""

from django.conf import settings
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from relay.delivery.models import Attempt
from relay.delivery.queue import bodies
from relay.endpoints.models import Endpoint, PublishedEvent
from relay.endpoints.portal import delivery_log, health, tags
from relay.endpoints.portal.access import Capability
from relay.endpoints.portal.forms import DeliveryFilter, visible_types
from relay.endpoints.portal.views import outcomes
from relay.endpoints.portal.views.base import Request, page, show

_PAGE_SIZE = 25
_ATTEMPTS_A_PAGE = 50
# A list of several endpoints costs a query for each.
_MAX_MERGED_ENDPOINTS = 50
_MAX_INDENTED_LENGTH = 100_000


@page()
def index(request: Request) -> HttpResponse:
    endpoints = list(request.account.endpoints.order_by("pk"))
    can_merge = len(endpoints) <= _MAX_MERGED_ENDPOINTS
    choices: list[tuple[object, object]] = [(endpoint.pk, _label(request, endpoint)) for endpoint in endpoints]
    form = DeliveryFilter(request.GET, [("", _("All")), *choices] if can_merge else choices)
    found, chosen = delivery_log.Page([]), []
    if form.is_valid():
        query = form.cleaned_data
        chosen = [endpoint for endpoint in endpoints if endpoint.pk == query["endpoint"]]
        if query["id"]:
            found = delivery_log.Page(delivery_log.search(request.account, query["id"]))
            if len(found.rows) == 1:
                return outcomes.redirect(reverse("portal:delivery", args=[found.rows[0].delivery.uuid]))
        else:
            listed = chosen or (endpoints if can_merge else endpoints[:1])
            found = delivery_log.page(
                listed, _PAGE_SIZE, status=query["status"], event_type=query["type"], before=query["before"]
            )
    return show(
        request,
        "deliveries",
        tab="deliveries",
        form=form,
        found=found,
        endpoint=chosen[0] if chosen else None,
        has_endpoints=bool(endpoints),
        is_filtered=any(request.GET.get(name) for name in form.fields),
        retention=settings.RELAY_RETENTION,
        types=visible_types(request.access),
    )


@page()
def detail(request: Request, delivery: str) -> HttpResponse:
    row = delivery_log.get(request.account, delivery)
    attempts = Attempt.objects.filter(delivery=row.delivery).order_by("-pk")
    payload = _payload(row) if Capability.VIEW_BODIES in request.allowed else None
    return show(
        request,
        "delivery",
        tab="deliveries",
        row=row,
        delivery=row.delivery,
        event_id=PublishedEvent.objects.filter(pk=row.delivery.reference).values_list("uuid", flat=True).first(),
        attempts=Paginator(attempts, _ATTEMPTS_A_PAGE).get_page(request.GET.get("page")),
        is_paused=health.is_paused(row.endpoint),
        payload=payload,
        shown_payload=tags.indented(payload) if payload and len(payload) <= _MAX_INDENTED_LENGTH else None,
    )


def _payload(row: delivery_log.Row) -> str | None:
    body = bodies.read([row.delivery.pk]).get(row.delivery.pk)
    return tags.as_text(body) if body else None


def _label(request: Request, endpoint: Endpoint) -> str:
    return tags.short_url(endpoint, {"VIEW_URLS": Capability.VIEW_URLS in request.allowed}).removeprefix("https://")
