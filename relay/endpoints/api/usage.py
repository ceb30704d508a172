"""An account's counts of events and deliveries by day."""

from ninja import Query

from relay.endpoints.api import schemas
from relay.endpoints.rest.routing import Request
from relay.endpoints.rest.schemas import DayOfUsage, DaysQuery, Out
from relay.endpoints.services import usage
from relay.endpoints.services.permissions import Operation

router = schemas.CustomerRoutes(tags=["Usage"])


class Usage(Out):
    data: list[DayOfUsage]


@router.operation("GET", "/v1/usage", Operation.READ_USAGE, {200: Usage})
def list_usage(request: Request, query: Query[DaysQuery]) -> Usage:
    """Lists the days on which the account had anything, newest first."""
    days = usage.of_account(request.caller, query.since, query.until)
    return Usage(data=[DayOfUsage.read(day) for day in days])
