"""Deliveries that someone asks for: tests, examples and resends."""

from collections.abc import Mapping
from typing import Any

from django.utils.translation import gettext as _

from relay.delivery import sql
from relay.delivery.integration.registry import all_channels
from relay.delivery.models import Delivery, Queued
from relay.delivery.queue import controls
from relay.delivery.replays.replay import replay
from relay.endpoints.errors import Conflict, Invalid
from relay.endpoints.formats.values import quoted
from relay.endpoints.models import Endpoint, FanOutPart, PublishedEvent
from relay.endpoints.publishing import publisher
from relay.endpoints.publishing.audience import Audience
from relay.endpoints.services import event_types, examples, history, limits
from relay.endpoints.services.callers import Caller, EndpointName
from relay.endpoints.services.log import deliveries, events, queries
from relay.endpoints.services.log.deliveries import Entry
from relay.endpoints.services.permissions import Operation
from relay.endpoints.subscriptions import catalogue_entries, switches
from relay.endpoints.subscriptions.catalogue import TEST_TYPE

_PING_TYPE = "svix.ping"


def begin(caller: Caller, operation: Operation, name: EndpointName) -> Endpoint:
    """Finds the endpoint for a send, which must be on, and counts the send towards the account's limit."""
    endpoint = caller.authorize(operation).endpoint(name)
    switches.require_on(endpoint)
    limits.count_send(caller)
    return endpoint


@sql.transaction
def test(caller: Caller, name: EndpointName) -> Entry:
    """Sends a `webhook.test`, whatever the endpoint subscribes to."""
    endpoint = begin(caller, Operation.SEND_TEST, name)
    history.record(caller, endpoint, "Queued a test.")
    return _entry(caller, publisher.send_to(endpoint, TEST_TYPE, {"endpoint_id": endpoint.pk}))


@sql.transaction
def example(
    caller: Caller,
    name: EndpointName,
    event_type: str,
    *,
    index: int = 0,
    payload: Mapping[str, Any] | None = None,
    may_make_up: bool = False,
) -> Entry:
    """Sends `payload`, or else one of the type's examples, whatever the endpoint subscribes to."""
    if payload is not None:
        caller.authorize(Operation.CHOOSE_PAYLOAD)
    endpoint = begin(caller, Operation.SEND_TEST, name)
    if event_type == _PING_TYPE:  # Svix has this type without a catalogue
        listed = [{"success": True}]
    else:
        entry = event_types.get(caller, event_type, Operation.SEND_TEST)
        event_type = entry.name
        listed = [examples.data_for(entry)] if may_make_up else catalogue_entries.examples(entry)
    if payload is None:
        if not listed:
            raise Invalid("event_type", _("%(name)s has no example in its schema") % {"name": quoted(event_type)})
        if index >= len(listed):
            raise Invalid("example_index", f"must be less than {len(listed)}, the number of examples")
        payload = listed[index]
    history.record(caller, endpoint, f"Sent an example of {event_type}.")
    return _entry(caller, publisher.send_to(endpoint, event_type, payload))


@sql.transaction
def resend(caller: Caller, delivery_id: str, endpoint_id: int | None = None) -> Entry:
    """Sends a delivery again, with the same id and body. One that is waiting has its next attempt now."""
    entry = deliveries.get(caller, delivery_id, Operation.RESEND)
    if endpoint_id not in (None, entry.endpoint.pk):
        raise Delivery.DoesNotExist
    begin(caller, Operation.RESEND, entry.endpoint.pk)
    return _send_again(caller, entry.delivery)


@sql.transaction
def resend_event(caller: Caller, name: EndpointName, event_name: str) -> Entry:
    """Does what `resend` does. An endpoint that never got the event gets it now, if the caller may send it there."""
    endpoint, event = begin(caller, Operation.RESEND, name), events.get(caller, event_name, Operation.RESEND)
    # The lock keeps two requests from each creating a first delivery.
    PublishedEvent.objects.select_for_update().values_list("pk").get(pk=event.pk)
    # This is read first. Once no part is left, all the deliveries that the parts created can be seen.
    is_fanning_out = FanOutPart.objects.filter(event=event).exists()
    for delivery in queries.deliveries_of_events([event.pk]).filter(destination=endpoint.destination):
        return _send_again(caller, delivery)
    if is_fanning_out:
        raise Conflict("This event is still being queued for its endpoints. Try again shortly", "not_ready")
    if not caller.may(Operation.CHOOSE_PAYLOAD) and not Audience(endpoint).takes(event):
        raise Conflict("The endpoint's subscriptions or its contract leave this event out", "not_subscribed")
    return _entry(caller, publisher.send_stored(event, endpoint))


def _send_again(caller: Caller, delivery: Delivery) -> Entry:
    if replay([delivery.pk], all_channels()).unbuildable:
        raise Conflict(_("This delivery has no body, and none could be built for it"), "unbuildable")
    controls.retry_now(Queued.objects.filter(pk=delivery.pk))
    history.record(caller, delivery, "Resent the delivery.")
    return _entry(caller, delivery.pk)


def _entry(caller: Caller, pk: int) -> Entry:
    return deliveries.load(caller, Delivery.objects.filter(pk=pk))[pk]
