"""Removes finished deliveries once they are old."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime

from django.db import DatabaseError

from relay.delivery import sql
from relay.delivery.history import erasure
from relay.delivery.integration.channel import Channel, channel_of
from relay.delivery.models import Delivery, State
from relay.delivery.replays.replay import finished_after, replayable

logger = logging.getLogger(__name__)

_BATCH = 200


def remove_finished(before: datetime, channels: Mapping[str, Channel]) -> Iterator[int]:
    """Removes one small batch at each step and yields its size. Deliveries of other channels are kept."""
    usable = dict(channels)
    for state in State.values:
        if state == State.PENDING:
            continue
        old = Delivery.objects.filter(state=state, finished_at__lt=before).order_by("finished_at", "pk")
        rest = old
        while page := list(rest.values_list("pk", "destination", "finished_at")[:_BATCH]):
            by_channel = defaultdict(set)
            for pk, destination, _ in page:
                by_channel[channel_of(destination)].add(pk)
            removed = 0
            for name in by_channel.keys() & usable.keys():
                try:
                    needed = usable[name].still_needed(by_channel[name])
                except DatabaseError as error:  # it asks a database of the channel's, which may be down
                    logger.warning("Retention leaves the deliveries of %s for later. %s", name, error)
                    del usable[name]
                else:
                    removed += _remove(usable[name], by_channel[name] - set(needed), before)
            yield removed
            last_id, _, last_time = page[-1]
            assert last_time  # the filter on it leaves out NULL
            rest = finished_after(old, last_time, last_id)


@sql.transaction
def _remove(channel: Channel, candidates: Collection[int], before: datetime) -> int:
    chosen = Delivery.objects.filter(pk__in=candidates)
    list(chosen.select_for_update().values_list("pk"))
    ids = list(replayable(chosen).filter(finished_at__lt=before).values_list("pk", flat=True))
    if ids:
        channel.forget(ids)
        erasure.remove(ids)
    return len(ids)
