"""Takes superseded events out of claimed deliveries, just before they are sent."""

from collections.abc import Sequence

from relay.delivery import sql
from relay.delivery.catch_up import ledger
from relay.delivery.integration.channel import Channel
from relay.delivery.models import Delivery, Lane
from relay.delivery.queue import claims, ordering
from relay.delivery.queue.claims import Claim
from relay.delivery.records import bodies


@sql.transaction
def revise(channel: Channel, claimed: Sequence[Claim]) -> dict[int, bytes | None]:
    """Stores and returns the new body of each delivery that changes. None means that nothing is left to send."""
    still_claimed = claims.lock_if_still_claimed(claimed)
    # Catching up also leaves out what a later event of its key has overtaken. Nobody has asked for that one.
    caught_up = [claim.delivery for claim in claimed if claim.ordering_key and claim.lane == Lane.BACKGROUND]
    overtaken = list(ordering.overtaken(Delivery.objects.filter(pk__in=still_claimed.intersection(caught_up))))
    ledger.count_left_out(dict.fromkeys(overtaken, 1))
    changed: dict[int, bytes | None] = dict.fromkeys(overtaken)
    deliveries = list(Delivery.objects.filter(pk__in=still_claimed))
    for delivery, revision in channel.revise(deliveries).items():
        changed[delivery] = revision.body if revision else None
        if revision:
            bodies.replace(delivery, revision.body)
            Delivery.objects.filter(pk=delivery).update(items=revision.items)
    return changed
