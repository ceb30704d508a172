"""The channels that this installation serves."""

from relay.delivery.channel import Channel, Source
from relay.endpoints.channel import EndpointChannel
from relay.lme import channels as lme


def active_channels() -> dict[str, Channel]:
    """New ones at each call, since a channel keeps its intake's progress. Making them queries nothing."""
    return {channel.name: channel for channel in (*lme.enabled(), EndpointChannel())}


def active_sources() -> dict[str, Source]:
    return {source.name: source for channel in active_channels().values() for source in channel.sources}
