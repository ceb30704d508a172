"""Creating, changing and deleting endpoints, for both APIs, the admin and the portal.

`create` and `update` take a mapping with any of the keys in `FIELDS`, whose values are as they would be in JSON.
None gives a field its default. A value that is refused raises `Invalid`, whose `field` is that key.
"""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, NamedTuple

from django.db import transaction
from django.utils.translation import gettext as _

from relay.delivery import clock, sql
from relay.delivery.records import outages, throttles
from relay.delivery.replays import recovery
from relay.endpoints import contracts, encryption
from relay.endpoints.errors import Conflict
from relay.endpoints.models import CHANNEL, Account, ApiKey, Endpoint
from relay.endpoints.subscriptions import (
    auto_recovery,
    custom_headers,
    event_types,
    fields,
    filters,
    json_fields,
    signals,
    signing_secrets,
    switches,
)
from relay.endpoints.subscriptions.credentials import client_certificates, oauth_clients, stored_credentials
from relay.endpoints.subscriptions.operational_types import OperationalType

_SIMPLE_FIELDS: dict[str, Callable[[Any], Any]] = {
    "description": fields.clean_description,
    "uid": fields.clean_uid,
    "metadata": fields.clean_metadata,
    "channels": fields.clean_channels,
    "throttle_rate": fields.clean_throttle_rate,
}
# URLs are last, because their check may wait for DNS.
_COLUMN_FIELDS = (
    *_SIMPLE_FIELDS,
    "events",
    "filter",
    "template",
    "headers",
    "ordered",
    "auto_recover",
    "client_certificate",
    "oauth",
    "url",
)
FIELDS = (*_COLUMN_FIELDS, "enabled", "secret")


class _Changes(NamedTuple):
    columns: dict[str, Any]
    enabled: bool | None
    secret: str


class Created(NamedTuple):
    """A new endpoint, and the text of its secret."""

    endpoint: Endpoint
    secret: str


def create(
    account: Account | None,
    given: Mapping[str, Any],
    *,
    by: str = switches.BY_OPERATOR,
    platform_contract: str = contracts.STANDARD.name,
    operational: bool = False,
    key: ApiKey | None = None,
    key_text: str = "",
) -> Created:
    """Creates an endpoint. With no account it is a platform endpoint, which receives every account's events.

    One that is `operational` receives the operational webhooks instead, under the contract `svix`.
    `key` is the account's API key that made the request, if one did. Some contracts sign with its text.
    """
    endpoint = Endpoint(account=account, own_contract="" if account else platform_contract)
    if operational:
        endpoint = Endpoint(operational=True, own_contract=contracts.SVIX.name)
    changes = _clean(endpoint, {"url": None, "events": None, **given})
    for column, value in stored_credentials.to_columns(endpoint, changes.columns).items():
        setattr(endpoint, column, value)
    if changes.enabled is False:
        endpoint.disabled_at, endpoint.disabled_reason = clock.now(), by
    return Created(endpoint, register(endpoint, key, key_text, changes.secret))


def update(endpoint: Endpoint, given: Mapping[str, Any], *, by: str = switches.BY_OPERATOR) -> None:
    """Changes only the given fields, so that it cannot undo what a worker or someone else wrote meanwhile.

    `by` is the reason to record if this switches the endpoint off. The instance is refreshed.
    """
    _save(endpoint, _clean(endpoint, given), by)
    endpoint.refresh_from_db()


def check(endpoint: Endpoint, given: Mapping[str, Any]) -> None:
    """Raises `Invalid` for a value that would be refused. It stores nothing, and the endpoint may be unsaved."""
    _clean(endpoint, given)


def check_together(endpoint: Endpoint, given: Mapping[str, Any]) -> None:
    """Does what `check` does for a whole change, whose credentials must also fit its URL and headers."""
    stored_credentials.to_columns(endpoint, _clean(endpoint, given).columns)


@sql.transaction
def patch_headers(endpoint: Endpoint, headers: Any, remove: Collection[str] = ()) -> None:
    """Sets and removes these headers, and keeps the others."""
    endpoint.encrypted_headers = Endpoint.objects.select_for_update().get(pk=endpoint.pk).encrypted_headers
    update(endpoint, {"headers": custom_headers.merge(endpoint.encrypted_headers, headers, remove)})


@sql.transaction
def delete(endpoint: Endpoint) -> None:
    """Deletes the endpoint, and cancels its waiting deliveries."""
    if Endpoint.objects.select_for_update().filter(pk=endpoint.pk).exists():
        signals.report(OperationalType.ENDPOINT_DELETED, [endpoint.pk])
    Endpoint.objects.filter(pk=endpoint.pk).delete()
    switches.end_waiting_soon(endpoint.pk)
    _after_commit(_forget_receiver, endpoint.destination)


def find_by_uid(account_id: int | None, uid: str) -> Endpoint | None:
    """Finds one of an account's endpoints by its uid, which is exact in letter case."""
    if not uid or not uid.isascii():
        return None
    # MySQL's comparison ignores letter case.
    candidates = Endpoint.objects.filter(account=account_id, uid=uid)
    return next((endpoint for endpoint in candidates if endpoint.uid == uid), None)


@sql.transaction
def register(endpoint: Endpoint, key: ApiKey | None = None, key_text: str = "", secret: str = "") -> str:
    """Saves a new endpoint whose fields have been checked, and returns its secret."""
    if account := _lock_account(endpoint):
        check_room(account)
    _require_free_uid(endpoint, endpoint.uid)
    if key and key.account_id and contracts.named(endpoint.contract).signs_with_api_key:
        _require_free_key(key)
        endpoint.api_key, secret = key, secret or key_text
    secret = secret or signing_secrets.generate()
    endpoint.secret = encryption.encrypt(secret)
    endpoint.save()
    signals.report(OperationalType.ENDPOINT_CREATED, [endpoint.pk])
    return secret


