"""An account's counts of events and deliveries by day."""

from datetime import date
from typing import Any

from ninja import Query
from pydantic import BaseModel, Field

from relay.endpoints.api import schemas
from relay.endpoints.rest.routing import Request
from relay.endpoints.rest.schemas import DaysQuery
from relay.endpoints.services import usage
from relay.endpoints.services.permissions import Operation

router = schemas.CustomerRoutes(tags=["Usage"])


class DayOfUsage(BaseModel):
    day: date = Field(description="In UTC.")
    events: int = Field(description="Repeats, tests and examples are not counted.")
    deliveries: int = Field(description="One for each event and endpoint, however many attempts it took.")


class Usage(BaseModel):
    data: list[DayOfUsage]


@router.operation("GET", "/v1/usage", Operation.READ_USAGE, {200: Usage})
def list_usage(request: Request, query: Query[DaysQuery]) -> dict[str, Any]:
    """Lists the days on which the account had anything, newest first."""
    days = usage.of_account(request.caller, query.since, query.until)
    return {"data": [{"day": each.day, "events": each.events, "deliveries": each.deliveries} for each in days]}
