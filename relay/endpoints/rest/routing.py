"""Declares an API's operations. Each admits only those whom the table allows, and each POST acts once."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from typing import Any, NamedTuple, TypeVar

from django.http import HttpRequest, HttpResponse
from ninja import Router
from ninja.security import HttpBearer
from pydantic import BaseModel

from relay.endpoints.errors import Forbidden
from relay.endpoints.formats import event_fields, exact_json
from relay.endpoints.rest import bodies, shortcut
from relay.endpoints.services import accounts, limits, links, reading_turns, replies
from relay.endpoints.services.callers import Caller
from relay.endpoints.services.permissions import Operation

View = TypeVar("View", bound=Callable[..., Any])

_KEY_HEADER = {
    "in": "header",
    "name": "Idempotency-Key",
    "description": "A repeat with the same key gets the first reply, and does nothing more.",
    "schema": {"type": "string", "maxLength": event_fields.MAX_KEY_LENGTH},
}


class Request(HttpRequest):
    caller: Caller
    """It is confined to the application in the path, if there is one."""


class Result(NamedTuple):
    """What a view returns when its status is not the first that its operation declares."""

    body: Any
    status: int


class Bearer(HttpBearer):
    """Admits a caller who may do the operation, and only then reads the request's body."""

    def __init__(self, operation: Operation | None, *, for_accounts: bool, finds_app: bool, max_bytes: int) -> None:
        super().__init__()
        self.operation, self._for_accounts, self._finds_app = operation, for_accounts, finds_app
        self._max_bytes = max_bytes

    def authenticate(self, request: Any, token: str) -> Caller | None:
        caller = links.find_caller(token.strip())
        if not caller or (caller.link and self._for_accounts):
            return None
        limits.count_call(caller)
        app = shortcut.with_slashes(request.resolver_match.kwargs.get("app"))
        if app and caller.is_customer:  # another application is 404, whatever the customer may do with its own
            accounts.enter(caller, app)
        if self.operation:
            caller.authorize(self.operation)
        if self._for_accounts and self.operation != Operation.PUBLISH and not caller.account:
            raise Forbidden("This needs an account's key, not a platform key")
        if self.operation == Operation.MANAGE_OPERATIONAL:
            caller = caller.within_operational()
        request.caller = accounts.enter(caller, app) if app and self._finds_app else caller
        # After this step django-ninja would read the body with no limit.
        bodies.read(request, self._max_bytes)
        return caller


class Routes(Router):
    """A group of operations. Each API has a subclass."""

    errors: dict[int, Any]
    for_accounts: bool
    """Whether it takes only an account's key, except to publish. Otherwise the path names the account."""
    compares_repeats: bool
    """Whether a repeat with another body is refused, or gets the first reply."""
    camel_case: bool

    def operation(
        self,
        method: str,
        path: str,
        needs: Operation | None,
        responses: dict[int, Any],
        *,
        stores_reply: bool = True,
        finds_app: bool = True,
        max_bytes: int = bodies.MIB,
        id_prefix: str = "",
        openapi: dict[str, Any] | None = None,
    ) -> Callable[[View], View]:
        """Registers a view that returns its reply's body, a `Result` or None. With `needs` None, any key will do.

        A POST runs in a transaction. With `stores_reply=False` the view handles repeats itself, and with
        `finds_app=False` it is given the path's `app`, which it may have to create.
        """

        def register(view: View) -> View:
            @wraps(view)
            def run(request: Request, **arguments: Any) -> HttpResponse:
                if finds_app:
                    arguments.pop("app", None)

                def act() -> replies.Reply:
                    returned = view(request, **arguments)
                    return _reply(request, returned, next(iter(responses)), self.camel_case)

                with reading_turns.take(request.caller, method):
                    reply = self.run_once(request, act) if method == "POST" and stores_reply else act()
                response = HttpResponse(reply.content, status=reply.status, content_type="application/json")
                if not reply.content:
                    del response["Content-Type"]
                return response

            if finds_app and "{app}" in path:
                _declare_app(run)
            self.add_api_operation(
                path,
                [method],
                run,
                auth=Bearer(needs, for_accounts=self.for_accounts, finds_app=finds_app, max_bytes=max_bytes),
                response=responses | self.errors,
                by_alias=self.camel_case,
                operation_id=id_prefix + view.__name__,
                summary=view.__name__.replace("_", " ").capitalize(),
                openapi_extra=({"parameters": [_KEY_HEADER]} if method == "POST" else {}) | (openapi or {}),
            )
            return view

        return register

    def run_once(self, request: Request, action: Callable[[], replies.Reply]) -> replies.Reply:
        """Runs the action in a transaction, unless this caller has used the request's key on this path before."""
        key = idempotency_key(request)
        # A client may write the same object differently when it retries.
        content = exact_json.dumps(bodies.parse(request), sort_keys=True) if key and self.compares_repeats else None
        return replies.run_once(key_scope(request), key, action, content)


def idempotency_key(request: HttpRequest) -> str:
    # WSGI hands over a header's bytes as Latin-1.
    header: str = request.META.get("HTTP_IDEMPOTENCY_KEY", "")
    return header.encode("latin-1", "backslashreplace").decode(errors="backslashreplace")


def key_scope(request: Request) -> str:
    """Names the caller and the path, within which an `Idempotency-Key` counts."""
    return f"{request.caller.identity} {request.path_info.rstrip('/')}"


def _declare_app(view: Any) -> None:
    """Adds `app` to a view's arguments, from which django-ninja describes the path."""
    own = signature(view)
    app = Parameter("app", Parameter.KEYWORD_ONLY, annotation=str)
    view.__signature__ = own.replace(parameters=[*own.parameters.values(), app])


def _reply(request: Request, returned: Any, default_status: int, camel_case: bool) -> replies.Reply:
    body, status = returned if isinstance(returned, Result) else (returned, default_status)
    body = body.model_dump(by_alias=camel_case) if isinstance(body, BaseModel) else body
    account = request.caller.account
    return replies.Reply(
        status, "" if body is None else exact_json.dumps(body).decode(), account.pk if account else None
    )
