"""An outbound webhook sender that needs only a database. Importing this package needs no Django."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from relay.endpoints.errors import Refusal
from relay.endpoints.publishing.intake.outbox_writer import enqueue

__all__ = ["Refusal", "enqueue", "publish"]
__version__ = "1.2.0"


def publish(
    account_id: int | None = None,
    type: str | None = None,
    data: Mapping[str, Any] | None = None,
    *,
    account: str | int | None = None,
    occurred_at: datetime | str | None = None,
    members: Sequence[Mapping[str, Any]] | None = None,
    channels: Sequence[str] | None = None,
    idempotency_key: str | None = None,
    ordering_key: str | int | None = None,
    event_id: str | int | None = None,
) -> str:
    """Publishes an event in the caller's transaction and returns its id. Raises `Refusal` for one that is malformed.

    Name the account by either `account_id` or `account`, which is its reference. `type` and `data` are required.
    """
    from relay.endpoints.formats import event_fields
    from relay.endpoints.publishing import drafts, publisher

    data, members = event_fields.parse(*event_fields.serialize(data, members))
    channels = list(channels) if isinstance(channels, tuple) else channels
    draft = drafts.read(
        account_id,
        type,
        data,
        occurred_at,
        members,
        idempotency_key,
        reference=account,
        channels=channels,
        ordering_key=ordering_key,
        uid=event_id,
    )
    return publisher.publish(draft)
