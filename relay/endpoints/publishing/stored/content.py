"""Deletes events, or only their content: the payload, the bodies that were built from it, and receivers' replies."""

from collections.abc import Collection

from django.db.models import Exists, OuterRef, Q, QuerySet

from relay.delivery import clock, sql
from relay.delivery.history import erasure
from relay.delivery.index_hints import using_index
from relay.delivery.models import Delivery, Queued
from relay.delivery.queue import controls
from relay.endpoints.models import SOURCE, EventLabel, FanOutPart, PublishedEvent
from relay.endpoints.publishing.stored import payloads

EVENTS_AT_ONCE = 100


def delete(event: PublishedEvent) -> None:
    """Deletes the content of an event and of those derived from it. Deliveries that still wait are cancelled.

    Housekeeping finishes what this leaves: requests in flight, and all but the first of many derived events.
    """
    family = PublishedEvent.objects.filter(Q(pk=event.pk) | Q(parent_id=event.pk))
    # This waits for a step of the fan-out that is under way, so no derived event appears after it.
    _delete_rows(FanOutPart.objects.filter(event=event.pk))
    family.update(content_expires_at=clock.now())
    _delete_content(list(family.order_by("pk").values_list("pk", flat=True)[:EVENTS_AT_ONCE]))


def delete_expired() -> bool:
    """Deletes some content that is past its time. Returns whether there may be more."""
    expired = PublishedEvent.objects.filter(content_expires_at__lte=clock.now()).order_by("content_expires_at")
    keys = list(expired.values_list("pk", flat=True)[:EVENTS_AT_ONCE])
    return bool(keys) and _delete_content(keys) > 0


def delete_events(keys: Collection[int]) -> int:
    """Deletes events with their deliveries, whatever their state, and returns how many events that was."""
    _delete_rows(FanOutPart.objects.filter(event__in=keys))
    sum(erasure.erase_references(SOURCE, keys))
    remove_rows(keys)
    return len(keys)


def unused(events: QuerySet[PublishedEvent]) -> QuerySet[PublishedEvent]:
    """Returns those of the events that retention may remove. An event stays for as long as it has a delivery."""
    has_delivery = Exists(Delivery.objects.filter(source=SOURCE, reference=OuterRef("pk")))
    is_fanning_out = Exists(FanOutPart.objects.filter(event=OuterRef("pk")))
    return events.filter(~has_delivery, ~is_fanning_out)


def before_removing(deliveries: Collection[int]) -> None:
    """Deals with the events whose payloads these old deliveries hold. The caller removes them in its transaction.

    Such an event is older still. It goes with them, unless it has other deliveries and so needs its payload back.
    """
    keys = list(Delivery.objects.filter(pk__in=deliveries).values_list("reference", flat=True))
    events = list(PublishedEvent.objects.filter(pk__in=keys, data_endpoint__isnull=False))
    held = {key for key, delivery in payloads.holding_deliveries(events).items() if delivery in deliveries}
    others = using_index(Delivery, "delivery_reference").filter(source=SOURCE, reference__in=held)
    in_use = set(others.exclude(pk__in=deliveries).values_list("reference", flat=True))
    in_use.update(FanOutPart.objects.filter(event__in=held).values_list("event", flat=True))
    for event in events:
        if event.pk in in_use:
            payloads.copy_into_row(event)
    remove_rows(held - in_use)


@sql.transaction
def remove_rows(keys: Collection[int]) -> None:
    """Removes events that have no deliveries."""
    _delete_rows(EventLabel.objects.filter(event__in=keys))
    sql.delete("relay_event", "id", keys)


def _delete_content(keys: Collection[int]) -> int:
    """Returns how many events are done. The others keep their `content_expires_at`, so they are tried again."""
    _delete_rows(FanOutPart.objects.filter(event__in=keys))
    _set_null("data", keys)
    # A request that is in flight may yet store a reply.
    done = set(keys) - _cancel_deliveries(keys)
    erasure.erase_content(SOURCE, keys)
    _set_null("content_expires_at", done)
    return len(done)


def _set_null(column: str, keys: Collection[int]) -> None:
    sql.execute(f"UPDATE {sql.by_key('relay_event')} SET {column} = NULL WHERE id IN ({sql.numbers(keys)})")


def _delete_rows(rows: QuerySet[FanOutPart] | QuerySet[EventLabel]) -> None:
    for ids in sql.batches(list(rows.values_list("pk", flat=True)), 1000):
        sql.delete(rows.model._meta.db_table, "id", ids)


def _cancel_deliveries(keys: Collection[int]) -> set[int]:
    """Cancels the events' waiting deliveries, and returns the events that still have a request in flight."""
    waiting = Queued.objects.filter(delivery__source=SOURCE, delivery__reference__in=keys)
    controls.cancel(list(waiting.values_list("pk", flat=True)), "Its content was deleted")
    return set(waiting.values_list("delivery__reference", flat=True))
