"""The page for a login that django-axes has refused after too many failures."""

import math
from typing import Any

from axes.helpers import get_client_ip_address
from axes.models import AccessAttempt
from django.conf import settings
from django.db.models import Max
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _

from relay.console.frame.responses import show


def locked_out(request: HttpRequest, *args: Any) -> HttpResponse:
    """Says how long the lock lasts, and how to lift it. `AXES_LOCKOUT_CALLABLE` names it."""
    address, now = get_client_ip_address(request), timezone.now()
    last_failure = AccessAttempt.objects.filter(ip_address=address).aggregate(at=Max("attempt_time"))["at"] or now
    seconds = max(math.ceil((last_failure + settings.AXES_COOLOFF_TIME - now).total_seconds()), 1)
    minutes = math.ceil(seconds / 60)
    response = show(request, "console/locked_out.html", _("Login is locked"), minutes=minutes, address=address)
    response.status_code = 429
    response["Retry-After"] = str(seconds)
    return response
