"""Serves `/healthz`, `/readyz` and `/metrics`, and answers for any page that the relay's database fails.

This is the first middleware rather than views, because load balancers and Prometheus call by address and over
plain HTTP: `ALLOWED_HOSTS` would refuse them, and the redirect to HTTPS would turn them away.
"""

import hmac
import logging
from collections.abc import Callable

from django.conf import settings
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from prometheus_client import CONTENT_TYPE_LATEST

from relay import languages
from relay.delivery.health.database_faults import DatabaseFault, sentence
from relay.delivery.health.stalls import Stall
from relay.delivery.models import Worker
from relay.operations.monitoring import health
from relay.operations.monitoring.metrics import exposition

logger = logging.getLogger(__name__)


class Middleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        probe = {"/healthz": _health, "/readyz": _ready, "/metrics": _metrics}.get(request.path_info.rstrip("/"))
        if probe is None:
            return self._get_response(request)
        with languages.use("en"):
            return probe(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, DatabaseFault):
            return None
        logger.error("A page cannot use its database: %s", error)
        response = _text(languages.translate_reason(sentence(error.cause, error.setting)), 503)
        response["Retry-After"] = "5"
        return response


def _health(request: HttpRequest) -> HttpResponse:
    """For monitoring: whether the work of the whole installation moves."""
    return _verdict(health.read())


def _ready(request: HttpRequest) -> HttpResponse:
    """For a load balancer: whether this process has its database. Operators need it most when all else has stopped."""
    try:
        Worker.objects.exists()
    except DatabaseError as error:
        return _verdict([Stall.from_error(health.WEB_JOB, error)])
    return _verdict([])


def _verdict(stalls: list[Stall]) -> HttpResponse:
    return _text("\n".join(health.describe(stalls)), 503) if stalls else _text("ok", 200)


def _metrics(request: HttpRequest) -> HttpResponse:
    if not settings.RELAY_METRICS_TOKEN:
        return _text("Metrics are off until RELAY_METRICS_TOKEN is set.", 404)
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer" and hmac.compare_digest(
        token.strip().encode(), settings.RELAY_METRICS_TOKEN.encode()
    ):
        return HttpResponse(exposition(), content_type=CONTENT_TYPE_LATEST, headers={"Cache-Control": "no-store"})
    response = _text("Send RELAY_METRICS_TOKEN as a bearer token.", 401)
    response["WWW-Authenticate"] = "Bearer"
    return response


def _text(line: str, status: int) -> HttpResponse:
    return HttpResponse(f"{line}\n", "text/plain; charset=utf-8", status, headers={"Cache-Control": "no-store"})
