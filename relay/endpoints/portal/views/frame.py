"""The parts around the pages: the brand, signing out, and the check that access still lasts."""

from django.conf import settings
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from relay.endpoints.portal import brand
from relay.endpoints.portal.views.base import READ_AND_WRITE, WRITE, Request, ended, page
from relay.endpoints.services import links


@require_safe
@cache_control(max_age=300)
def brand_colors(request: HttpRequest) -> HttpResponse:
    return HttpResponse(brand.stylesheet(settings.RELAY_PORTAL_COLOR), content_type="text/css")


@require_safe
@cache_control(max_age=300)
def logo(request: HttpRequest) -> FileResponse:
    if not settings.RELAY_PORTAL_LOGO:
        raise Http404
    # An SVG file can hold scripts, which would run if it were opened by itself.
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"
    return FileResponse(settings.RELAY_PORTAL_LOGO.open("rb"), headers={"Content-Security-Policy": policy})


@page()
def heartbeat(request: Request) -> HttpResponse:
    """Answers an open page's regular check, so that the page is cleared soon after its link has ended."""
    return HttpResponse(status=204)


@page(methods=WRITE)
def sign_out(request: Request) -> HttpResponse:
    links.end_own(request.caller)
    return ended(request, "signed_out")


@page(methods=READ_AND_WRITE)
def no_such_page(request: Request) -> HttpResponse:
    raise Http404
