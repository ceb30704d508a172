"""Declares operations. Each one gets the protocol's errors, and each POST honours `Idempotency-Key`."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

from django.http import HttpResponse
from ninja import Router

from relay.endpoints.api import idempotency
from relay.endpoints.formats import exact_json
from relay.endpoints.models import Account
from relay.endpoints.platform_api.auth import Bearer, Request
from relay.endpoints.platform_api.schemas import Error, FieldErrors, Out
from relay.endpoints.services import replies

View = Callable[..., Any]

_ERRORS = {**dict.fromkeys((401, 403, 404, 409, 413), Error), 422: FieldErrors}


class Result(NamedTuple):
    """What a view returns when its body alone does not say enough."""

    body: Out | None
    account: Account | None = None
    """Deleting this account erases the stored reply. By default it is the application in the path."""
    status: int | None = None
    """By default, the first status that the operation declares."""


class Routes(Router):
    def operation(
        self, method: str, path: str, auth: Bearer, responses: dict[int, Any], *, stores_reply: bool = True
    ) -> Callable[[View], View]:
        """Registers a view that returns an `Out`, a `Result` or None.

        A POST runs in a transaction. With `stores_reply=False`, the view handles repeats itself.
        """

        def register(view: View) -> View:
            @wraps(view)
            def run(request: Request, **arguments: Any) -> HttpResponse:
                def act() -> replies.Reply:
                    returned = view(request, **arguments)
                    return _reply(returned, next(iter(responses)), request.auth.application)

                return _response(run_once(request, act) if method == "POST" and stores_reply else act())

            self.add_api_operation(
                path,
                [method],
                run,
                auth=auth,
                response=responses | _ERRORS,
                by_alias=True,
                operation_id=view.__name__,
                summary=view.__name__.replace("_", " ").capitalize(),
                openapi_extra=idempotency.OPENAPI if method == "POST" else None,
            )
            return view

        return register


def run_once(request: Request, action: Callable[[], replies.Reply]) -> replies.Reply:
    """Runs the action in a transaction, unless this caller has used the request's key on this path before."""
    return replies.run_once(_scope(request), request.headers.get("Idempotency-Key", ""), action)


def key_digest(request: Request) -> str | None:
    """Identifies the request's `Idempotency-Key` together with its caller and path. Returns None if it has none."""
    return replies.scoped_digest(_scope(request), request.headers.get("Idempotency-Key", ""))


def _scope(request: Request) -> str:
    return f"{request.auth.identity} {request.path_info.rstrip('/')}"


def _reply(returned: Result | Out | None, default_status: int, reached: Account | None) -> replies.Reply:
    result = returned if isinstance(returned, Result) else Result(returned)
    content = "" if result.body is None else exact_json.dumps(result.body.model_dump(by_alias=True)).decode()
    account = result.account or reached
    return replies.Reply(result.status or default_status, content, account.pk if account else None)


def _response(reply: replies.Reply) -> HttpResponse:
    response = HttpResponse(reply.content, status=reply.status, content_type="application/json")
    if not reply.content:
        del response["Content-Type"]
    return response
