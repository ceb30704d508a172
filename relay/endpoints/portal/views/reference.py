"""What a customer reads to write a receiver: the catalogue of event types, and the guide to their contract."""

from typing import Any

from django.http import Http404, HttpResponse
from django.utils import timezone

from relay.endpoints import contracts
from relay.endpoints.formats import exact_json
from relay.endpoints.portal import verifiers
from relay.endpoints.portal.forms import visible_types
from relay.endpoints.portal.views.base import Request, page, show
from relay.endpoints.services.event_types import get as find_type
from relay.endpoints.subscriptions import catalogue_entries
from relay.endpoints.subscriptions.catalogue import TEST_TYPE

_LANGUAGE_NAMES = {"python": "Python", "node": "Node.js", "php": "PHP"}
_EXAMPLE_ID = "0199e0c4-5b1a-7c3e-9f60-2d8a41b7c5e9"


@page()
def event_types(request: Request) -> HttpResponse:
    return show(request, "event_types", tab="event_types", types=visible_types(request.caller))


@page()
def event_type(request: Request, name: str) -> HttpResponse:
    entry = find_type(request.caller, name)
    if entry not in visible_types(request.caller):
        raise Http404
    schemas = catalogue_entries.schemas(entry) or {}
    return show(
        request,
        "event_type",
        tab="event_types",
        entry=entry,
        examples=[_json(example) for example in catalogue_entries.examples(entry)],
        schemas=[(version, _json(schema)) for version, schema in schemas.items()],
    )


@page()
def guide(request: Request) -> HttpResponse:
    contract, brand = contracts.named(request.account.contract), request.account.brand
    code_language = request.GET.get("code", "")
    if code_language not in _LANGUAGE_NAMES:
        code_language = "python"
    return show(
        request,
        "guide",
        tab="guide",
        headers=[(name.format(brand=brand or contract.brand), value) for name, value in contract.headers.items()],
        example_body=_json(contract.body(_example_event(request))),
        code_languages=_LANGUAGE_NAMES.items(),
        code_language=code_language,
        verifier=verifiers.source(contract, brand, code_language),
    )


def _example_event(request: Request) -> contracts.Event:
    """Returns the event that a test sends, which every contract can write."""
    account = request.account
    return contracts.Event(_EXAMPLE_ID, TEST_TYPE, account.pk, account.reference, timezone.now(), {"endpoint_id": 1})


def _json(value: Any) -> str:
    return exact_json.dumps(value).decode()
