"""Makes a POST with an `Idempotency-Key` header act once."""

from collections.abc import Callable, Mapping
from typing import Any

from django.http import HttpResponse

from relay.endpoints.api import bodies
from relay.endpoints.api.auth import Request
from relay.endpoints.formats import event_fields, exact_json
from relay.endpoints.services import replies

OPENAPI = {
    "parameters": [
        {
            "in": "header",
            "name": "Idempotency-Key",
            "description": "For 12 hours, a repeat with the same key gets the first reply and does nothing more.",
            "schema": {"type": "string", "maxLength": event_fields.MAX_KEY_LENGTH},
        }
    ]
}


def reply_once(request: Request, status: int, action: Callable[[], Mapping[str, Any]]) -> HttpResponse:
    """Runs the action and replies with its result, or repeats the reply that this key got before."""
    api_key = request.auth.key

    def run() -> replies.Reply:
        return replies.Reply(status, exact_json.dumps(action()).decode(), api_key.account_id)

    scope = f"key {api_key.pk} {request.path_info.rstrip('/')}"
    key = request.headers.get("Idempotency-Key", "")
    # A client may write the same object differently when it retries.
    content = exact_json.dumps(bodies.parse(request), sort_keys=True) if key else None
    reply = replies.run_once(scope, key, run, content)
    return HttpResponse(reply.content, status=reply.status, content_type="application/json; charset=utf-8")
