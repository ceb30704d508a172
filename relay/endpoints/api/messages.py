"""The list that a messaging gateway's customers reconcile with."""

from typing import Any

from ninja import Query
from pydantic import BaseModel, ConfigDict, Field

from relay.endpoints.api import schemas
from relay.endpoints.formats import exact_json, values
from relay.endpoints.rest.routing import Request
from relay.endpoints.rest.schemas import Limit
from relay.endpoints.services.log import events
from relay.endpoints.services.paging import Cursor
from relay.endpoints.services.permissions import Operation

router = schemas.CustomerRoutes(tags=["Messages"])


class MessageFilter(BaseModel):
    status: str = Field("", description="`delivered` or `failed`.")
    since: str = Field("", alias="from", description="The earliest `delivered_at`, like `2026-08-19T00:00:00Z`.")
    tracking_id: str = Field("", description="Matches `client_req_id`, exactly.")
    before: str = Field("", description="The `next_before` of the previous page.")
    limit: Limit


class Message(BaseModel):
    """Its `id`, and the fields of its latest report."""

    model_config = ConfigDict(
        extra="allow",
        json_schema_extra={
            "examples": [
                {
                    "id": 12,
                    "message_id": "m-1",
                    "client_req_id": "order-7",
                    "from": "shop",
                    "to": "84901234567",
                    "status": "SUCCESS",
                    "delivered_at": "2026-08-19T02:35:02.104Z",
                    "tracking_id": "c-99",
                }
            ]
        },
    )
    id: int


class Messages(BaseModel):
    data: list[Message]
    next_before: int = Field(0, description="Present if there are more: pass it as `before`.")


@router.operation("GET", "/api/v1/messages", Operation.READ_LOG, {200: Messages})
def list_messages(request: Request, query: Query[MessageFilter]) -> dict[str, Any]:
    """Lists a `zgateway` account's messages, newest first, whether or not a report was sent."""
    before = query.before.strip() and values.row_id(query.before, "before")
    page = events.listed_messages(
        request.caller,
        Cursor(query.limit, f"{before}_{before}" if before else ""),
        query.tracking_id.strip(),
        delivered=values.chosen(query.status, "status", {"delivered": True, "failed": False}),
        at__gte=values.utc_time(query.since, "from") if query.since.strip() else None,
    )
    data = [exact_json.loads_stored(message.content) | {"id": message.pk} for message in page.rows]
    return {"data": data} | ({} if page.done else {"next_before": int(page.next.partition("_")[0])})
