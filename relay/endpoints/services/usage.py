"""Reading how many events and deliveries accounts have had. A day is one in UTC."""

from datetime import date
from typing import NamedTuple

from relay.endpoints.errors import Invalid
from relay.endpoints.models import Account, DailyUsage
from relay.endpoints.publishing import usage
from relay.endpoints.services import paging
from relay.endpoints.services.callers import Caller
from relay.endpoints.services.paging import Cursor, Page
from relay.endpoints.services.permissions import Operation
from relay.operations.paging import Search

DEFAULT_DAYS = 31


class AccountDay(NamedTuple):
    """One account's counts for a day. `account` is None if it has been deleted."""

    counts: DailyUsage
    account: Account | None


def of_account(
    caller: Caller, since: date | None = None, until: date | None = None, length: int = DEFAULT_DAYS
) -> list[DailyUsage]:
    """Returns the days on which the caller's account had anything, newest first. Both ends are included.

    By default it returns the last `length` days.
    """
    account = caller.authorize(Operation.READ_USAGE).own_account
    if since and until and until < since:
        raise Invalid("until", "is earlier than since")
    until = until or usage.today()
    since = since or date.fromordinal(max(until.toordinal() - length + 1, 1))
    return list(usage.days().filter(account_id=account.pk, day__range=(since, until)).order_by("-day"))


def of_day(caller: Caller, day: date | None, cursor: Cursor) -> Page[AccountDay]:
    """Lists the accounts that had anything on a day, by id. The default is today."""
    caller.authorize(Operation.LIST_USAGE)

    def load(ids: list[int]) -> dict[int, AccountDay]:
        rows = DailyUsage.objects.in_bulk(ids)
        accounts = Account.objects.in_bulk([row.account_id for row in rows.values()])
        return {pk: AccountDay(row, accounts.get(row.account_id)) for pk, row in rows.items()}

    return paging.read(
        Search([usage.days().filter(day=day or usage.today())], "account_id"), cursor, load, ascending=True
    )
