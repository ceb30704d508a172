"""For a chat service: notifications for members, and silence about what automations say, so that they cannot loop."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.conf import settings

from relay.delivery.policy import Policy
from relay.endpoints.contracts.base import Contract, Event, timestamped_signature, waits
from relay.endpoints.errors import Invalid
from relay.reasons import gettext_noop

_AUTOMATED = ("agent", "system", "line_bot")
_MESSAGE = ("channel_id", "message")
_NOTIFICATION = ("channel_id", "recipient_user_id", "message")
_TYPES = {
    "message.created": (_MESSAGE, gettext_noop("A message was posted.")),
    "message.updated": (_MESSAGE, gettext_noop("A message was edited.")),
    "message.retracted": (_MESSAGE, gettext_noop("A message was taken back by its sender.")),
    "message.deleted": (_MESSAGE, gettext_noop("A message was deleted.")),
    "message.pinned": (_MESSAGE, gettext_noop("A message was pinned in its channel.")),
    "message.unpinned": (_MESSAGE, gettext_noop("A message is no longer pinned.")),
    "reaction.added": (("channel_id", "reaction"), gettext_noop("Someone reacted to a message.")),
    "reaction.removed": (("channel_id", "reaction"), gettext_noop("Someone took back a reaction.")),
    "member.joined": (("channel_id", "member"), gettext_noop("Someone joined a channel.")),
    "member.left": (("channel_id", "member"), gettext_noop("Someone left a channel.")),
    "channel.closed": (("channel",), gettext_noop("A channel was closed.")),
    "cursor.updated": (("channel_id", "cursor"), gettext_noop("A member's read position moved.")),
    "notification.message": (_NOTIFICATION, gettext_noop("A member should be told of a new message.")),
    "notification.mention": (_NOTIFICATION, gettext_noop("A member was mentioned in a new message.")),
}


def _body(event: Event) -> dict[str, Any]:
    envelope = {"event": event.type, "tenant_id": event.account_reference}
    return {**envelope, **event.data, **envelope}  # it comes first, and data cannot replace it


def _rules(event: Event) -> list[Event]:
    _check(event)
    message = event.data.get("message")
    if not event.type.startswith(("message.", "notification.")) or not isinstance(message, dict):
        return [event]
    # Ids are compared as text, since 7 and "7" are one user.
    automated = {str(member.user_id) for member in event.members if member.kind in _AUTOMATED}
    sender = None if message.get("sender_id") is None else str(message["sender_id"])
    if sender in automated or sender in settings.RELAY_BOT_USER_IDS:
        return []
    return [event, *_notifications(event, {sender, *automated})] if event.type == "message.created" else [event]


def _check(event: Event) -> None:
    required = _TYPES[event.type][0] if event.type in _TYPES else ()
    for key in required:
        if event.data.get(key) is None:
            raise Invalid(f"data.{key}", f"is required for {event.type}")
    if "message" in required:
        if not isinstance(event.data["message"], dict):
            raise Invalid("data.message", "must be an object")
        if not isinstance(event.data["message"].get("mentions") or [], list):
            raise Invalid("data.message.mentions", "must be a list of user ids")


def _notifications(event: Event, left_out: set[str | None]) -> Iterator[Event]:
    channel, message = event.data["channel_id"], event.data["message"]
    mentions = message.get("mentions") or ()
    mentioned = {str(each.get("user_id") if isinstance(each, dict) else each) for each in mentions}
    for user, member in {str(member.user_id): member for member in event.members}.items():
        if user not in left_out and (user in mentioned or not member.muted):
            yield event._replace(
                type="notification.mention" if user in mentioned else "notification.message",
                data={"channel_id": channel, "recipient_user_id": member.user_id, "message": message},
            )


TONETIFY = Contract(
    name="tonetify",
    body=_body,
    signature=timestamped_signature,
    brand="Tonetify",
    headers={
        "X-{brand}-Relay-Signature": "{signature}",
        "X-{brand}-Relay-Event": "{type}",
        "X-{brand}-Relay-Delivery": "{id}",
    },
    policy=Policy(timedelta(seconds=5), waits(seconds=[10], minutes=[1, 5, 30])),
    default_types=("message.created",),
    catalogue={name: description for name, (_, description) in _TYPES.items()},
    rules=_rules,
)
