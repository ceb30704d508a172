"""Listing, adding, changing, trying, switching and deleting endpoints."""

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.utils.translation import gettext as _

from relay.endpoints import contracts
from relay.endpoints.errors import Refusal
from relay.endpoints.models import Endpoint
from relay.endpoints.portal.forms import EndpointForm, visible_types
from relay.endpoints.portal.views import outcomes, secrets
from relay.endpoints.portal.views.base import READ_AND_WRITE, WRITE, Request, page, show
from relay.endpoints.services import api_keys, endpoints, limits, previews, sends
from relay.endpoints.services.health import Health
from relay.endpoints.services.log import deliveries
from relay.endpoints.services.log.queries import Query
from relay.endpoints.services.paging import Cursor
from relay.endpoints.services.permissions import Operation
from relay.endpoints.subscriptions import registry
from relay.endpoints.subscriptions.catalogue import TEST_TYPE
from relay.endpoints.subscriptions.credentials import stored_credentials
from relay.endpoints.subscriptions.event_types import warnings
from relay.forms import once

_PAGE_SIZE = 50
_RECENT_DELIVERIES = 6


@page()
def index(request: Request) -> HttpResponse:
    caller = request.caller
    listed = Paginator(endpoints.of_account(caller), _PAGE_SIZE).get_page(request.GET.get("page"))
    return show(
        request,
        "endpoints",
        tab="endpoints",
        listed=listed,
        healths=[Health(caller, endpoint) for endpoint in listed],
        is_full=listed.paginator.count >= request.account.endpoint_cap,
        keys_without_url=api_keys.without_endpoint(caller) if caller.may(Operation.ADD_ENDPOINT) else (),
    )


@page()
def detail(request: Request, endpoint: int) -> HttpResponse:
    caller = request.caller
    found = endpoints.get(caller, endpoint)
    contract = contracts.installed().get(found.contract)
    sent = deliveries.search(caller, request.GET["sent"]) if "sent" in request.GET else []
    return show(
        request,
        "endpoint",
        tab="endpoints",
        endpoint=found,
        health=Health(caller, found),
        recent=deliveries.page(caller, [found], Query(), Cursor(_RECENT_DELIVERIES)),
        sent=next((row for row in sent if row.endpoint == found), None),
        header_names=list(endpoints.headers(caller, found)),
        warnings=warnings(found.events, contract) if contract else [],
        oauth=stored_credentials.oauth_summary(found),
        certificate=stored_credentials.certificate_summary(found),
        sends_a_minute=limits.SENDS_A_MINUTE,
        example_types=[TEST_TYPE, *(entry.name for entry in visible_types(caller))],
    )


@page(Operation.ADD_ENDPOINT, READ_AND_WRITE)
def add(request: Request) -> HttpResponse:
    registry.check_room(request.account)
    just_issued = once.read_secret(request.caller.identity, request.GET.get("ticket", "")) or {}
    form = _form(request, Endpoint(account=request.account), just_issued.get("key", ""))
    if "preview" in request.POST:
        return _show_preview(request, form)
    if form.is_valid():
        try:
            created = endpoints.create(request.caller, form.given, api_key=form.cleaned_data.get("api_key", ""))
        except Refusal as refusal:
            form.add_refusal(refusal)
        else:
            if created.endpoint.api_key_id:
                return outcomes.redirect("endpoint", created.endpoint.pk, done="added-for-key")
            if endpoints.may_read_secret(request.caller, created.endpoint):
                return outcomes.redirect("endpoint", created.endpoint.pk, done="added")
            return secrets.show_new(request, created, "added")
    return _show_form(request, form)


@page(Operation.CHANGE_ENDPOINT, READ_AND_WRITE)
def edit(request: Request, endpoint: int) -> HttpResponse:
    form = _form(request, endpoints.get(request.caller, endpoint))
    if "preview" in request.POST:
        return _show_preview(request, form)
    if form.is_valid():
        if not form.given:
            return outcomes.redirect("endpoint", endpoint, done="unchanged")
        try:
            endpoints.change(request.caller, endpoint, form.given)
        except Refusal as refusal:
            form.add_refusal(refusal)
        else:
            was_failing = form.endpoint.enabled and form.endpoint.failure_count
            outcome = "new-url" if was_failing and "url" in form.given else "saved"
            return outcomes.redirect("endpoint", endpoint, done=outcome)
    return _show_form(request, form)


@page(Operation.SEND_TEST, WRITE)
def send_example(request: Request, endpoint: int) -> HttpResponse:
    caller, name = request.caller, request.POST.get("type", "")
    if name == TEST_TYPE:
        sent = sends.test(caller, endpoint)
    elif any(entry.name == name for entry in visible_types(caller)):
        sent = sends.example(caller, endpoint, name, may_make_up=True)
    else:
        raise Refusal(_("This event type is no longer in the catalogue."))
    return outcomes.redirect("endpoint", endpoint, sent=sent.delivery.uuid)


@page(Operation.CHANGE_ENDPOINT, WRITE)
def switch_on(request: Request, endpoint: int) -> HttpResponse:
    endpoints.switch(request.caller, endpoint, on=True)
    return outcomes.redirect("endpoint", endpoint, done="switched-on")


@page(Operation.CHANGE_ENDPOINT, READ_AND_WRITE)
def switch_off(request: Request, endpoint: int) -> HttpResponse:
    if request.method != "POST":
        return _confirm(request, "switch_off", endpoint)
    endpoints.switch(request.caller, endpoint, on=False)
    return outcomes.redirect("endpoint", endpoint, done="switched-off")


@page(Operation.DELETE_ENDPOINT, READ_AND_WRITE)
def delete(request: Request, endpoint: int) -> HttpResponse:
    if request.method != "POST":
        return _confirm(request, "delete", endpoint)
    endpoints.delete(request.caller, endpoint)
    return outcomes.redirect("endpoints", done="deleted")


def _confirm(request: Request, template: str, endpoint: int) -> HttpResponse:
    found = endpoints.get(request.caller, endpoint)
    return show(request, template, tab="endpoints", endpoint=found, waiting=Health(request.caller, found).waiting)


def _form(request: Request, endpoint: Endpoint, api_key: str = "") -> EndpointForm:
    data = request.POST if request.method == "POST" else None
    return EndpointForm(data, endpoint=endpoint, caller=request.caller, api_key=api_key)


def _show_preview(request: Request, form: EndpointForm) -> HttpResponse:
    form.forget_errors_but("template")
    preview = None if form.errors else previews.of_template(request.caller, form.endpoint, form.given)
    return _show_form(request, form, preview)


def _show_form(request: Request, form: EndpointForm, preview: previews.Preview | None = None) -> HttpResponse:
    status = 400 if form.errors else 200
    return show(request, "endpoint_form", status, tab="endpoints", form=form, endpoint=form.endpoint, preview=preview)
