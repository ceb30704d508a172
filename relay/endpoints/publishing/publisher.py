"""Publishing for the APIs and for Python. The outbox uses the same `Batch`."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db import IntegrityError, connection
from django.db.transaction import atomic

from relay.delivery import clock, sql
from relay.delivery.queue.enqueue import new_uuids
from relay.endpoints.contracts import Event
from relay.endpoints.errors import Conflict, Refusal
from relay.endpoints.models import Endpoint, PublishedEvent
from relay.endpoints.publishing import fan_out, usage
from relay.endpoints.publishing.batch import Batch
from relay.endpoints.publishing.drafts import Draft
from relay.endpoints.publishing.fan_out import Addressed, Target
from relay.endpoints.publishing.stored import stored_events
from relay.endpoints.publishing.stored.stored_events import Details

_MAX_RACES = 5


def publish(draft: Draft) -> str:
    """Returns the event's id. It joins the caller's transaction, which a refusal leaves usable."""
    (result,) = publish_all([draft])
    if isinstance(result, Refusal):
        raise result
    return result


def publish_all(drafts: Sequence[Draft]) -> list[str | Refusal]:
    """Returns each draft's event id, or the reason why it was refused. It joins the caller's transaction."""
    joined = connection.in_atomic_block
    attempt = atomic(_publish_all) if joined else sql.transaction(_publish_all)
    for _ in range(_MAX_RACES):
        try:
            return attempt(drafts, joined)
        except IntegrityError:  # another publisher has just committed the same key or uid, which the next try sees
            continue
    return attempt(drafts, joined)


@sql.transaction
def send_to(endpoint: Endpoint, event_type: str, data: Mapping[str, Any]) -> int:
    """Publishes an event to one endpoint, whatever its subscriptions and rules, and returns the delivery's key."""
    now, reference = clock.now(), endpoint.account.reference if endpoint.account else None
    event = Event(new_uuids(1, now)[0], event_type, endpoint.account_id, reference, now, data)
    (delivery,) = fan_out.store([Addressed(event, [Target.of(endpoint)], Details(withheld=True))])
    return delivery


@sql.transaction
def send_stored(stored: PublishedEvent, endpoint: Endpoint) -> int:
    """Creates a delivery of a stored event for an endpoint that has none yet, and returns its key."""
    # The lock keeps a deletion of the content from missing the new body.
    current = PublishedEvent.objects.select_for_update().get(pk=stored.pk)
    if not stored_events.has_content(current):
        raise Conflict("The content of this event is no longer kept", "content_deleted")
    event = stored_events.as_event(current, current.account.reference if current.account else None)
    addressed = Addressed(event, [Target.of(endpoint)], stored_events.details(current))
    (delivery,) = fan_out.create_deliveries([addressed], {event.id: current.pk})
    usage.record([], [addressed])
    return delivery


def _publish_all(drafts: Sequence[Draft], in_callers_transaction: bool) -> list[str | Refusal]:
    batch = Batch(drafts, in_callers_transaction=in_callers_transaction)
    results: list[str | Refusal] = []
    for draft in drafts:
        try:
            results.append(batch.add(draft))
        except Refusal as refusal:
            results.append(refusal)
    batch.save()
    return results
