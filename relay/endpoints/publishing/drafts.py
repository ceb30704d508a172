"""An event as a publisher gives it. These checks need no database."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from relay.endpoints.contracts import Member
from relay.endpoints.errors import Invalid
from relay.endpoints.formats import event_fields, values
from relay.endpoints.formats.exact_json import Verbatim, dumps
from relay.endpoints.subscriptions.fields import clean_channels
from relay.reasons import gettext_noop

MAX_TAGS = 5
MAX_TAG_LENGTH = 128


class Reference(NamedTuple):
    """The app's own id for an account, and the field that it came in."""

    text: str
    field: str


class Draft(NamedTuple):
    """An event whose fields are well formed. `Batch` checks its account and type, and stores it."""

    account: int | Reference
    type: Any
    data: dict[str, Any]
    occurred_at: datetime | None
    members: list[Member]
    key_digest: str | None
    channels: Sequence[str]
    tags: Sequence[str]
    uid: str | None
    keep_for: timedelta | None
    any_type: bool
    ordering_key: str
    written_at: datetime | None = None
    """Default for `occurred_at`: the time the outbox row was inserted."""
    compares_content: bool = True
    """If False, any event with the same idempotency key counts as a repeat of the first."""

    def content_digest(self, account_id: int, event_type: str) -> str | None:
        """Identifies the content, whatever the order of its keys and the way that its account is named."""
        if not self.key_digest or not self.compares_content:
            return None
        content: list[Any] = [account_id, event_type, self.data, self.occurred_at, self.members]
        # An event without these must keep the digest that version 1.0 stored for it.
        if self.channels or self.tags or self.uid:
            content += [sorted(self.channels), sorted(self.tags), self.uid]
        if self.ordering_key:
            content.append(self.ordering_key)
        return values.digest(dumps(content, sort_keys=True))


def read(
    account_id: Any,
    type: Any,
    data: Any,
    occurred_at: Any = None,
    members: Any = None,
    idempotency_key: Any = None,
    *,
    reference: Any = None,
    reference_field: str = "account",
    channels: Any = None,
    ordering_key: Any = None,
    tags: Any = None,
    uid: Any = None,
    keep_for: timedelta | None = None,
    any_type: bool = False,
) -> Draft:
    """Checks an event's fields, or raises `Invalid`. `data` and `members` are as `exact_json.loads` gives them.

    `uid` is the app's own id for the event. `keep_for` shortens how long its content is kept. With `any_type`, the type
    need not be in the catalogue.
    """
    account = event_fields.account(account_id, reference, reference_field)
    key = event_fields.idempotency_key(idempotency_key)
    return Draft(
        account=account if isinstance(account, int) else Reference(account, reference_field),
        type=type,
        data=event_fields.data(data),
        occurred_at=event_fields.occurred_at(occurred_at),
        members=_members(members),
        key_digest=values.digest(key) if key else None,
        channels=clean_channels(channels),
        tags=_tags(tags),
        uid=event_fields.uid(uid),
        keep_for=keep_for,
        any_type=any_type,
        ordering_key=event_fields.ordering_key(ordering_key),
    )


def _name(given: Any, field: str, max_length: int) -> str:
    if not (name := values.text(given, field, max_length)):
        raise Invalid(field, "cannot be empty")
    return name


def _tags(given: Any) -> list[str]:
    if given is None:
        return []
    if not isinstance(given, list) or len(given) > MAX_TAGS:
        raise Invalid("tags", f"must be a list of at most {MAX_TAGS} strings")
    return list(dict.fromkeys(_name(tag, "tags", MAX_TAG_LENGTH) for tag in given))


def _members(given: Any) -> list[Member]:
    if given is None:
        return []
    if not isinstance(given, list):
        raise Invalid("members", gettext_noop("must be a list"))
    return [_member(each, index) for index, each in enumerate(given)]


def _member(given: Any, index: int) -> Member:
    if not isinstance(given, dict):
        raise Invalid(f"members.{index}", gettext_noop("must be an object with user_id, kind and muted"))
    user_id, kind, muted = given.get("user_id"), given.get("kind"), given.get("muted")
    if type(user_id) not in (str, int, Verbatim) or user_id == "":
        raise Invalid(f"members.{index}.user_id", gettext_noop("must be a string or a number"))
    # MySQL's JSON_OBJECT writes a boolean column as 0 or 1.
    if muted not in (None, False, True):
        raise Invalid(f"members.{index}.muted", gettext_noop("must be true or false"))
    kind = "" if kind is None else values.keyword(values.text(kind, f"members.{index}.kind", 100))
    return Member(user_id, kind, bool(muted))
