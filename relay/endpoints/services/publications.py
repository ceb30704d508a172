"""Publishing events over HTTP, and deleting their content."""

from collections.abc import Callable, Sequence

from relay.delivery import clock, sql
from relay.delivery.models import Attempt
from relay.endpoints.errors import Refusal, UnknownAccount
from relay.endpoints.models import Account, PublishedEvent
from relay.endpoints.publishing import group_commit, publisher, repeats
from relay.endpoints.publishing.drafts import Draft
from relay.endpoints.publishing.stored import content, stored_events
from relay.endpoints.services import replies
from relay.endpoints.services.callers import Caller
from relay.endpoints.services.log import attempts, events
from relay.endpoints.services.permissions import Operation


def publish(caller: Caller, draft: Draft, request_bytes: int) -> str:
    """Returns the id of the new event, or of the one that it repeats."""
    caller.authorize(Operation.PUBLISH)
    return group_commit.publish(draft, request_bytes)


def publish_all(caller: Caller, drafts: Sequence[Draft]) -> list[str | Refusal]:
    caller.authorize(Operation.PUBLISH)
    return publisher.publish_all(drafts)


def publish_message(
    caller: Caller, draft: Draft, request_bytes: int, create_account: Callable[[], Account], *, with_content: bool
) -> PublishedEvent:
    """Publishes an event whose idempotency key lasts as long as a stored reply, and whose account may be new."""

    def publish_once() -> PublishedEvent:
        try:
            event_id = publish(caller, draft, request_bytes)
        except UnknownAccount:
            event_id = _create_account_and_publish(draft, create_account)
        if isinstance(event_id, repeats.RepeatedId):
            return PublishedEvent.objects.get(uuid=event_id)
        return stored_events.just_published(event_id, draft.data if with_content else None)

    event = publish_once()
    if event.created_at >= clock.now() - replies.LIFETIME:
        return event
    repeats.release_key(event)
    return publish_once()


def delete_content(caller: Caller, event_name: str) -> None:
    """Deletes an event's payload and the receivers' replies. Deliveries that still wait are cancelled."""
    content.delete(events.get(caller, event_name, Operation.DELETE_CONTENT))


def delete_reply(caller: Caller, event_name: str, attempt_id: int) -> None:
    event = events.get(caller, event_name, Operation.DELETE_CONTENT)
    Attempt.objects.filter(pk=attempts.get(caller, event, attempt_id).attempt.pk).update(reply=None)


@sql.transaction
def _create_account_and_publish(draft: Draft, create_account: Callable[[], Account]) -> str:
    """Stores both or neither."""
    return publisher.publish(draft._replace(account=create_account().pk))
