"""Reading, creating, changing and deleting endpoints. `subscriptions.registry` says which fields there are.

An endpoint that comes from here has its URL as the caller may see it. Its headers are read with `headers`.
"""

from collections.abc import Collection, Mapping
from copy import copy
from typing import Any

from django.utils.translation import gettext as _

from relay.endpoints import contracts
from relay.endpoints.errors import Forbidden, Invalid
from relay.endpoints.models import DeletedEndpoint, Endpoint
from relay.endpoints.services import history, paging
from relay.endpoints.services.callers import Caller, EndpointName, find_key
from relay.endpoints.services.paging import Cursor, Page
from relay.endpoints.services.permissions import Operation
from relay.endpoints.subscriptions import custom_headers, filters, registry, signing_secrets, switches
from relay.endpoints.subscriptions.registry import Created
from relay.transport import mask


def get(caller: Caller, name: EndpointName, operation: Operation = Operation.READ_ENDPOINTS) -> Endpoint:
    """Finds an endpoint to read it, or to prepare another operation on it."""
    return shown(caller, caller.authorize(operation).endpoint(name))


def of_account(caller: Caller) -> list[Endpoint]:
    """Returns all of the account's endpoints, oldest first. Its cap bounds their number."""
    account = caller.authorize(Operation.READ_ENDPOINTS).own_account
    return [shown(caller, endpoint) for endpoint in account.endpoints.select_related("api_key").order_by("pk")]


def page(caller: Caller, cursor: Cursor, *, ascending: bool = True) -> Page[Endpoint]:
    found = paging.of_table(caller.authorize(Operation.READ_ENDPOINTS).endpoints(), cursor, ascending=ascending)
    return found._replace(rows=[shown(caller, endpoint) for endpoint in found.rows])


def with_url(caller: Caller, text: str) -> list[int]:
    """Returns the endpoints whose URL has this text, masked or as the caller sees it. No search reveals a token."""
    wanted = text.strip().lower()
    host = wanted.rpartition("://")[2].partition("/")[0].rpartition("@")[2]
    candidates = caller.endpoints().filter(url__icontains=host).values_list("pk", "url") if host else ()
    return [pk for pk, url in candidates if wanted in f"{mask(url)} {caller.shown_url(url)}".lower()]


def shown(caller: Caller, endpoint: Endpoint) -> Endpoint:
    """Returns a copy with the URL as the caller may see it."""
    endpoint = copy(endpoint)
    endpoint.url = caller.shown_url(endpoint.url)
    return endpoint


def headers(caller: Caller, endpoint: Endpoint) -> dict[str, str]:
    """Returns an endpoint's own headers, with `MASK` for each value that the caller may not read."""
    found = custom_headers.masked(endpoint.encrypted_headers)
    return found if caller.may(Operation.READ_CREDENTIALS) else dict.fromkeys(found, custom_headers.MASK)


def create(
    caller: Caller, given: Mapping[str, Any], *, platform_contract: str = "standard", api_key: str = ""
) -> Created:
    """Creates an endpoint of the caller's account or, with no account, of the platform.

    Some contracts sign with an API key of the account: by default the caller's own, or else `api_key`.
    """
    account = caller.authorize(Operation.ADD_ENDPOINT).account
    key = find_key(api_key) if api_key else caller.key
    if api_key and not (key and account and key.account_id == account.pk):
        raise Invalid("api_key", _("This is not one of your active API keys."))
    _require_visible_filter(caller, given.get("filter"))
    created = registry.create(
        account,
        given,
        by=_off_reason(caller),
        platform_contract=platform_contract,
        operational=caller.operational,
        key=key,
        key_text=api_key or caller.key_text,
    )
    history.record_addition(caller, created.endpoint, given)
    return created


