"""Work on endpoints that follows the clock: sending e-mails, erasing, and removing old records."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.contrib.admin.models import LogEntry
from django.db.models import Max, QuerySet

from relay.delivery import clock, sql
from relay.endpoints.models import DeletedEndpoint, HistorySubject, ListedMessage, PortalAccess, PublishedEvent
from relay.endpoints.publishing import usage
from relay.endpoints.publishing.intake import awaited
from relay.endpoints.publishing.stored import content
from relay.endpoints.sending import outages
from relay.endpoints.services import erasure, links, replies
from relay.endpoints.subscriptions import switches
from relay.operations import mail

_BATCH = 500


def every_minute() -> bool:
    """Runs the periodic jobs. Returns True if there may be more to do."""
    switches.sweep()
    replies.purge_expired()
    more_to_do = [awaited.stop_waiting(), usage.add_up_entries(), mail.send_due()]
    return any(more_to_do)


def erase_some() -> bool:
    """Erases a batch of deleted accounts' data and a batch of expired content. Returns True if there may be more."""
    more_of_accounts = erasure.erase_next_batches()
    return content.delete_expired() or more_of_accounts


def purge(before: datetime) -> Iterator[int]:
    """Removes older records. An event, with its idempotency key, stays for as long as one of its deliveries does."""
    old_events = PublishedEvent.objects.filter(created_at__lt=before)
    for ids in _batches(content.unused(old_events), _last_id(old_events)):
        content.remove_rows(ids)
        yield len(ids)
    yield outages.purge(before)
    yield DeletedEndpoint.objects.filter(deleted_at__lt=before).delete()[0]
    yield from usage.purge()
    ended_links = PortalAccess.objects.filter(expires_at__lt=clock.now() - links.KEPT_AFTER_ENDING)
    for ids in _batches(ended_links, _last_id(ended_links)):
        yield PortalAccess.objects.filter(pk__in=ids).delete()[0]
    yield _remove_unused_history_subjects()
    old_listings = ListedMessage.objects.filter(published_at__lt=before)
    for ids in _batches(old_listings, _last_id(old_listings)):
        sql.delete("relay_listed_message", "id", ids)
        yield len(ids)


def _remove_unused_history_subjects() -> int:
    """Removes those whose entries in History are gone. Only operators write there, so both tables are small."""
    subjects = list(HistorySubject.objects.values_list("pk", "content_type", "object_id"))
    in_history = set(LogEntry.objects.values_list("content_type", "object_id"))
    unused = [pk for pk, kind, row in subjects if (kind, str(row)) not in in_history]
    return HistorySubject.objects.filter(pk__in=unused).delete()[0]


def _last_id(rows: QuerySet[Any]) -> int:
    return int(rows.aggregate(last=Max("pk"))["last"] or 0)


def _batches(rows: QuerySet[Any], last_id: int) -> Iterator[list[int]]:
    """Yields the rows' ids in batches. Without `last_id`, the search for the last batch could read every newer row."""
    after = 0
    while ids := list(rows.filter(pk__gt=after, pk__lte=last_id).order_by("pk").values_list("pk", flat=True)[:_BATCH]):
        yield ids
        after = ids[-1]
