"""What every page of the portal shares: the token, the capability that it needs, headers, and errors.

A browser that opens any address gets the same empty shell, because the token is known only to its script. The script
then asks for that address again with `Authorization: Bearer <token>`. No cookie is read, so CSRF is not possible.
"""

from collections.abc import Callable
from datetime import tzinfo
from functools import cache, wraps
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from django.conf import settings
from django.core.exceptions import ObjectDoesNotExist, PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, HttpResponseNotAllowed
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.clickjacking import xframe_options_exempt
from django.views.decorators.csrf import csrf_exempt

from relay.endpoints import contracts
from relay.endpoints.errors import Refusal
from relay.endpoints.models import Account, Endpoint, PortalAccess
from relay.endpoints.portal import access
from relay.endpoints.portal.access import Capability
from relay.endpoints.portal.rate_limit import TooManySends
from relay.endpoints.portal.views import outcomes
from relay.forms import once

READ, WRITE, READ_AND_WRITE = ("GET", "HEAD"), ("POST",), ("GET", "HEAD", "POST")

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'none'; base-uri 'none'"
)

View = Callable[..., HttpResponseBase]


class Request(HttpRequest):
    access: PortalAccess
    account: Account
    allowed: frozenset[Capability]


def page(needed: Capability = Capability.VIEW, methods: tuple[str, ...] = READ) -> Callable[[View], View]:
    """Makes a view a page of the portal, which runs only for a link that has the capability."""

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
    contract = contracts.installed().get(request.account.contract)
    return _render(
        request,
        template,
        status,
        access=request.access,
        account=request.account,
        contract=contract,
        can={capability.name: True for capability in request.allowed},
        read_only=request.allowed.isdisjoint(access.CHANGING),
        done=outcomes.message(request),
        **context,
    )


def own_endpoint(request: Request, pk: int) -> Endpoint:
    """Returns one of the account's endpoints. Every page uses it, so that another account's looks like none."""
    return request.account.endpoints.get(pk=pk)


def owner(request: Request) -> str:
    """Names this link for `once`, which keeps one owner's forms and secrets from another."""
    return f"portal {request.access.digest}"


def ended(request: HttpRequest, reason: str) -> HttpResponse:
    response = _render(request, "ended", 401, reason=reason, return_url=settings.RELAY_PORTAL_RETURN_URL)
    response["WWW-Authenticate"] = "Bearer"
    return response


def _respond(request: Request, needed: Capability, methods: tuple[str, ...], view: View) -> HttpResponseBase:
    scheme, _space, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        return _render(request, "shell") if request.method in READ else ended(request, "missing")
    if not (found := access.find(token.strip())):
        return ended(request, "missing" if token == "none" else "unknown")
    request.access, request.account, request.allowed = found, found.account, access.allowed(found)
    if not request.allowed:
        return ended(request, "ended" if found.ended_early or found.operator else "expired")
    if request.method not in methods:
        return HttpResponseNotAllowed(methods)
    try:
        if needed not in request.allowed:
            raise PermissionDenied
        return once.run(request, owner(request), view, request.path)
    except PermissionDenied:
        return _refuse(request, 403, _("Your link does not allow this"), _("Nothing was changed."))
    except (ObjectDoesNotExist, Http404):
        return _refuse(request, 404, _("Not found"), _("It may have been deleted, or the address may be wrong."))
    except Refusal as refusal:
        response = _refuse(request, refusal.status, _("Nothing was done"), refusal.sentence)
        if isinstance(refusal, TooManySends):
            response["Retry-After"] = refusal.retry_after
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