def change(caller: Caller, name: EndpointName, given: Mapping[str, Any], *, resets_failures: bool = False) -> Endpoint:
    """Changes only the given fields. With a new URL, what waits for a retry is sent at once.

    `enabled` for an endpoint that is on already does nothing, unless it is meant to reset the count of failures.
    """
    endpoint = caller.authorize(Operation.CHANGE_ENDPOINT).endpoint(name)
    if endpoint.enabled and given.get("enabled") is True and not resets_failures:
        given = {field: value for field, value in given.items() if field != "enabled"}
    if given.get("url", endpoint.url) != endpoint.url:
        caller.authorize(Operation.CHANGE_URL)
    if "filter" in given and caller.operator:
        caller.authorize(Operation.READ_BODIES)  # which events a filter lets through spells out their data
    _require_visible_filter(caller, given.get("filter"), stored=endpoint.filter_json)
    before = copy(endpoint)
    registry.update(endpoint, given, by=_off_reason(caller))
    history.record_change(caller, before, endpoint, given)
    return endpoint


def switch(caller: Caller, name: EndpointName, *, on: bool) -> None:
    """Switching an endpoint on resets its count of failures. Switching it off ends its waiting deliveries as failed."""
    endpoint = caller.authorize(Operation.CHANGE_ENDPOINT).endpoint(name)
    registry.update(endpoint, {"enabled": on}, by=_off_reason(caller))
    history.record(caller, endpoint, "Switched on." if on else "Switched off.")


def patch_headers(caller: Caller, name: EndpointName, changes: Any, remove: Collection[str] = ()) -> None:
    """Sets and removes these headers, and keeps the others."""
    registry.patch_headers(caller.authorize(Operation.CHANGE_ENDPOINT).endpoint(name), changes, remove)


def delete(caller: Caller, name: EndpointName) -> None:
    """Deletes an endpoint, and cancels its waiting deliveries. Its attempts stay in the log of their events."""
    endpoint = caller.authorize(Operation.DELETE_ENDPOINT).endpoint(name)
    history.record_deletion(caller, endpoint)
    if endpoint.account:
        DeletedEndpoint.objects.get_or_create(pk=endpoint.pk, defaults={"account": endpoint.account})
    registry.delete(endpoint)


def may_read_secret(caller: Caller, endpoint: Endpoint) -> bool:
    is_withheld = caller.is_customer and contracts.named(endpoint.contract).shows_secret_once
    return caller.may(Operation.READ_SECRET) and not is_withheld


def secret(caller: Caller, name: EndpointName) -> str:
    endpoint = caller.authorize(Operation.READ_SECRET).endpoint(name)
    if not may_read_secret(caller, endpoint):
        raise Forbidden(_("This secret is shown only once. If it is lost, replace it with a new one"))
    return signing_secrets.reveal(endpoint)


def roll_secret(caller: Caller, name: EndpointName, imported: Any = None, grace_seconds: Any = None) -> Created:
    """Replaces the secret with a new or an imported one. The old one also signs during the grace period."""
    endpoint = caller.authorize(Operation.ROLL_SECRET).endpoint(name)
    text = signing_secrets.roll(endpoint, imported, grace_seconds)
    history.record(caller, endpoint, "Rolled the secret." if imported is None else "Imported a secret.")
    return Created(shown(caller, endpoint), text)


def _off_reason(caller: Caller) -> str:
    if caller.operator:
        return switches.BY_OPERATOR
    return switches.BY_PORTAL if caller.front_end == "portal" else switches.BY_API


def _require_visible_filter(caller: Caller, given: Any, stored: str = "") -> None:
    """Refuses a customer's new condition on data that their contract leaves out. Its matches would spell that out."""
    if not given or not caller.is_customer:
        return
    if (visible := contracts.named(caller.own_account.contract).visible_keys) is None:
        return
    for condition in filters.load(filters.clean(given)):
        if condition.path[0] not in visible and condition not in filters.load(stored):
            problem = _("A filter can use only the fields that you are sent: %(fields)s")
            raise Invalid("filter", problem % {"fields": ", ".join(visible)})
