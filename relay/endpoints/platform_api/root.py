"""The platform API as a whole, and its OpenAPI page."""

from django.db import connection
from django.http import HttpRequest, HttpResponse

from relay.endpoints.platform_api import (
    api_keys,
    applications,
    attempts,
    deliveries,
    endpoint_health,
    endpoints,
    event_types,
    failures,
    messages,
    portal_access,
    usage,
)
from relay.endpoints.rest.root import Api

PREFIX = "/api/v1"

api = Api(
    PREFIX,
    failures.write_error,
    is_svix=True,
    title="Platform API",
    description=(
        "An app manages its customers' endpoints and sends them messages. This is the REST protocol of Svix, so the "
        "`svix` packages work with it. Send the key from `manage.py relay_platform_key --manage` as "
        "`Authorization: Bearer <key>`. An account's key or a portal token reaches only its own application.\n\n"
        "In a path, `app` and `endpoint` take an id or a `uid`, and `msg` takes an id or an `eventId`. "
        "A request can have 1 MiB, and its payload 64 levels of nesting."
    ),
    urls_namespace="platform_api",
)
for module in (
    applications,
    event_types,
    endpoints,
    endpoint_health,
    messages,
    deliveries,
    attempts,
    api_keys,
    portal_access,
    usage,
):
    api.add_router(PREFIX, module.router)
api.add_router(PREFIX, endpoints.operational_router)


@api.api_operation(["HEAD"], f"{PREFIX}/health", include_in_schema=False)
@api.get(f"{PREFIX}/health", response={204: None}, tags=["Health"], summary="Check health")
def health(request: HttpRequest) -> HttpResponse:
    """Answers 204, or 503 while the database cannot be reached. It needs no key."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")
    return HttpResponse(status=204)
