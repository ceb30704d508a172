"""Template filters for the portal."""

from datetime import timedelta

from django import template
from django.utils.translation import gettext, ngettext

from relay.endpoints import contracts
from relay.endpoints.formats.exact_json import indented
from relay.endpoints.models import Endpoint
from relay.endpoints.sending import advice
from relay.endpoints.services import endpoints
from relay.endpoints.services.callers import Caller
from relay.endpoints.services.log.deliveries import Entry
from relay.endpoints.services.log.statuses import Status
from relay.endpoints.subscriptions.custom_headers import MASK

register = template.Library()
register.filter("advice", advice.for_cause)
register.filter("cause_label", advice.label)

_URL_START, _URL_END = 48, 24


@register.filter
def short_url(endpoint: Endpoint) -> str:
    """Names an endpoint by its URL. If part of that is hidden or cut out, its id tells it from similar ones."""
    url = endpoint.url
    if len(url) > _URL_START + _URL_END:
        url = f"{url[:_URL_START]}…{url[-_URL_END:]}"
    return url if url == endpoint.url and MASK not in url else f"{url} (ep_{endpoint.pk})"


@register.filter
def seen_by(endpoint: Endpoint, caller: Caller) -> Endpoint:
    return endpoints.shown(caller, endpoint)


@register.filter
def failure(row: Entry) -> object:
    """Returns the attempt, or else the delivery, whose cause says what went wrong last. None if nothing did."""
    attempt = row.last_attempt
    if row.status in (Status.WAITING, Status.SENDING):
        return None
    if attempt and attempt.cause and (attempt.manual or row.status == Status.RETRYING):
        return attempt
    return row.delivery if row.delivery.cause and row.status != Status.SUCCEEDED else None


@register.filter
def count_succeeded(statuses: list[Status]) -> int:
    return statuses.count(Status.SUCCEEDED)


@register.filter
def as_text(stored: bytes) -> str:
    return bytes(stored).decode(errors="replace")


@register.filter
def described(description: str) -> str:
    """Translates the description of an event type that comes with a contract. The app's own stay as they are."""
    built_in = (text for contract in contracts.installed().values() for text in contract.catalogue.values())
    return gettext(description) if description and description in built_in else description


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


register.filter("indented", indented)
