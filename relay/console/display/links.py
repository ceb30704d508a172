"""Addresses of admin pages, and links to them."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple
from urllib.parse import urlencode

from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext as _

from relay.delivery.models import Pause
from relay.operations.destinations import describe
from relay.operations.formatting import wall_time


class Link(NamedTuple):
    label: str
    url: str


class Place(NamedTuple):
    destination: str
    label: str
    url: str
    """Empty if it has no page."""


def to(page: str, *args: object, **query: object) -> str:
    """Returns the address of a page, given its URL name without `admin:`. Empty values are left out of the query."""
    return with_query(reverse(f"admin:{page}", args=args), **query)


def with_query(path: str, **query: object) -> str:
    values = {name: wall_time(it) if isinstance(it, datetime) else it for name, it in query.items() if it}
    return f"{path}?{urlencode(values)}" if values else path


def anchor(text: object, url: str) -> str:
    return format_html('<a href="{}">{}</a>', url, text)


def deliveries(**query: object) -> str:
    return to("delivery_delivery_changelist", **query)


def places(destinations: Iterable[str]) -> dict[str, Place]:
    """Returns the label and the page of each destination, as its channel gives them."""
    found = {name: Place(name, it.label, it.url) for name, it in describe(destinations).items()}
    found[Pause.EVERYTHING] = Place(Pause.EVERYTHING, _("Everything"), "")
    return found
