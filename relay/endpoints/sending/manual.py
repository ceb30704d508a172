"""Deliveries that someone asks for. Each function raises `Conflict` while the endpoint is switched off."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from django.utils.translation import gettext as _

from relay.delivery import clock, sql
from relay.delivery.models import Delivery, Queued, ReplayJob
from relay.delivery.queue import controls
from relay.delivery.replays import replay_jobs
from relay.delivery.replays.replay import replay
from relay.endpoints.channel import EndpointChannel
from relay.endpoints.errors import Conflict, Invalid
from relay.endpoints.formats.values import quoted
from relay.endpoints.models import CHANNEL, SOURCE, Endpoint, EventType, PublishedEvent
from relay.endpoints.publishing import publisher
from relay.endpoints.publishing.publisher import Sent
from relay.endpoints.subscriptions import catalogue_entries, switches
from relay.endpoints.subscriptions.catalogue import TEST_TYPE


def send_test(endpoint: Endpoint) -> int:
    """Sends a `webhook.test`, and returns its delivery's key."""
    switches.require_on(endpoint)
    return publisher.send_to(endpoint, TEST_TYPE, {"endpoint_id": endpoint.pk}).delivery


def send_example(endpoint: Endpoint, event_type: str, payload: Mapping[str, Any] | None = None) -> Sent:
    """Sends an event of this type, whatever the endpoint subscribes to. By default its data is the first example."""
    switches.require_on(endpoint)
    try:
        entry = catalogue_entries.find(event_type)
    except EventType.DoesNotExist:
        problem = _("%(name)s is not in the catalogue of event types")
        raise Invalid("event_type", problem % {"name": quoted(event_type)}) from None
    examples = catalogue_entries.examples(entry) if payload is None else [payload]
    if not examples:
        raise Invalid("event_type", _("%(name)s has no example in its schema") % {"name": quoted(entry.name)})
    return publisher.send_to(endpoint, entry.name, examples[0])


def retry(endpoint: Endpoint, delivery: Delivery) -> None:
    """Replays a finished delivery. One that is waiting has its next attempt now."""
    switches.require_on(endpoint)
    if replay([delivery.pk], {CHANNEL: EndpointChannel()}).unbuildable:
        raise Conflict(_("This delivery has no body, and none could be built for it"), "unbuildable")
    controls.retry_now(Queued.objects.filter(pk=delivery.pk))


@sql.transaction
def resend(endpoint: Endpoint, event: PublishedEvent) -> int:
    """Sends an event again, or for the first time if the endpoint never got it. Returns the delivery's key."""
    switches.require_on(endpoint)
    # The lock keeps two requests from each creating a first delivery.
    PublishedEvent.objects.select_for_update().values_list("pk").get(pk=event.pk)
    delivery = Delivery.objects.filter(source=SOURCE, reference=event.pk, destination=endpoint.destination).first()
    if delivery is None:
        return publisher.send_stored(event, endpoint).delivery
    retry(endpoint, delivery)
    return delivery.pk


def recover(endpoint: Endpoint, since: datetime, until: datetime | None = None, by: str = "API") -> int:
    """Has a worker replay the deliveries that ended as failed between these times. Returns how many there are."""
    return start_recovery(endpoint, since, until, by).total


def start_recovery(endpoint: Endpoint, since: datetime, until: datetime | None = None, by: str = "API") -> ReplayJob:
    """Does the same as `recover`, and returns the job."""
    switches.require_on(endpoint)
    # A recovery includes its end, and a range of failures does not.
    end = min(until or clock.now(), clock.now()) + timedelta(microseconds=1)
    return replay_jobs.create(replay_jobs.Failures(since, end, (endpoint.destination,)), by)
