"""How an endpoint is doing, and which endpoints of all applications are failing."""

from typing import Any, Self

from ninja import Query

from relay.endpoints.platform_api import ids, lists
from relay.endpoints.platform_api.endpoints import ONE
from relay.endpoints.platform_api.schemas import ListOut, PlatformRoutes
from relay.endpoints.rest.endpoint_schemas import EndpointHealth
from relay.endpoints.rest.routing import Request
from relay.endpoints.rest.schemas import OrNull
from relay.endpoints.services import health
from relay.endpoints.services.permissions import Operation

router = PlatformRoutes(tags=["Endpoints"])


class HealthOut(EndpointHealth):
    app_id: str
    app_uid: str | None
    endpoint_id: str
    endpoint_uid: OrNull[str]

    @classmethod
    def of(cls, found: health.Health, **more: Any) -> Self:
        endpoint = found.endpoint
        assert endpoint.account
        return super().of(
            found,
            app_id=endpoint.account.application_id,
            app_uid=endpoint.account.uid,
            endpoint_id=ids.ENDPOINT.write(endpoint.pk),
            endpoint_uid=endpoint.uid,
        )


@router.operation("GET", f"{ONE}/health", Operation.READ_LOG, {200: HealthOut})
def get_endpoint_health(request: Request, endpoint: ids.EndpointInPath) -> HealthOut:
    return HealthOut.of(health.of_endpoint(request.caller, endpoint))


@router.operation("GET", "/failing-endpoint", Operation.LIST_FAILING_ENDPOINTS, {200: ListOut[HealthOut]})
def list_failing_endpoints(request: Request, query: Query[lists.PageQuery]) -> ListOut[HealthOut]:
    """Lists the endpoints of all applications whose latest attempt failed, including those that are off by now."""
    page = health.failing(request.caller, query.cursor)
    return lists.reply(page, [HealthOut.of(each) for each in page.rows])
