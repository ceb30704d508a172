"""Takes superseded events out of claimed deliveries, just before they are sent."""

from collections.abc import Sequence

from relay.delivery import sql
from relay.delivery.integration.channel import Channel
from relay.delivery.models import Delivery
from relay.delivery.queue import bodies, claims
from relay.delivery.queue.claims import Claim


@sql.transaction
def revise(channel: Channel, claimed: Sequence[Claim]) -> dict[int, bytes | None]:
    """Stores and returns the new body of each delivery that changes. None means that nothing is left to send."""
    deliveries = list(Delivery.objects.filter(pk__in=claims.lock_if_still_claimed(claimed)))
    changed: dict[int, bytes | None] = {}
    for delivery, revision in channel.revise(deliveries).items():
        changed[delivery] = revision.body if revision else None
        if revision:
            bodies.replace(delivery, revision.body)
            Delivery.objects.filter(pk=delivery).update(items=revision.items)
    return changed
