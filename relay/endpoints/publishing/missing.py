"""Sends an endpoint the past events of its account that it never got. A replay job does so in short steps."""

from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate
from typing import NamedTuple

from django.conf import settings
from django.db.models import Q, QuerySet

from relay.delivery import clock
from relay.delivery.index_hints import locked_by_key, using_index
from relay.delivery.integration.channel import number_of
from relay.delivery.models import Delivery, Lane, ReplayJob
from relay.delivery.queue.enqueue import enqueue
from relay.endpoints.errors import Refusal
from relay.endpoints.models import SOURCE, Endpoint, FanOutPart, PublishedEvent
from relay.endpoints.publishing import fan_out, fan_out_plan, usage
from relay.endpoints.publishing.audience import Audience
from relay.endpoints.publishing.fan_out import Addressed, Target
from relay.endpoints.publishing.stored import stored_events

EVENTS_PER_STEP = 500
MAX_EVENTS_COUNTED = 2000
_MAX_BYTES_COUNTED = 4 * 1024 * 1024


class Count(NamedTuple):
    """How many events an endpoint would get."""

    events: int
    with_key: int
    """Those with an ordering key. Later events of that key may have arrived already."""
    is_partial: bool
    """There are too many to check, so each number is the least that it can be."""


def oldest_time() -> datetime:
    """Returns how far back a replay can go. Before that, retention may have removed the record of a delivery."""
    return clock.now() - settings.RELAY_RETENTION


def count(endpoint: Endpoint, since: datetime, until: datetime) -> Count:
    """Counts what a job would send, with a bounded amount of work."""
    audience = Audience(endpoint)
    examined = list(_in_period(endpoint, since, until)[:MAX_EVENTS_COUNTED])
    candidates = _never_sent(endpoint, [event for event in examined if audience.may_take(event)])
    sizes = stored_events.sizes([event.pk for event in candidates])
    found = [event for event in candidates if event.pk in sizes]
    is_partial = len(examined) == MAX_EVENTS_COUNTED
    if endpoint.filter_json:
        totals = accumulate(sizes[event.pk] for event in found)
        checked = found[: sum(total <= _MAX_BYTES_COUNTED for total in totals)]
        is_partial |= len(checked) < len(found)
        found = [event for event in stored_events.load([event.pk for event in checked]) if audience.takes(event)]
    return Count(len(found), sum(bool(event.ordering_key) for event in found), is_partial)


def take_step(job: ReplayJob) -> bool:
    """Queues the job's next events, and returns whether it has ended. The caller has locked the job, and saves it."""
    endpoint = Endpoint.objects.filter(pk=number_of(job.destinations), disabled_at=None).first()
    try:
        audience = endpoint and Audience(endpoint)
    except Refusal:  # its contract is no longer installed
        audience = None
    if not endpoint or not audience:
        job.stopped = True
        return True
    rest = Q(created_at__gt=job.cursor_time) | Q(pk__gt=job.cursor_id)
    examined = list(_in_period(endpoint, max(job.since, job.cursor_time), job.until).filter(rest)[:EVENTS_PER_STEP])
    candidates = _never_sent(endpoint, [event for event in examined if audience.may_take(event)])
    chosen = _first_that_fit(endpoint, candidates)
    job.queued += _queue(endpoint, audience, [event.pk for event in chosen], job.pk)

    is_cut = len(chosen) < len(candidates)
    if examined:
        last = chosen[-1] if is_cut else examined[-1]
        job.cursor_time, job.cursor_id = last.created_at, last.pk
    has_ended = not is_cut and len(examined) < EVENTS_PER_STEP
    # The count at the start may have been partial.
    job.total = job.queued if has_ended else max(job.total, job.queued)
    return has_ended


def _in_period(endpoint: Endpoint, since: datetime, until: datetime) -> QuerySet[PublishedEvent]:
    """Returns the account's events, oldest first and without their data."""
    events = using_index(PublishedEvent, "event_of_account").filter(account=endpoint.account_id)
    return (
        events.filter(created_at__range=(max(since, oldest_time()), until)).order_by("created_at", "pk").defer("data")
    )


def _never_sent(endpoint: Endpoint, events: Sequence[PublishedEvent]) -> list[PublishedEvent]:
    """Leaves out the events that have a delivery to the endpoint, or whose fan-out has yet to reach it."""
    keys = [event.pk for event in events]
    # The parts are read first. Once a part is gone, the deliveries that it created can be seen.
    parts = FanOutPart.objects.filter(
        event__in=keys, derived=None, after_endpoint__lt=endpoint.pk, last_endpoint__gte=endpoint.pk
    )
    covered = set(parts.values_list("event", flat=True))
    deliveries = using_index(Delivery, "delivery_reference").filter(source=SOURCE, reference__in=keys)
    covered.update(deliveries.filter(destination=endpoint.destination).values_list("reference", flat=True))
    return [event for event in events if event.pk not in covered]


def _first_that_fit(endpoint: Endpoint, events: Sequence[PublishedEvent]) -> Sequence[PublishedEvent]:
    """Returns as many of the first events as one step can build bodies for."""
    sizes, target = stored_events.sizes([event.pk for event in events]), Target.of(endpoint)
    weights = [
        fan_out_plan.weight_of(sum(fan_out_plan.delivery_weights([target], size)), size)
        for size in (sizes.get(event.pk, 0) for event in events)
    ]
    return events[: fan_out_plan.count_for_one_step(weights)]


def _queue(endpoint: Endpoint, audience: Audience, keys: Sequence[int], job: int) -> int:
    """Creates the deliveries behind live events, and returns how many."""
    assert endpoint.account
    # A first resend and a deletion of content take the same lock.
    list(locked_by_key(PublishedEvent, keys).values_list("pk"))
    events = _never_sent(endpoint, [event for event in stored_events.load(keys) if audience.takes(event)])
    reference, targets = endpoint.account.reference, [Target.of(endpoint)]
    addressed = [
        Addressed(stored_events.as_event(each, reference), targets, stored_events.details(each)) for each in events
    ]
    deliveries = fan_out.new_deliveries(addressed, {event.uuid: event.pk for event in events})
    enqueue([new._replace(lane=Lane.BACKGROUND.value, job=job) for new in deliveries])
    usage.record([], addressed)
    return len(deliveries)
