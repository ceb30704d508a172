"""Counts of messages and deliveries by day, for billing. The protocol has no such routes; they are ours."""

from typing import Self

from ninja import Query
from pydantic import Field

from relay.endpoints.models import Account, DailyUsage
from relay.endpoints.platform_api import lists
from relay.endpoints.platform_api.schemas import ListOut, PlatformRoutes
from relay.endpoints.rest.routing import Request
from relay.endpoints.rest.schemas import Day, DayOfUsage, DaysQuery
from relay.endpoints.services import usage
from relay.endpoints.services.paging import Page
from relay.endpoints.services.permissions import Operation

router = PlatformRoutes(tags=["Usage"])


class DayQuery(lists.PageQuery):
    day: Day = Field(None, description="A day in UTC, like `2026-12-01`. By default, today.")


class UsageOut(DayOfUsage):
    app_id: str
    app_uid: str | None = Field(description="Null if the application has none, or has been deleted.")

    @classmethod
    def of(cls, counts: DailyUsage, account: Account | None) -> Self:
        app_id = Account(pk=counts.account_id).application_id
        return cls.read(counts, app_id=app_id, app_uid=account.uid if account else None)


@router.operation("GET", "/usage", Operation.LIST_USAGE, {200: ListOut[UsageOut]})
def list_usage_of_a_day(request: Request, query: Query[DayQuery]) -> ListOut[UsageOut]:
    """Lists the applications that had anything on that day."""
    page = usage.of_day(request.caller, query.day, query.cursor)
    return lists.reply(page, [UsageOut.of(*row) for row in page.rows])


@router.operation("GET", "/app/{app}/usage", Operation.READ_USAGE, {200: ListOut[UsageOut]})
def list_usage_of_an_application(request: Request, query: Query[DaysQuery]) -> ListOut[UsageOut]:
    """Lists the days on which it had anything, newest first, in one page."""
    days = usage.of_account(request.caller, query.since, query.until)
    return lists.reply(Page(), [UsageOut.of(counts, request.caller.account) for counts in days])
