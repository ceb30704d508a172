"""Decides whether an endpoint may get a stored event that it did not get when that was published."""

import json

from relay.delivery.models import Delivery
from relay.endpoints import contracts
from relay.endpoints.formats import raw_payloads
from relay.endpoints.models import SOURCE, Endpoint, PublishedEvent
from relay.endpoints.publishing.stored import stored_events
from relay.endpoints.subscriptions import matching
from relay.endpoints.subscriptions.catalogue import TEST_TYPE


class Audience:
    """Applies an endpoint's present subscriptions, and what the contract's rules decided about each event."""

    def __init__(self, endpoint: Endpoint) -> None:
        events, channels = json.dumps(endpoint.events), json.dumps(endpoint.channels)
        self._subscription = matching.subscription(endpoint.contract, events, channels, endpoint.filter_json)
        self._has_rules = contracts.named(endpoint.contract).rules is not contracts.STANDARD.rules

    def may_take(self, stored: PublishedEvent) -> bool:
        """Checks all that needs no content, so the event's data need not be loaded."""
        is_subscribed = self._subscription.listens_to(stored.type, stored_events.channels(stored))
        return is_subscribed and not self._is_withheld(stored)

    def takes(self, stored: PublishedEvent) -> bool:
        """Returns False also for an event whose content is gone."""
        if not stored_events.has_content(stored) or not self.may_take(stored):
            return False
        return self._subscription.passes(raw_payloads.value_of(stored_events.as_event(stored, None).data))

    def _is_withheld(self, stored: PublishedEvent) -> bool:
        if stored.withheld is not None:
            return stored.withheld
        # Older versions did not record it, and the rules cannot run again without the event's members.
        # Only a delivery shows that they let the event through.
        if stored.type == TEST_TYPE:
            return True
        return self._has_rules and not Delivery.objects.filter(source=SOURCE, reference=stored.pk).exists()
