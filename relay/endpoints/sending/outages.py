"""Reports outages that last, and their ends: to the app by operational webhooks, and to the customer by e-mail.

It compares the engine's `Outage` rows with what it has reported, so a successful attempt does no work for it.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import IntegrityError
from django.db.models import Exists, OuterRef

from relay.delivery import clock, sql
from relay.delivery.integration.channel import channel_of, number_of
from relay.delivery.integration.registry import all_channels
from relay.delivery.models import Delivery, Outage, Queued, State
from relay.endpoints.formats.values import iso
from relay.endpoints.models import CHANNEL, Endpoint, ReportedOutage
from relay.endpoints.publishing import subscribers
from relay.endpoints.sending import notices, operational
from relay.endpoints.sending.operational import Notification

MOST_COUNTED = 100_000

_BATCH = 200
_OLD_NEWS = timedelta(days=1)
_WARNING_INTERVAL = timedelta(days=1)


def report() -> bool:
    """Reports every outage that has ended or has lasted long enough. Returns True if that queued an e-mail."""
    for ended in sql.batches(_ended(), _BATCH):
        _report_ends(ended)
    try:
        return sum(_report_starts(started) for started in sql.batches(_started(), _BATCH)) > 0
    except IntegrityError:  # another worker is reporting them
        return True


def purge(before: datetime) -> int:
    """Forgets old outages that ended with no success, as when the endpoint was deleted."""
    ongoing = Outage.objects.filter(destination=OuterRef("destination"))
    return ReportedOutage.objects.filter(since__lt=before).exclude(Exists(ongoing)).delete()[0]


def count_missed(destination: str, since: datetime) -> int:
    """Counts the deliveries that have failed for good since then, up to `MOST_COUNTED`."""
    failed = Delivery.objects.filter(destination=destination, state=State.FAILED, finished_at__gte=since)
    return failed[:MOST_COUNTED].count()


def _started() -> list[Outage]:
    if not settings.RELAY_ALERT_OUTAGE_AFTER:
        return []
    cutoff = clock.now() - settings.RELAY_ALERT_OUTAGE_AFTER
    reported = ReportedOutage.objects.filter(destination=OuterRef("destination"))
    lasting = Outage.objects.filter(since__lte=cutoff, last_failure_at__gt=cutoff - _OLD_NEWS)
    return list(lasting.exclude(Exists(reported)).order_by("destination"))


def _ended() -> list[str]:
    """Returns the reported destinations that have had a success. A new URL alone does not end an outage."""
    same = Outage.objects.filter(destination=OuterRef("destination"), since__lte=OuterRef("since"))
    successes = Delivery.objects.filter(
        destination=OuterRef("destination"), state=State.DELIVERED, finished_at__gt=OuterRef("since")
    )
    ended = ReportedOutage.objects.exclude(Exists(same)).filter(Exists(successes))
    return list(ended.order_by("destination").values_list("destination", flat=True))


@sql.transaction
def _report_starts(outages: Sequence[Outage]) -> int:
    """Returns how many customers it warned."""
    endpoints = _endpoints([outage.destination for outage in outages])
    due = [outage for outage in outages if _is_due(outage, endpoints.get(outage.destination))]
    ReportedOutage.objects.bulk_create(ReportedOutage(destination=each.destination, since=each.since) for each in due)
    to_warn = [(endpoints[each.destination], each) for each in due if each.destination in endpoints]
    warned = _warn(to_warn)
    if due and (listeners := subscribers.operational()):
        details = {
            each.destination: {
                "failSince": iso(each.since),
                "cause": each.cause,
                "responseStatusCode": each.http_status,
            }
            for each in due
        }
        operational.publish(_notifications("failing", details, endpoints), listeners)
    return warned


@sql.transaction
def _report_ends(destinations: Sequence[str]) -> None:
    ended = list(ReportedOutage.objects.select_for_update().filter(destination__in=destinations).order_by("pk"))
    ReportedOutage.objects.filter(destination__in=[each.destination for each in ended]).delete()
    if listeners := subscribers.operational():
        details = {each.destination: {"failSince": iso(each.since), "missed": _missed_in(each)} for each in ended}
        operational.publish(_notifications("recovered", details, _endpoints(destinations)), listeners)


def _endpoints(destinations: Sequence[str]) -> dict[str, Endpoint]:
    """Returns the customers' endpoints among these destinations, by destination."""
    ids = [number_of(name) for name in destinations if channel_of(name) == CHANNEL]
    return {endpoint.destination: endpoint for endpoint in operational.customers_endpoints(ids).values()}


def _is_due(outage: Outage, endpoint: Endpoint | None) -> bool:
    """An endpoint that is off has had its own notice, and one that is switched on again starts afresh."""
    if channel_of(outage.destination) != CHANNEL:
        return True
    if not endpoint or not endpoint.enabled or not endpoint.failing_since:
        return False
    return bool(clock.now() - endpoint.failing_since >= settings.RELAY_ALERT_OUTAGE_AFTER)


def _warn(failing: Sequence[tuple[Endpoint, Outage]]) -> int:
    now, warned = clock.now(), []
    for endpoint, outage in failing:
        if not endpoint.warned_at or now - endpoint.warned_at >= _WARNING_INTERVAL:
            notices.queue_warning(endpoint, outage)
            warned.append(endpoint.pk)
    return Endpoint.objects.filter(pk__in=warned).update(warned_at=now)


def _missed_in(outage: ReportedOutage) -> int:
    """Counts what failed for good, with what has been replayed in the seconds since the receiver came back."""
    name, since = outage.destination, outage.since
    replaying = Queued.objects.filter(destination=name, replay_of=State.FAILED)
    replayed = Delivery.objects.filter(destination=name, state=State.DELIVERED, finished_at__gt=since, replays__gt=0)
    return count_missed(name, since) + replaying.count() + replayed.count()


def _notifications(
    change: str, details: Mapping[str, Mapping[str, Any]], endpoints: Mapping[str, Endpoint]
) -> list[Notification]:
    """Returns an event such as `endpoint.failing` or `bot.failing` for each destination that has one."""
    kinds = {name: channel.destination_kind for name, channel in all_channels().items()}
    notifications = []
    for destination, fields in details.items():
        channel = channel_of(destination)
        if destination in endpoints:
            notifications.append(operational.about_endpoint(f"endpoint.{change}", endpoints[destination], **fields))
        elif kind := kinds.get(channel):
            data = {f"{kind}Id": number_of(destination), "channel": channel, **fields}
            notifications.append(Notification(f"{kind}.{change}", data, destination))
    return notifications
