"""The APIs' middleware. It keeps a name's encoded slashes, and gives the routes that publish one event a shortcut.

They skip the middleware that only pages need, such as sessions, which would take about a fifth of the request's time.
"""

import re
import threading
from collections.abc import Callable
from functools import lru_cache
from time import monotonic
from typing import Any
from urllib.parse import unquote

from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.urls import resolve

_HEALTH_CHECK_SECONDS = 0.25
_last_health_check = threading.local()
_PATHS = re.compile(r"/v1/events/?|/api/v1/app/[^/]+/msg/?")
# Stands for %2F while a path is matched. No path that was decoded can hold half of a surrogate pair.
_SLASH = "\ud800"

View = Callable[[HttpRequest], HttpResponse]


def middleware(get_response: View) -> View:
    resolve_once = lru_cache(maxsize=1024)(resolve)

    def respond(request: HttpRequest) -> HttpResponse:
        _keep_encoded_slashes(request)
        if not _PATHS.fullmatch(request.path_info):
            return get_response(request)
        # `CommonMiddleware` is skipped too. It would check `ALLOWED_HOSTS` and set the length.
        request.get_host()
        _skip_repeated_health_check()
        request.resolver_match = match = resolve_once(request.path_info)
        response: HttpResponse = match.func(request, **match.kwargs)
        response["Content-Length"] = len(response.content)
        return response

    return respond


def with_slashes(argument: Any) -> Any:
    """Returns a part of a matched path as the client meant it."""
    return argument.replace(_SLASH, "/") if isinstance(argument, str) else argument


def _keep_encoded_slashes(request: HttpRequest) -> None:
    """WSGI decodes a path, so an `eventId` that ends in `/content` would be another route. gunicorn has it as sent."""
    sent = request.META.get("RAW_URI", "").partition("?")[0].partition("/api/v1/")[2]
    if "%2F" in sent.upper() and request.path_info.startswith("/api/v1/"):
        request.path_info = "/api/v1/" + unquote(re.sub("%2[Ff]", _SLASH, sent))


def _skip_repeated_health_check() -> None:
    """Lets a busy thread check its connection only now and then. Doing so each time is a tenth of the work.

    These routes write, so a server that has just turned read-only refuses them, and no stale answer can come of it.
    """
    if monotonic() - getattr(_last_health_check, "at", 0) < _HEALTH_CHECK_SECONDS:
        connection.health_check_done = True  # type: ignore[attr-defined]
    else:
        _last_health_check.at = monotonic()
