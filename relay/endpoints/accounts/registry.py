"""Creating, changing and finding accounts.

An account's `reference` is unique and exact in letter case. An empty one is replaced by its application id, such as
`app_7`, which no app can choose for another account.
"""

import re
import time
from collections.abc import Iterable, Mapping
from typing import Any

from django.db import IntegrityError
from django.db.transaction import atomic
from django.utils.translation import gettext as _

from relay.delivery import clock, sql
from relay.endpoints.accounts import fields as account_fields
from relay.endpoints.errors import FieldConflict, Invalid
from relay.endpoints.formats import values
from relay.endpoints.formats.values import digest, quoted
from relay.endpoints.models import Account, OutboxRow

_APPLICATION_ID = re.compile(r"app_([1-9][0-9]{0,17})")


class ReferenceTaken(FieldConflict):
    """Another account, `owner`, has the reference."""

    def __init__(self, owner: Account) -> None:
        names = {"reference": quoted(owner.reference), "id": owner.pk, "name": quoted(owner.name)}
        problem = _("%(reference)s already belongs to account %(id)s, %(name)s") % names
        super().__init__("reference", problem, "reference_taken")
        self.owner = owner


def create(fields: Mapping[str, Any]) -> Account:
    """Checks the fields and saves a new account. Raises `Invalid` or `ReferenceTaken`."""
    checked = account_fields.checked({"name": "", **fields})
    # A restore would turn a counter back, and the app's events for a lost account would go to the next one. The time
    # in microseconds never comes again, and stays below 2^53, which JavaScript can hold, until the year 2255.
    account = Account(pk=time.time_ns() // 1000, **checked)
    _save_with_reference(account, account.reference, force_insert=True)
    return account


@sql.transaction
def change(account: Account, fields: Mapping[str, Any]) -> None:
    """Checks and writes only these fields, and refreshes `account`. Raises `Invalid` or `FieldConflict`."""
    checked = account_fields.checked(fields)
    # Registering an endpoint takes the same lock, so none can appear after the check of the contract.
    stored = Account.objects.select_for_update().get(pk=account.pk)
    if checked.get("contract", stored.contract) != stored.contract and stored.endpoints.exists():
        raise FieldConflict("contract", _("cannot change while the account has endpoints"), "contract_in_use")
    reference = checked.pop("reference", stored.reference)
    if reference != stored.reference:
        _save_with_reference(stored, reference, update_fields=["reference", "reference_digest"])
    Account.objects.filter(pk=account.pk).update(**checked, updated_at=clock.now())
    account.refresh_from_db()


def by_reference(given: Any, field: str = "reference") -> Account:
    """Raises `Account.DoesNotExist` if no account has the reference, and `FieldConflict` if several share it."""
    reference = values.reference(given, field)
    return only_one(with_references([reference]).get(reference, []), field)


def by_id_or_reference(given: str, field: str = "reference") -> Account:
    """Finds an account by an application id such as `app_7`, or else by its reference."""
    if (pk := id_in_application_id(given)) and (account := Account.objects.filter(pk=pk).first()):
        return account
    return by_reference(given, field)


def id_in_application_id(given: str) -> int | None:
    """Returns 7 for `app_7`, and None for text of any other form."""
    match = _APPLICATION_ID.fullmatch(given)
    return int(match[1]) if match else None


def with_references(references: Iterable[str]) -> dict[str, list[Account]]:
    """Finds the accounts of many references in one query. A reference that no account has is left out."""
    exact = set(references)
    found: dict[str, list[Account]] = {}
    for account in Account.objects.filter(reference__in=exact).order_by("pk"):
        if account.reference in exact:  # the column's collation ignores letter case and accents
            found.setdefault(account.reference, []).append(account)
    return found


def named_by(row: OutboxRow) -> list[Account]:
    """Returns the accounts that have an outbox row's id or reference, which is read as a worker reads it."""
    if row.account_id is not None:
        return list(Account.objects.filter(pk=row.account_id))
    reference = values.plain_reference(row.account_reference or "")
    return with_references([reference]).get(reference, [])


def only_one(accounts: list[Account], field: str = "reference") -> Account:
    """Returns the one account that `with_references` found for a reference. It raises as `by_reference` does."""
    if not accounts:
        raise Account.DoesNotExist
    if len(accounts) > 1:
        names = {"reference": quoted(accounts[0].reference), "ids": ", ".join(str(each.pk) for each in accounts[:10])}
        problem = _("%(reference)s is shared by several accounts (%(ids)s). Use an id, or change their references")
        raise FieldConflict(field, problem % names, "ambiguous_reference")
    return accounts[0]


def _check_new_reference(reference: str) -> None:
    for owner in with_references([reference]).get(reference, []):
        raise ReferenceTaken(owner)
    if id_in_application_id(reference):
        raise Invalid("reference", _("cannot be app_ and a number, which is the form of an application's id"))
    if not reference.strip(".") or not reference.isprintable() or re.search(r"[/\\?#%]", reference):
        raise Invalid(
            "reference", _("must be usable in a URL's path, with none of %(signs)s") % {"signs": "/ \\ ? # %"}
        )


def _save_with_reference(account: Account, reference: str, **options: Any) -> None:
    if reference:
        _check_new_reference(reference)
    account.reference = reference or account.application_id
    account.reference_digest = digest(account.reference)
    try:
        with atomic():  # the savepoint lets a caller that is in a transaction go on
            account.save(**options)
    except IntegrityError:
        for owner in Account.objects.filter(reference_digest=account.reference_digest):
            if reference:  # another request took it after our check
                raise ReferenceTaken(owner) from None
        raise
