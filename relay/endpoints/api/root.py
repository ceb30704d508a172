"""The API as a whole."""

from typing import Any

from django.http import HttpRequest

from relay.endpoints.api import deliveries, events, messages, usage, webhooks
from relay.endpoints.errors import Refusal
from relay.endpoints.rest.failures import Malformed
from relay.endpoints.rest.root import Api

_CODES = {"url": "invalid_url", "events": "invalid_events"}


def _write_error(request: HttpRequest, refusal: Refusal) -> tuple[int, Any]:
    code = _CODES.get(refusal.field, refusal.code) if isinstance(refusal, Malformed) else refusal.code
    return refusal.status, {"error": {"code": code, "message": str(refusal)}}


api = Api(
    "/v1",
    _write_error,
    title="Webhooks API",
    description=(
        "Apps publish events with a platform key. Their customers manage endpoints with an account's key: "
        "reading needs the scope `webhooks:read`, and changing `webhooks:write`. Send the key as "
        '`Authorization: Bearer <key>`.\n\nLists come as `{"data":[…]}` and errors as `{"error":{"code","message"}}`. '
        "A request can have 1 MiB, and its data 64 levels of nesting."
    ),
    urls_namespace="api",
)
for module in (events, webhooks, deliveries, messages, usage):
    api.add_router("", module.router)
