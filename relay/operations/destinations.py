"""Names destinations for people, as their channels do."""

from collections.abc import Iterable

from relay.delivery.integration.channel import Description, channel_of, destination_name, number_of
from relay.delivery.integration.registry import all_channels


def describe(destinations: Iterable[str]) -> dict[str, Description]:
    """Returns a description of each destination. One whose channel is not installed goes by its own name."""
    found = {name: Description(name) for name in destinations}
    for channel in all_channels().values():
        if numbers := [number_of(name) for name in found if channel_of(name) == channel.name]:
            for number, description in channel.describe(numbers).items():
                found[destination_name(channel.name, number)] = description
    return found
