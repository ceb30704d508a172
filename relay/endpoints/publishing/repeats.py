"""Recognises an event that was published before, by its idempotency key or its uid. Both belong to their account."""

from collections.abc import Sequence
from typing import NamedTuple

from relay.delivery import sql
from relay.endpoints.errors import Conflict, FieldConflict
from relay.endpoints.formats.values import quoted
from relay.endpoints.models import PublishedEvent
from relay.endpoints.publishing.drafts import Draft
from relay.endpoints.publishing.stored import labels
from relay.endpoints.publishing.stored.stored_events import Details


class RepeatedId(str):
    """The id of an event that was published before, in answer to its repeat."""


class _FirstEvent(NamedTuple):
    id: str
    content_digest: str | None


class Repeats:
    """Reads the stored events that these pairs of an account's id and a draft could repeat."""

    def __init__(self, drafts: Sequence[tuple[int, Draft]]) -> None:
        self._first_events: dict[tuple[int, str], _FirstEvent] = {}
        self._uid_digests: set[str | None] = set()
        if keys := [draft.key_digest for _, draft in drafts if draft.key_digest]:
            accounts = sql.numbers({account_id for account_id, _ in drafts})
            # Adding 0 keeps the server off the index of accounts, through which it would read all their events.
            rows = sql.select(
                "SELECT account_id, key_digest, uuid, content_digest FROM relay_event"
                f" WHERE key_digest IN ({sql.marks(keys)}) AND account_id + 0 IN ({accounts})",
                keys,
            )
            self._first_events = {(account_id, key): _FirstEvent(*first) for account_id, key, *first in rows}
        if uids := [labels.uid_digest(account_id, draft.uid) for account_id, draft in drafts if draft.uid]:
            stored = PublishedEvent.objects.filter(uid_digest__in=uids)
            self._uid_digests = set(stored.values_list("uid_digest", flat=True))

    def first_event(self, account_id: int, details: Details) -> str | None:
        """Returns the id of the event that this one repeats exactly. Raises `Conflict` for any other repeat."""
        if details.key_digest and (first := self._first_events.get((account_id, details.key_digest))):
            if first.content_digest != details.content_digest:
                raise Conflict("Idempotency-Key: was used before, for different content", "idempotency_conflict")
            return RepeatedId(first.id)
        if details.uid and labels.uid_digest(account_id, details.uid) in self._uid_digests:
            raise FieldConflict("event_id", f"the account already has an event {quoted(details.uid)}", "duplicate_uid")
        return None

    def remember(self, account_id: int, details: Details, event_id: str) -> None:
        """Notes an accepted event, since a later one in the same batch may repeat it."""
        if details.key_digest:
            self._first_events[account_id, details.key_digest] = _FirstEvent(event_id, details.content_digest)
        if details.uid:
            self._uid_digests.add(labels.uid_digest(account_id, details.uid))


def release_key(event: PublishedEvent) -> None:
    """Lets a new event use this event's idempotency key."""
    PublishedEvent.objects.filter(pk=event.pk).update(key_digest=None)
