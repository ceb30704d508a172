"""Operational webhooks: events that tell the app what happens to its customers' endpoints.

Each is stored in the transaction that causes it. Endpoints without an account, operational ones included, cause none.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from relay.delivery import clock
from relay.delivery.integration.channel import Outcome
from relay.delivery.models import Attempt, Delivery
from relay.delivery.queue.enqueue import new_uuids
from relay.endpoints.contracts import Event
from relay.endpoints.formats.values import iso
from relay.endpoints.models import Endpoint, PublishedEvent
from relay.endpoints.publishing import fan_out, subscribers
from relay.endpoints.publishing.fan_out import Addressed
from relay.endpoints.publishing.stored.stored_events import Details
from relay.endpoints.publishing.subscribers import Subscriber
from relay.endpoints.subscriptions.fields import ID_PREFIX
from relay.endpoints.subscriptions.operational_types import OperationalType

_FAILING_AT_ATTEMPT = 4


class Notification(NamedTuple):
    """An operational event that is still to be stored."""

    type: str
    data: Mapping[str, Any]
    subject: str = ""
    """The destination whose state it reports. One subject's events arrive in order."""


def publish(notifications: Sequence[Notification], listeners: Sequence[Subscriber]) -> None:
    """Stores those that a listener subscribes to, with their deliveries. The caller holds a transaction."""
    now, addressed = clock.now(), []
    for uuid, (what, data, subject) in zip(new_uuids(len(notifications), now), notifications, strict=True):
        body = {"type": str(what), "data": data}
        if targets := [target for target, subscription in listeners if subscription.matches(what, (), body)]:
            addressed.append(
                Addressed(Event(uuid, str(what), None, None, now, body), targets, Details(ordering_key=subject))
            )
    fan_out.store(addressed)


def about_endpoint(what: str, endpoint: Endpoint, **details: Any) -> Notification:
    assert endpoint.account
    ids = {
        "appId": endpoint.account.application_id,
        "appUid": endpoint.account.uid,
        "endpointId": f"{ID_PREFIX}{endpoint.pk}",
        "endpointUid": endpoint.uid or None,
    }
    return Notification(what, ids | details, endpoint.destination)


def customers_endpoints(ids: Collection[int]) -> dict[int, Endpoint]:
    """Returns those of the endpoints that have an account, by id."""
    return Endpoint.objects.filter(account__isnull=False).select_related("account").in_bulk(ids)


def on_endpoints_changed(what: str, endpoint_ids: Collection[int], details: Mapping[str, Any], **_: Any) -> None:
    """Receives the signal `endpoints_changed`."""
    if not (listeners := subscribers.operational()):
        return
    notifications = []
    for endpoint in customers_endpoints(endpoint_ids).values():
        notification = about_endpoint(what, endpoint, **details)
        if what == OperationalType.ENDPOINT_DISABLED:
            since = endpoint.failing_since and iso(endpoint.failing_since)
            notification = notification._replace(data={**notification.data, "failSince": since})
        notifications.append(notification)
    publish(notifications, listeners)


def report_attempts(outcomes: Sequence[Outcome]) -> None:
    """Reports the deliveries that keep failing, have failed for good, or succeeded after they kept failing."""
    notable = [(what, outcome) for outcome in outcomes if (what := _type_of(outcome))]
    if not notable or not (listeners := subscribers.operational()):
        return
    endpoints = customers_endpoints({outcome.destination for _, outcome in notable})
    details = _attempt_details([outcome.delivery for _, outcome in notable])
    notifications = [
        about_endpoint(what, endpoints[outcome.destination], **details[outcome.delivery])._replace(subject="")
        for what, outcome in notable
        if outcome.destination in endpoints and outcome.delivery in details
    ]
    publish(notifications, listeners)


def _type_of(outcome: Outcome) -> OperationalType | None:
    if outcome.is_replay:
        return None
    if not outcome.cause:
        return OperationalType.ATTEMPT_RECOVERED if outcome.attempt > _FAILING_AT_ATTEMPT else None
    if outcome.ends_delivery:
        return OperationalType.ATTEMPT_EXHAUSTED
    return OperationalType.ATTEMPT_FAILING if outcome.attempt == _FAILING_AT_ATTEMPT else None


def _attempt_details(delivery_ids: Collection[int]) -> dict[int, dict[str, Any]]:
    """Returns each delivery's message and latest attempt, as the events name them."""
    event_of = dict(Delivery.objects.filter(pk__in=delivery_ids).values_list("pk", "reference"))
    events = PublishedEvent.objects.only("uuid", "uid").in_bulk(event_of.values())
    attempts = Attempt.objects.filter(delivery__in=delivery_ids).only("delivery", "started_at", "http_status")
    latest = {attempt.delivery_id: attempt for attempt in attempts.order_by("pk")}
    return {
        pk: {
            "msgId": events[key].uuid,
            "msgEventId": events[key].uid,
            "lastAttempt": {
                "id": f"atmpt_{latest[pk].pk}",
                "responseStatusCode": latest[pk].http_status or 0,
                "timestamp": iso(latest[pk].started_at),
            },
        }
        for pk, key in event_of.items()
        if key in events
    }
