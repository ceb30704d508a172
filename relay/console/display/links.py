"""Addresses of admin pages, and links to them."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext as _

from relay.delivery.integration.channel import Description
from relay.delivery.models import Pause
from relay.operations.destinations import describe
from relay.operations.formatting import wall_time


class Link(NamedTuple):
    label: str
    url: str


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


def places(destinations: Iterable[str]) -> dict[str, Description]:
    """Returns the label and the page of each destination, as its channel gives them."""
    return describe(destinations) | {Pause.EVERYTHING: Description(_("Everything"))}


def with_places(rows: Iterable[Any]) -> list[tuple[Any, Description]]:
    """Pairs each row with the label and the page of its destination."""
    rows = list(rows)
    found = places(row.destination for row in rows)
    return [(row, found[row.destination]) for row in rows]
