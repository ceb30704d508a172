"""What every page of the portal shares: the token, the operation that it needs, headers, and errors.

A browser that opens any address gets the same empty shell, because the token is known only to its script. The script
then asks for that address again with `Authorization: Bearer <token>`. No cookie is read, so CSRF is not possible.
"""

from collections.abc import Callable
from datetime import tzinfo
from functools import cache, wraps
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from django.conf import settings
from django.core.exceptions import ObjectDoesNotExist
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, HttpResponseNotAllowed
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.clickjacking import xframe_options_exempt
from django.views.decorators.csrf import csrf_exempt

from relay.endpoints import contracts
from relay.endpoints.errors import Forbidden, Refusal
from relay.endpoints.models import Account
from relay.endpoints.portal.views import outcomes
from relay.endpoints.services import limits, links, reading_turns
from relay.endpoints.services.callers import Caller
from relay.endpoints.services.permissions import Operation
from relay.forms import once

READ, WRITE, READ_AND_WRITE = ("GET", "HEAD"), ("POST",), ("GET", "HEAD", "POST")

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'none'; base-uri 'none'"
)
_CHANGING = (Operation.CHANGE_ENDPOINT, Operation.ROLL_SECRET, Operation.RESEND, Operation.CHANGE_KEY)

View = Callable[..., HttpResponseBase]


class Request(HttpRequest):
    caller: Caller
    account: Account


def page(needed: Operation = Operation.READ_ENDPOINTS, methods: tuple[str, ...] = READ) -> Callable[[View], View]:
    """Makes a view a page of the portal, which runs only for a link that allows the operation."""

    def decorate(view: View) -> View:
        @csrf_exempt
        @xframe_options_exempt  # frame-ancestors replaces that header
        @wraps(view)
        def respond(request: Request, **path: Any) -> HttpResponseBase:
            with timezone.override(_browser_time_zone(request)):
                response = _respond(request, needed, methods, lambda: view(request, **path))
            ancestors = " ".join(settings.RELAY_PORTAL_FRAME_ORIGINS) or "'none'"
            response["Content-Security-Policy"] = f"{_POLICY}; frame-ancestors {ancestors}"
            response["Referrer-Policy"] = "no-referrer"
            response["Cache-Control"] = "no-store"
            response["X-Robots-Tag"] = "noindex"
            return response

        return respond

    return decorate


def show(request: Request, template: str, status: int = 200, **context: Any) -> HttpResponse:
    return _render(
        request,
        template,
        status,
        caller=request.caller,
        account=request.account,
        contract=contracts.installed().get(request.account.contract),
        can={operation.name: request.caller.may(operation) for operation in Operation},
        read_only=not any(map(request.caller.may, _CHANGING)),
        done=outcomes.message(request),
        **context,
    )


def ended(request: HttpRequest, reason: str) -> HttpResponse:
    response = _render(request, "ended", 401, reason=reason, return_url=settings.RELAY_PORTAL_RETURN_URL)
    response["WWW-Authenticate"] = "Bearer"
    return response


def _respond(request: Request, needed: Operation, methods: tuple[str, ...], view: View) -> HttpResponseBase:
    scheme, _space, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        return _render(request, "shell") if request.method in READ else ended(request, "missing")
    if not (link := links.find(token.strip())):
        return ended(request, "missing" if token == "none" else "unknown")
    if not (caller := Caller.of_link(link)):
        return ended(request, "ended" if link.ended_early or link.operator else "expired")
    request.caller, request.account = caller, link.account
    if request.method not in methods:
        return HttpResponseNotAllowed(methods)
    try:
        limits.count_call(caller)
        with reading_turns.take(caller, request.method):
            return once.run(request, caller.authorize(needed).identity, view, request.path)
    except (ObjectDoesNotExist, Http404):
        return _refuse(request, 404, _("Not found"), _("It may have been deleted, or the address may be wrong."))
    except Refusal as refusal:
        title = _("Your link does not allow this") if isinstance(refusal, Forbidden) else _("Nothing was done")
        response = _refuse(request, refusal.status, title, refusal.sentence)
        for name, value in refusal.headers.items():
            response[name] = value
        return response


def _refuse(request: Request, status: int, title: str, text: str) -> HttpResponse:
    return show(request, "refused", status, title=title, text=text)


def _render(request: HttpRequest, template: str, status: int = 200, **context: Any) -> HttpResponse:
    brand = {"name": settings.RELAY_PORTAL_NAME, "has_logo": bool(settings.RELAY_PORTAL_LOGO)}
    return render(request, f"endpoints/portal/{template}.html", {"brand": brand, **context}, status=status)


def _browser_time_zone(request: HttpRequest) -> tzinfo:
    name = request.headers.get("X-Time-Zone", "")
    return ZoneInfo(name) if name in _time_zone_names() else timezone.get_default_timezone()


@cache
def _time_zone_names() -> set[str]:
    return available_timezones()
