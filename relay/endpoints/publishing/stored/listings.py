"""The list of messages that a gateway's customers reconcile with."""

from collections.abc import Sequence

from django.db.models import QuerySet

from relay.delivery import clock, sql
from relay.delivery.records.bodies import LARGEST_BODY
from relay.endpoints.contracts import Listing
from relay.endpoints.errors import TooLarge
from relay.endpoints.formats.exact_json import dumps
from relay.endpoints.formats.values import digest
from relay.endpoints.models import ListedMessage


def build(account: int, listing: Listing) -> ListedMessage:
    """Returns the row for a listing, not yet saved. Raises `TooLarge` if no statement could carry it."""
    if len(content := dumps(listing.content)) > LARGEST_BODY:
        raise TooLarge(f"The contract's listing has more than {LARGEST_BODY:,} bytes")
    return ListedMessage(
        account_id=account,
        message_digest=digest(f"{account}:{listing.message_id}"),
        tracking_digest=None if listing.tracking_id is None else _tracking_digest(account, listing.tracking_id),
        delivered=bool(listing.delivered),
        at=listing.at,
        content=content,
        published_at=clock.now(),
    )


def store(messages: Sequence[ListedMessage]) -> None:
    """Saves the rows. A later report on a message replaces the earlier one."""
    for batch in sql.batches_by_size(messages, lambda message: len(message.content), sql.statement_bytes() // 3):
        ListedMessage.objects.bulk_create(
            batch,
            batch_size=100,
            update_conflicts=True,
            update_fields=["tracking_digest", "delivered", "at", "content", "published_at"],
            unique_fields=None if sql.is_mysql() else ["message_digest"],
        )


def find(account: int, tracking_id: str) -> QuerySet[ListedMessage]:
    """Returns the account's listed messages, or only those with this tracking id."""
    if tracking_id:
        return ListedMessage.objects.filter(tracking_digest=_tracking_digest(account, tracking_id))
    return ListedMessage.objects.filter(account=account)


def _tracking_digest(account: int, tracking_id: str) -> str:
    return digest(f"{account}:{tracking_id.strip()}")
