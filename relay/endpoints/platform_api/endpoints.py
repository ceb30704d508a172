"""An application's endpoints and those for operational webhooks, with their secrets and headers."""

import re
from collections.abc import Callable
from typing import Any

from ninja import Query

from relay.endpoints.errors import Conflict, Invalid
from relay.endpoints.models import Endpoint
from relay.endpoints.platform_api import lists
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
from relay.endpoints.platform_api.ids import EndpointInPath
from relay.endpoints.platform_api.schemas import ListOut, PlatformRoutes, uid_from_path, without_nulls
from relay.endpoints.rest.routing import Request, Result, View
from relay.endpoints.services import endpoints
from relay.endpoints.services.permissions import Operation
from relay.endpoints.subscriptions import custom_headers

router = PlatformRoutes(tags=["Endpoints"])
operational_router = PlatformRoutes(tags=["Operational webhooks"])

ONE = "/app/{app}/endpoint/{endpoint}"
# The client libraries cannot send our own fields or the headers in a PUT, so those stay when they are absent.
_CLEARED_BY_PUT = dict.fromkeys(("description", "events", "channels", "throttle_rate", "metadata")) | {"enabled": True}
_CLIENT_VERSION = re.compile(r"svix-libs/([0-9]{1,4})\.([0-9]{1,4})")


class EndpointQuery(lists.PageQuery):
    order: lists.Order = "descending"


def _operation(method: str, path: str, needs: Operation, responses: dict[int, Any]) -> Callable[[View], View]:
    """Registers a view for both kinds of endpoint. The caller that it is given reaches only one kind."""

    def register(view: View) -> View:
        router.operation(method, f"/app/{{app}}/endpoint{path}", needs, responses)(view)
        operational = (method, f"/operational-webhook/endpoint{path}", Operation.MANAGE_OPERATIONAL, responses)
        return operational_router.operation(*operational, id_prefix="operational_")(view)

    return register


@_operation("GET", "", Operation.READ_ENDPOINTS, {200: ListOut[EndpointOut]})
def list_endpoints(request: Request, query: Query[EndpointQuery]) -> ListOut[EndpointOut]:
    page = endpoints.page(request.caller, query.cursor, ascending=query.order == "ascending")
    return lists.reply(page, [EndpointOut.of(endpoint) for endpoint in page.rows])


@_operation("POST", "", Operation.ADD_ENDPOINT, {201: EndpointOut})
def create_endpoint(request: Request, body: EndpointIn) -> EndpointOut:
    """Creates an endpoint. A `uid` that is taken is 409, and so is an endpoint past the `endpointCap`.

    An operational endpoint hears of the customers' endpoints. Its `eventTypes` are those such as `endpoint.*`.
    """
    return EndpointOut.of(endpoints.create(request.caller, body.endpoint_fields()).endpoint)


@_operation("GET", "/{endpoint}", Operation.READ_ENDPOINTS, {200: EndpointOut})
def get_endpoint(request: Request, endpoint: EndpointInPath) -> EndpointOut:
    return EndpointOut.of(endpoints.get(request.caller, endpoint))


@_operation("PUT", "/{endpoint}", Operation.CHANGE_ENDPOINT, {200: EndpointOut, 201: EndpointOut})
def put_endpoint(request: Request, endpoint: EndpointInPath, body: EndpointIn) -> Result:
    """Creates or replaces the endpoint. An absent `uid`, `secret`, `headers`, `filter` or `ordered` stays."""
    fields = without_nulls(body.endpoint_fields(), "uid", "headers")
    try:
        return Result(EndpointOut.of(endpoints.change(request.caller, endpoint, _CLEARED_BY_PUT | fields)), 200)
    except Endpoint.DoesNotExist:
        if isinstance(endpoint, int):
            raise
    try:
        created = endpoints.create(request.caller, fields | {"uid": uid_from_path(endpoint, body.uid)})
    except Conflict as conflict:
        if conflict.code != "duplicate_uid":
            raise
        # Another request has just created it.
        return Result(EndpointOut.of(endpoints.change(request.caller, endpoint, _CLEARED_BY_PUT | fields)), 200)
    return Result(EndpointOut.of(created.endpoint), 201)


@_operation("PATCH", "/{endpoint}", Operation.CHANGE_ENDPOINT, {200: EndpointOut})
def patch_endpoint(request: Request, endpoint: EndpointInPath, body: EndpointPatch) -> EndpointOut:
    """Changes the given fields. Null clears one that can be empty. Disabling it ends its waiting deliveries."""
    return EndpointOut.of(endpoints.change(request.caller, endpoint, body.endpoint_fields()))


@_operation("DELETE", "/{endpoint}", Operation.DELETE_ENDPOINT, {204: None})
def delete_endpoint(request: Request, endpoint: EndpointInPath) -> None:
    """Deletes the endpoint, and cancels its waiting deliveries."""
    endpoints.delete(request.caller, endpoint)


@_operation("GET", "/{endpoint}/secret", Operation.READ_SECRET, {200: SecretOut})
def get_secret(request: Request, endpoint: EndpointInPath) -> SecretOut:
    """Returns the secret. A read-only key cannot read it, since whoever has it can forge webhooks."""
    return SecretOut(key=endpoints.secret(request.caller, endpoint))


@_operation("POST", "/{endpoint}/secret/rotate", Operation.ROLL_SECRET, {204: None, 200: SecretOut})
def rotate_secret(request: Request, endpoint: EndpointInPath, body: RotateIn) -> Result | None:
    """Replaces the secret. For an application's endpoint, the client libraries from 2.7 on need it back, with 200."""
    try:
        rolled = endpoints.roll_secret(request.caller, endpoint, body.key, body.grace_period_seconds)
    except Invalid as invalid:
        raise Invalid("key" if invalid.field == "secret" else invalid.field, invalid.problem) from None
    client = _CLIENT_VERSION.search(request.headers.get("User-Agent", ""))
    needs_secret = client and tuple(map(int, client.groups())) >= (2, 7) and not request.caller.operational
    return Result(SecretOut(key=rolled.secret), 200) if needs_secret else None


@_operation("GET", "/{endpoint}/headers", Operation.READ_ENDPOINTS, {200: HeadersOut})
def get_headers(request: Request, endpoint: EndpointInPath) -> HeadersOut:
    headers = endpoints.headers(request.caller, endpoints.get(request.caller, endpoint))
    shown = {name: value for name, value in headers.items() if value != custom_headers.MASK}
    return HeadersOut(headers=shown, sensitive=[name for name in headers if name not in shown])


@_operation("PUT", "/{endpoint}/headers", Operation.CHANGE_ENDPOINT, {204: None})
def put_headers(request: Request, endpoint: EndpointInPath, body: HeadersIn) -> None:
    """Replaces all of them."""
    endpoints.change(request.caller, endpoint, {"headers": body.headers})


@_operation("PATCH", "/{endpoint}/headers", Operation.CHANGE_ENDPOINT, {204: None})
def patch_headers(request: Request, endpoint: EndpointInPath, body: HeadersPatch) -> None:
    """Sets and removes these, and keeps the others."""
    endpoints.patch_headers(request.caller, endpoint, body.headers, body.delete_headers or ())
