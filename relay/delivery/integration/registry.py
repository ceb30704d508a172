"""Finds the installed integrations and their channels.

An integration is a Django app whose config extends `IntegrationConfig`. Its line in `INSTALLED_APPS` registers it.
"""

from django.apps import apps

from relay.delivery.integration.channel import Channel, Source
from relay.delivery.integration.config import IntegrationConfig


def all_integrations() -> list[IntegrationConfig]:
    return [config for config in apps.get_app_configs() if isinstance(config, IntegrationConfig)]


def active_integrations() -> list[IntegrationConfig]:
    """Returns the integrations that have a channel which this installation serves."""
    return [config for config in all_integrations() if any(channel.enabled for channel in config.channels())]


def all_channels() -> dict[str, Channel]:
    """Returns every channel by name, even one that the settings switch off: its deliveries may still be stored.

    Each call makes new objects, since a channel keeps the progress of its intake. Making them runs no query.
    """
    return {channel.name: channel for integration in all_integrations() for channel in integration.channels()}


def active_channels() -> dict[str, Channel]:
    """Returns the channels that this installation serves."""
    return {name: channel for name, channel in all_channels().items() if channel.enabled}


def active_sources() -> dict[str, Source]:
    return {source.name: source for channel in active_channels().values() for source in channel.sources}
