"""Finding, creating, changing and deleting accounts. `accounts.registry` checks their fields."""

from collections.abc import Mapping
from typing import Any

from django.db.models import Exists, OuterRef

from relay.delivery import sql
from relay.endpoints.accounts import registry
from relay.endpoints.formats import values
from relay.endpoints.models import Account, Endpoint
from relay.endpoints.services import erasure, history, paging
from relay.endpoints.services.callers import Caller
from relay.endpoints.services.paging import Cursor, Page
from relay.endpoints.services.permissions import Operation


def enter(caller: Caller, name: str) -> Caller:
    """Confines the caller to the account with this application id or reference. A customer finds only its own."""
    if not caller.account:
        return caller.within(registry.by_id_or_reference(name))
    if values.reference(name, "reference") not in (caller.account.application_id, caller.account.reference):
        raise Account.DoesNotExist
    return caller


def get(caller: Caller) -> Account:
    return caller.authorize(Operation.READ_ACCOUNT).own_account


def page(
    caller: Caller, cursor: Cursor, *, ascending: bool, without_empty: bool = False, without_disabled: bool = False
) -> Page[Account]:
    """Lists accounts. It can leave out those that have no endpoints, and those whose endpoints are all off."""
    caller.authorize(Operation.LIST_ACCOUNTS)
    accounts, endpoints = Account.objects.all(), Endpoint.objects.filter(account=OuterRef("pk"))
    if without_empty:
        accounts = accounts.filter(Exists(endpoints))
    if without_disabled:
        accounts = accounts.filter(~Exists(endpoints) | Exists(endpoints.filter(disabled_at=None)))
    return paging.of_table(accounts, cursor, ascending=ascending)


def create(caller: Caller, fields: Mapping[str, Any]) -> Account:
    caller.authorize(Operation.ADD_ACCOUNT)
    account = registry.create(fields)
    history.record_addition(caller, account, fields)
    return account


def get_or_create(caller: Caller, fields: Mapping[str, Any]) -> tuple[Account, bool]:
    """Returns the account that has the reference in `fields`, unchanged, or else a new one. True means new."""
    try:
        return create(caller, fields), True
    except registry.ReferenceTaken as taken:
        return registry.by_reference(taken.owner.reference), False


@sql.transaction
def change(caller: Caller, fields: Mapping[str, Any]) -> Account:
    """Writes only these fields of the caller's account."""
    account = caller.authorize(Operation.CHANGE_ACCOUNT).own_account
    if "reference" in fields:
        caller.authorize(Operation.CHANGE_REFERENCE)
    before = Account.objects.get(pk=account.pk)  # a form has already put its values on the caller's instance
    registry.change(account, fields)
    history.record_change(caller, before, account, fields)
    return account


def deleted_with(caller: Caller) -> dict[str, int]:
    """Counts the `endpoints` and `keys` that go with the account. The caller must be allowed to delete those too."""
    account = caller.authorize(Operation.DELETE_ACCOUNT).own_account
    if endpoints := account.endpoints.count():
        caller.authorize(Operation.DELETE_ENDPOINT)
    if keys := account.keys.count():
        caller.authorize(Operation.DELETE_KEY)
    return {"endpoints": endpoints, "keys": keys}


@sql.transaction
def delete(caller: Caller) -> None:
    """Deletes the caller's account. Its keys and endpoints stop at once, and workers erase its data within minutes."""
    deleted_with(caller)
    history.record_deletion(caller, caller.own_account)
    erasure.delete_account(caller.own_account)
