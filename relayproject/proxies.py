"""Who is asking, when reverse proxies stand in between."""

from ipaddress import ip_address

from django.conf import settings
from django.http import HttpRequest


def client_address(request: HttpRequest) -> str | None:
    """Each proxy appends the address that it saw. Whatever is further left, the client may have written itself."""
    hops = [*request.headers.get("X-Forwarded-For", "").split(","), request.META.get("REMOTE_ADDR", "")]
    for hop in hops[-1 - settings.RELAY_PROXY_COUNT :]:
        try:
            return str(ip_address(hop.strip()))
        except ValueError:
            continue
    return None
