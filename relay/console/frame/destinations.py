"""Reads the destinations that operators type, or paste from a page."""

from relay.delivery.integration.channel import channel_of, number_of
from relay.operations import parsing


def numbers_on(channel: str, text: str) -> list[int]:
    """Returns the numbers of this channel's destinations that the text names. It may name none."""
    try:
        return [number_of(name) for name in parsing.destinations(text) if channel_of(name) == channel]
    except ValueError:
        return []