def check_room(account: Account) -> None:
    """Raises `Conflict` if the account is at its cap of endpoints."""
    if account.endpoints.count() >= account.endpoint_cap:
        message = _("The account can have at most %(limit)d endpoints") % {"limit": account.endpoint_cap}
        raise Conflict(message, "too_many")


def _clean(endpoint: Endpoint, given: Mapping[str, Any]) -> _Changes:
    if unknown := given.keys() - FIELDS:
        raise TypeError(f"An endpoint has no field {min(unknown)}")
    columns = dict(_clean_column(endpoint, name, given[name]) for name in _COLUMN_FIELDS if name in given)
    enabled = None if given.get("enabled") is None else fields.clean_flag(given["enabled"], "enabled")
    secret = given.get("secret")
    return _Changes(columns, enabled, "" if secret is None else signing_secrets.clean(secret, _contract(endpoint)))


def _clean_column(endpoint: Endpoint, name: str, given: Any) -> tuple[str, Any]:
    """Returns the column for a field, and the value to store in it."""
    match name:
        case "url":
            # A URL that is stored already is checked at every send, and must not block other changes.
            return name, given if endpoint.pk and given == endpoint.url else fields.clean_url(given)
        case "events" if endpoint.operational:
            return name, event_types.clean_operational(given)
        case "events":
            platform, current = not endpoint.account_id, endpoint.events or ()
            return name, event_types.clean(given, _contract(endpoint), platform=platform, current=current)
        case "filter":
            return "filter_json", filters.clean(given)
        case "template":
            return "template_json", json_fields.clean_template(given)
        case "headers":
            reserved = custom_headers.reserved_names(_contract(endpoint), endpoint.brand)
            headers = custom_headers.clean(given, reserved, endpoint.encrypted_headers)
            return "encrypted_headers", custom_headers.encrypt(headers)
        case "oauth":
            return name, None if given in (None, {}, []) else oauth_clients.clean(given)
        case "client_certificate":
            return name, None if given in (None, "") else client_certificates.clean(given)
        case "ordered" | "auto_recover":
            return name, given is not None and fields.clean_flag(given, name)
    return name, _SIMPLE_FIELDS[name](given)


@sql.transaction
def _save(endpoint: Endpoint, changes: _Changes, by: str) -> None:
    columns = dict(changes.columns)
    if not columns and changes.enabled is None and not changes.secret:
        return
    if columns.get("uid"):
        _lock_account(endpoint)
        _require_free_uid(endpoint, columns["uid"])
    if changes.enabled:
        switches.switch_on(endpoint)
    elif changes.enabled is not None:
        switches.switch_off(endpoint.pk, by)
    stored = Endpoint.objects.select_for_update().get(pk=endpoint.pk)
    columns = stored_credentials.to_columns(stored, columns)
    has_new_url = columns.get("url", stored.url) != stored.url
    if has_new_url:
        # The old URL's failures must not count against the new one.
        columns |= {"failure_count": 0, "failing_since": None}
        _after_commit(_forget_receiver, endpoint.destination)
    may_be_fixed = has_new_url or stored_credentials.differ(stored, columns)
    if may_be_fixed:
        _after_commit(recovery.retry_waiting, endpoint.destination)
    if may_be_fixed or changes.enabled or columns.get("auto_recover"):
        _after_commit(auto_recovery.start, endpoint.pk)
    if stored.ordered and not columns.get("ordered", True):
        _after_commit(recovery.end_order, endpoint.destination)
    Endpoint.objects.filter(pk=endpoint.pk).update(**columns, changed_at=clock.now())
    if changes.secret:
        signing_secrets.roll(endpoint, changes.secret)  # which reports the update
    elif columns:
        signals.report(OperationalType.ENDPOINT_UPDATED, [endpoint.pk])


def _after_commit(function: Callable[..., None], *arguments: Any) -> None:
    """Changes the engine's rows later. Workers lock them before the endpoint, so doing it now could deadlock."""
    transaction.on_commit(partial(function, *arguments))


def _forget_receiver(destination: str) -> None:
    """Ends the outage and the Retry-After of a URL that is no longer used."""
    outages.forget(destination)
    throttles.lift(destination)


def _contract(endpoint: Endpoint) -> contracts.Contract:
    return contracts.named(endpoint.contract)


def _lock_account(endpoint: Endpoint) -> Account | None:
    """Locks the endpoint's account, so that concurrent requests count endpoints and compare uids in turn."""
    if endpoint.account_id:
        return Account.objects.select_for_update().get(pk=endpoint.account_id)
    throttles.lock([f"{CHANNEL}:0"])  # the platform has no row of its own, so that of no endpoint stands in for it
    return None


def _require_free_uid(endpoint: Endpoint, uid: str) -> None:
    other = find_by_uid(endpoint.account_id, uid)
    if other and other.pk != endpoint.pk:
        raise Conflict(_("Another endpoint has the uid %(uid)s") % {"uid": uid}, "duplicate_uid")


def _require_free_key(key: ApiKey) -> None:
    if ApiKey.objects.select_for_update().get(pk=key.pk).revoked_at:
        raise Conflict(_("This API key was revoked"), "key_revoked")
    if Endpoint.objects.filter(api_key=key).exists():
        raise Conflict(_("This API key has an endpoint already. Change or delete that one"), "too_many")
