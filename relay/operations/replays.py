"""What the console and `relay_replay` tell an operator before a replay."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from django.db import DatabaseError
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy

from relay.delivery.integration.channel import channel_of, destination_name, number_of
from relay.delivery.integration.registry import active_channels
from relay.delivery.integration.routes import Drop
from relay.delivery.models import Delivery

SAME_ID_NOTE = gettext_lazy("Each keeps its delivery id, and goes to the current URL with the current secret.")
ORDER_WARNING = gettext_lazy(
    "Old events may arrive after newer ones, and a receiver may get one that it has seen before."
)


def drop_reasons(destinations: Collection[str]) -> dict[str, str]:
    """Returns why a replay would send nothing to some of these, as far as the databases can say now."""
    found = {}
    for name, channel in active_channels().items():
        if numbers := sorted(number_of(each) for each in destinations if channel_of(each) == name):
            with suppress(DatabaseError):
                for number, verdict in channel.resolve(numbers).items():
                    if isinstance(verdict, Drop):
                        found[destination_name(name, number)] = verdict.detail
    return found


def count_superseded(deliveries: QuerySet[Delivery]) -> int:
    """Returns how many events a replay of these deliveries would leave out, if it skipped superseded ones now."""
    by_channel = defaultdict(list)
    for pk, destination in deliveries.values_list("pk", "destination"):
        by_channel[channel_of(destination)].append(pk)
    # A channel gets all of its deliveries at once, since one of them may supersede another.
    return sum(channel.count_superseded(by_channel[name]) for name, channel in active_channels().items())
