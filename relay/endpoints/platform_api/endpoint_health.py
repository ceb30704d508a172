"""How an endpoint is doing, and which endpoints of all applications are failing."""

from typing import Self

from ninja import Query
from pydantic import Field

from relay.endpoints.platform_api import ids, lists
from relay.endpoints.platform_api.endpoints import ONE
from relay.endpoints.platform_api.schemas import ListOut, Out, PlatformRoutes, TimeOut
from relay.endpoints.rest.routing import Request
from relay.endpoints.services import health, limits
from relay.endpoints.services.permissions import Operation

router = PlatformRoutes(tags=["Endpoints"])


class HealthOut(Out):
    app_id: str
    app_uid: str
    endpoint_id: str
    endpoint_uid: str | None
    state: str = Field(description="`new`, `working`, `failing`, `paused` or `off`.")
    fail_since: TimeOut | None = Field(description="The first failed attempt since the last success.")
    cause: str | None = Field(description="Of the latest attempt, if it failed.", examples=["timeout"])
    response_status_code: int | None
    advice: str | None = Field(description="What the customer can do about that cause.")
    waiting: int
    missed: int = Field(description=f"Deliveries that failed for good and are not recovered, up to {limits.MAX_COUNT}.")

    @classmethod
    def of(cls, found: health.Health) -> Self:
        endpoint, failure = found.endpoint, found.last_failure
        assert endpoint.account
        return cls(
            app_id=endpoint.account.application_id,
            app_uid=endpoint.account.reference,
            endpoint_id=ids.ENDPOINT.write(endpoint.pk),
            endpoint_uid=endpoint.uid or None,
            state=found.state,
            fail_since=endpoint.failing_since,
            cause=failure.cause if failure else None,
            response_status_code=failure.http_status if failure else None,
            advice=found.advice or None,
            waiting=found.waiting,
            missed=found.missed,
        )


@router.operation("GET", f"{ONE}/health", Operation.READ_LOG, {200: HealthOut})
def get_endpoint_health(request: Request, app: str, endpoint: str) -> HealthOut:
    return HealthOut.of(health.of_endpoint(request.caller, ids.endpoint_name(endpoint)))


@router.operation("GET", "/failing-endpoint", Operation.LIST_FAILING_ENDPOINTS, {200: ListOut[HealthOut]})
def list_failing_endpoints(request: Request, query: Query[lists.PageQuery]) -> ListOut[HealthOut]:
    """Lists the endpoints of all applications whose latest attempt failed, including those that are off by now."""
    page = health.failing(request.caller, query.cursor)
    return lists.reply(page, [HealthOut.of(each) for each in page.rows])
