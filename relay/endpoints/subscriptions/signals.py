"""Tells the operational webhooks what happens to endpoints. They publish events, so this package cannot call them."""

from collections.abc import Collection
from typing import Any

from django.dispatch import Signal

from relay.endpoints.models import Endpoint
from relay.endpoints.subscriptions.operational_types import OperationalType

endpoints_changed = Signal()


def report(what: OperationalType, endpoint_ids: Collection[int], **details: Any) -> None:
    """Call it in the transaction that makes the change, while the endpoints exist. `details` join the event's data."""
    endpoints_changed.send(Endpoint, what=what, endpoint_ids=endpoint_ids, details=details)
