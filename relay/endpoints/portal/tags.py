"""Template filters for the portal."""

import re
from datetime import timedelta

from django import template
from django.utils.translation import gettext, ngettext

from relay.delivery.causes import Cause
from relay.endpoints import contracts
from relay.endpoints.models import Endpoint
from relay.endpoints.sending import advice
from relay.transport import mask

register = template.Library()
register.filter("advice", advice.for_cause)

_URL_START, _URL_END = 48, 24
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\{\}|\[\]|[{}\[\],:]|[^\s"{}\[\],:]+')


@register.filter
def shown_url(url: str, can: dict[str, bool]) -> str:
    return url if can.get("VIEW_URLS") else mask(url)


@register.filter
def short_url(endpoint: Endpoint, can: dict[str, bool]) -> str:
    """Names an endpoint by its URL. If part of that is hidden or cut out, its id tells it from similar ones."""
    url = shown_url(endpoint.url, can)
    if len(url) > _URL_START + _URL_END:
        url = f"{url[:_URL_START]}…{url[-_URL_END:]}"
    return url if url == endpoint.url else f"{url} (ep_{endpoint.pk})"


@register.filter
def as_text(stored: bytes) -> str:
    return bytes(stored).decode(errors="replace")


@register.filter
def described(description: str) -> str:
    """Translates the description of an event type that comes with a contract. The app's own stay as they are."""
    built_in = (text for contract in contracts.installed().values() for text in contract.catalogue.values())
    return gettext(description) if description and description in built_in else description


@register.filter
def cause_label(value: str) -> str:
    if value == Cause.REJECTED:  # the admin's "Other status" makes sense only in a list of causes
        return gettext("Refused by your server")
    return str(Cause(value).label) if value in Cause.values else value


@register.filter
def duration(length: timedelta) -> str:
    """Writes a length of time in the largest unit that gives a whole number, but one day as 24 hours."""
    seconds = round(length.total_seconds())
    if seconds > 86_400 and seconds % 86_400 == 0:
        return ngettext("%(count)d day", "%(count)d days", seconds // 86_400) % {"count": seconds // 86_400}
    if seconds and seconds % 3600 == 0:
        return ngettext("%(count)d hour", "%(count)d hours", seconds // 3600) % {"count": seconds // 3600}
    if seconds and seconds % 60 == 0:
        return ngettext("%(count)d minute", "%(count)d minutes", seconds // 60) % {"count": seconds // 60}
    return ngettext("%(count)d second", "%(count)d seconds", seconds) % {"count": seconds}


@register.filter
def indented(json_text: str) -> str:
    """Indents JSON without parsing it, so that every number and escape stays as it was sent."""
    pieces, depth = [], 0
    for token in _JSON_TOKEN.findall(json_text):
        if token in ("}", "]"):
            depth -= 1
            pieces.append("\n" + "  " * depth)
        pieces.append(": " if token == ":" else token)
        if token in ("{", "["):
            depth += 1
        if token in ("{", "[", ","):
            pieces.append("\n" + "  " * depth)
    return "".join(pieces)
