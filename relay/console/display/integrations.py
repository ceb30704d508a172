"""Collects what the integrations add to the console's pages."""

import logging
from collections.abc import Callable, Iterable

from django.db import DatabaseError
from django.http import HttpRequest

from relay.delivery.integration.channel import Channel, Description, channel_of
from relay.delivery.integration.page_parts import MenuEntry, Panel
from relay.delivery.integration.registry import active_channels, all_channels
from relay.delivery.models import Delivery

logger = logging.getLogger(__name__)


def menu_entries(request: HttpRequest) -> list[MenuEntry]:
    entries = [entry for channel in active_channels().values() for entry in channel.menu_entries()]
    return [entry for entry in entries if request.user.has_perm(entry.permission)]


def overview_panels(request: HttpRequest) -> list[Panel]:
    """Returns each template once, since the channels of one integration may give the same panel."""
    panels: dict[str, Panel] = {}
    for channel in active_channels().values():
        for panel in _permitted(request, channel, channel.overview_panels):
            panels.setdefault(panel.template, panel)
    return list(panels.values())


def delivery_panels(request: HttpRequest, delivery: Delivery) -> list[Panel]:
    channel = active_channels().get(channel_of(delivery.destination))
    return _permitted(request, channel, lambda: channel.delivery_panels(delivery)) if channel else []


def origin(delivery: Delivery) -> Description:
    """Names the rows or the event that a delivery carries."""
    for channel in all_channels().values():
        for source in channel.sources:
            if source.name == delivery.source:
                return source.describe(delivery)
    return Description(f"{delivery.source} {delivery.reference}")


def _permitted(request: HttpRequest, channel: Channel, find_panels: Callable[[], Iterable[Panel]]) -> list[Panel]:
    """Returns the permitted panels, or none while their database is down, so that the page still opens."""
    try:
        return [panel for panel in find_panels() if request.user.has_perm(panel.permission)]
    except DatabaseError as error:
        logger.warning("The panels of the channel %s are left out: %s", channel.name, error)
        return []
