"""Sums up for a customer how an endpoint is doing."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from relay.delivery import clock
from relay.delivery.history.index_hints import using_index
from relay.delivery.models import Attempt, Delivery, Pause, Queued, State, Throttle
from relay.endpoints.models import Endpoint
from relay.endpoints.portal import delivery_log
from relay.endpoints.subscriptions import switches

_RECENT_DELIVERIES = 20


@dataclass
class Health:
    endpoint: Endpoint

    @cached_property
    def state(self) -> str:
        """`off`, `paused`, `failing`, `working`, or `new` until a delivery has succeeded or failed."""
        if not self.endpoint.enabled:
            return "off"
        if is_paused(self.endpoint):
            return "paused"
        if self.endpoint.failure_count:
            return "failing"
        delivered = Delivery.objects.filter(destination=self.endpoint.destination, state=State.DELIVERED)
        return "working" if delivered.exists() else "new"

    @cached_property
    def recent(self) -> list[Delivery]:
        """The latest deliveries, oldest first."""
        newest_first = delivery_log.of_destination(self.endpoint.destination).order_by("-pk")
        return list(newest_first.only("state", "cause")[:_RECENT_DELIVERIES])[::-1]

    @property
    def recently_delivered(self) -> int:
        return sum(delivery.state == State.DELIVERED for delivery in self.recent)

    @cached_property
    def last_failure(self) -> Attempt | None:
        if not self.endpoint.failure_count:
            return None
        attempts = using_index(Attempt, "attempt_log").filter(destination=self.endpoint.destination)
        latest = attempts.order_by("-started_at")[:_RECENT_DELIVERIES]
        return next((attempt for attempt in latest if attempt.cause), None)

    @cached_property
    def held_until(self) -> datetime | None:
        """The end of a pause that the receiver has asked for with Retry-After."""
        held = Throttle.objects.filter(destination=self.endpoint.destination, held_until__gt=clock.now())
        return held.values_list("held_until", flat=True).first()

    @property
    def off_reason(self) -> str:
        return switches.translated_reason(self.endpoint)


def is_paused(endpoint: Endpoint) -> bool:
    return Pause.objects.filter(destination__in=(endpoint.destination, Pause.EVERYTHING)).exists()


def waiting_count(endpoint: Endpoint) -> int:
    return Queued.objects.filter(destination=endpoint.destination).count()
