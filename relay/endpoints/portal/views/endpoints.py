"""Listing, adding, changing, switching and deleting endpoints."""

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.urls import reverse

from relay.endpoints import contracts
from relay.endpoints.errors import Refusal
from relay.endpoints.models import Endpoint
from relay.endpoints.portal import delivery_log, health, rate_limit
from relay.endpoints.portal.access import Capability
from relay.endpoints.portal.forms import EndpointForm, visible_types
from relay.endpoints.portal.views import outcomes
from relay.endpoints.portal.views.base import READ_AND_WRITE, WRITE, Request, own_endpoint, owner, page, show
from relay.endpoints.subscriptions import custom_headers, event_types, registry, switches
from relay.endpoints.subscriptions.catalogue import TEST_TYPE
from relay.forms import once

_PAGE_SIZE = 50
_RECENT_DELIVERIES = 6


def url_of(endpoint: Endpoint) -> str:
    return reverse("portal:endpoint", args=[endpoint.pk])


@page()
def index(request: Request) -> HttpResponse:
    endpoints = request.account.endpoints.select_related("api_key").order_by("pk")
    listed = Paginator(endpoints, _PAGE_SIZE).get_page(request.GET.get("page"))
    return show(
        request,
        "endpoints",
        tab="endpoints",
        listed=listed,
        healths=[health.Health(endpoint) for endpoint in listed],
        is_full=listed.paginator.count >= request.account.endpoint_cap,
        keys_without_url=request.account.keys.filter(revoked_at=None, endpoint=None).order_by("pk"),
    )


@page()
def detail(request: Request, endpoint: int) -> HttpResponse:
    found = own_endpoint(request, endpoint)
    contract = contracts.installed().get(found.contract)
    examples = delivery_log.search(request.account, request.GET["sent"]) if "sent" in request.GET else []
    return show(
        request,
        "endpoint",
        tab="endpoints",
        endpoint=found,
        health=health.Health(found),
        recent=delivery_log.page([found], _RECENT_DELIVERIES),
        sent=next((row for row in examples if row.endpoint == found), None),
        header_names=list(custom_headers.masked(found.encrypted_headers)),
        warnings=event_types.warnings(found.events, contract) if contract else [],
        sends_a_minute=rate_limit.SENDS_A_MINUTE,
        example_types=[TEST_TYPE, *(entry.name for entry in visible_types(request.access))],
    )


@page(Capability.MANAGE_ENDPOINTS, READ_AND_WRITE)
def add(request: Request) -> HttpResponse:
    registry.check_room(request.account)
    just_issued = once.read_secret(owner(request), request.GET.get("ticket", "")) or {}
    form = _form(request, Endpoint(account=request.account), just_issued.get("key", ""))
    if form.is_valid():
        key_text = form.cleaned_data.get("api_key", "")
        try:
            created = registry.create(request.account, form.given, key=form.key, key_text=key_text).endpoint
        except Refusal as refusal:
            form.add_refusal(refusal)
        else:
            outcomes.record(request.access, created, "added the endpoint")
            return outcomes.redirect(url_of(created), "added-for-key" if form.key else "added")
    return _show_form(request, form)


@page(Capability.MANAGE_ENDPOINTS, READ_AND_WRITE)
def edit(request: Request, endpoint: int) -> HttpResponse:
    found = own_endpoint(request, endpoint)
    form = _form(request, found)
    if form.is_valid():
        if not form.given:
            return outcomes.redirect(url_of(found), "unchanged")
        try:
            registry.update(found, form.given)
        except Refusal as refusal:
            form.add_refusal(refusal)
        else:
            outcomes.record(request.access, found, f"changed {', '.join(form.given)}")
            return outcomes.redirect(url_of(found), "saved")
    return _show_form(request, form)


@page(Capability.MANAGE_ENDPOINTS, WRITE)
def switch_on(request: Request, endpoint: int) -> HttpResponse:
    found = own_endpoint(request, endpoint)
    registry.update(found, {"enabled": True})
    outcomes.record(request.access, found, "switched the endpoint on")
    return outcomes.redirect(url_of(found), "switched-on")


@page(Capability.MANAGE_ENDPOINTS, READ_AND_WRITE)
def switch_off(request: Request, endpoint: int) -> HttpResponse:
    found = own_endpoint(request, endpoint)
    if request.method != "POST":
        return show(request, "switch_off", tab="endpoints", endpoint=found, waiting=health.waiting_count(found))
    reason = switches.BY_OPERATOR if request.access.operator else switches.BY_PORTAL
    registry.update(found, {"enabled": False}, by=reason)
    outcomes.record(request.access, found, "switched the endpoint off")
    return outcomes.redirect(url_of(found), "switched-off")


@page(Capability.MANAGE_ENDPOINTS, READ_AND_WRITE)
def delete(request: Request, endpoint: int) -> HttpResponse:
    found = own_endpoint(request, endpoint)
    if request.method != "POST":
        return show(request, "delete", tab="endpoints", endpoint=found, waiting=health.waiting_count(found))
    registry.delete(found)
    outcomes.record(request.access, found, "deleted the endpoint")
    return outcomes.redirect(reverse("portal:endpoints"), "deleted")


def _form(request: Request, endpoint: Endpoint, api_key: str = "") -> EndpointForm:
    data = request.POST if request.method == "POST" else None
    return EndpointForm(data, endpoint=endpoint, access=request.access, api_key=api_key)


def _show_form(request: Request, form: EndpointForm) -> HttpResponse:
    status = 400 if form.errors else 200
    return show(request, "endpoint_form", status, tab="endpoints", form=form, endpoint=form.endpoint)
