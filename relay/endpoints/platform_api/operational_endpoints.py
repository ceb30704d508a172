"""The endpoints for operational webhooks. They are managed as any other is, by a caller who reaches only them."""

from ninja import Query

from relay.endpoints.platform_api import endpoints
from relay.endpoints.platform_api.endpoint_schemas import (
    EndpointIn,
    EndpointOut,
    EndpointPatch,
    HeadersIn,
    HeadersOut,
    HeadersPatch,
    RotateIn,
    SecretOut,
)
from relay.endpoints.platform_api.schemas import ListOut, PlatformRoutes
from relay.endpoints.rest.routing import Request, Result
from relay.endpoints.services.permissions import Operation

router = PlatformRoutes(tags=["Operational webhooks"])

ALL = "/operational-webhook/endpoint"
ONE = f"{ALL}/{{operational}}"
_MANAGE = Operation.MANAGE_OPERATIONAL
_NO_APP = ""


def _confined(request: Request) -> Request:
    request.caller = request.caller.within_operational()
    return request


@router.operation("GET", ALL, _MANAGE, {200: ListOut[EndpointOut]})
def list_operational_endpoints(request: Request, query: Query[endpoints.EndpointQuery]) -> ListOut[EndpointOut]:
    return endpoints.list_endpoints(_confined(request), _NO_APP, query)


@router.operation("POST", ALL, _MANAGE, {201: EndpointOut})
def create_operational_endpoint(request: Request, body: EndpointIn) -> EndpointOut:
    """Creates an endpoint that hears of the customers' endpoints. Its `eventTypes` are those such as `endpoint.*`."""
    return endpoints.create_endpoint(_confined(request), _NO_APP, body)


@router.operation("GET", ONE, _MANAGE, {200: EndpointOut})
def get_operational_endpoint(request: Request, operational: str) -> EndpointOut:
    return endpoints.get_endpoint(_confined(request), _NO_APP, operational)


@router.operation("PUT", ONE, _MANAGE, {200: EndpointOut, 201: EndpointOut})
def put_operational_endpoint(request: Request, operational: str, body: EndpointIn) -> Result:
    return endpoints.put_endpoint(_confined(request), _NO_APP, operational, body)


@router.operation("PATCH", ONE, _MANAGE, {200: EndpointOut})
def patch_operational_endpoint(request: Request, operational: str, body: EndpointPatch) -> EndpointOut:
    return endpoints.patch_endpoint(_confined(request), _NO_APP, operational, body)


@router.operation("DELETE", ONE, _MANAGE, {204: None})
def delete_operational_endpoint(request: Request, operational: str) -> None:
    endpoints.delete_endpoint(_confined(request), _NO_APP, operational)


@router.operation("GET", f"{ONE}/secret", _MANAGE, {200: SecretOut})
def get_operational_secret(request: Request, operational: str) -> SecretOut:
    return endpoints.get_secret(_confined(request), _NO_APP, operational)


@router.operation("POST", f"{ONE}/secret/rotate", _MANAGE, {204: None})
def rotate_operational_secret(request: Request, operational: str, body: RotateIn) -> None:
    endpoints.rotate_secret(_confined(request), _NO_APP, operational, body)


@router.operation("GET", f"{ONE}/headers", _MANAGE, {200: HeadersOut})
def get_operational_headers(request: Request, operational: str) -> HeadersOut:
    return endpoints.get_headers(_confined(request), _NO_APP, operational)


@router.operation("PUT", f"{ONE}/headers", _MANAGE, {204: None})
def put_operational_headers(request: Request, operational: str, body: HeadersIn) -> None:
    endpoints.put_headers(_confined(request), _NO_APP, operational, body)


@router.operation("PATCH", f"{ONE}/headers", _MANAGE, {204: None})
def patch_operational_headers(request: Request, operational: str, body: HeadersPatch) -> None:
    endpoints.patch_headers(_confined(request), _NO_APP, operational, body)
