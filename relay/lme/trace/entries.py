"""One line of a trace: a source row, what it holds, and what became of it."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _

from relay.delivery.models import Delivery
from relay.lme.events import payload
from relay.lme.host.tables import History, Row, SourceTable
from relay.lme.late.superseded import Change, Subject
from relay.lme.trace.search import SourceRow

_USER_ID = re.compile(rb'"userId"\s*:\s*"([\w-]{1,128})"')
_TEXT_LENGTH = 200
_CHANGES = {
    "add": _("Tag %(id)s added"),
    "remove": _("Tag %(id)s removed"),
    "set": _("Field %(id)s set"),
    "clear": _("Field %(id)s cleared"),
    "today": _("Field %(id)s set to today"),
    "point_replace": _("Points in field %(id)s set"),
    "point_plus": _("Points added to field %(id)s"),
    "point_minus": _("Points taken from field %(id)s"),
    "point_clear": _("Points in field %(id)s cleared"),
}
_EVENT_TYPES = {
    "message": _("Message from a friend"),
    "follow": _("Added as a friend"),
    "unfollow": _("Blocked by a friend"),
    "postback": _("Button pressed (postback)"),
    "tag": _("Change to a tag"),
    "friend_info": _("Change to a field"),
}


class Status(TextChoices):
    UNSEEN = "unseen", _("Not yet seen")
    PROCESSING = "processing", _("Still being processed by the host")
    SKIPPED = "skipped", _("Skipped")
    WAITING = "waiting", _("Waiting")
    HELD = "held", _("Held")
    DELIVERED = "delivered", _("Delivered")
    FAILED = "failed", _("Failed")
    CANCELLED = "cancelled", _("Cancelled")
    SUPERSEDED = "superseded", _("Superseded")


@dataclass
class Entry:
    table: SourceTable
    row: SourceRow
    fingerprint: int
    event_type: str
    action: str = ""
    item: int | None = None
    """The id of the tag or field."""
    friend: int | None = None
    line_ids: list[str] = field(default_factory=list)
    change: Change | None = None
    """On channel 2, the row as it is judged for being superseded."""
    private_text: str = ""
    """A field's value or a message's text. Only those who may read bodies may see it."""

    status: Status = Status.UNSEEN
    explanation: str = ""
    inferred: bool = False
    """The explanation comes from how things are now, not from a record."""
    can_be_sent: bool = False
    """It was skipped because of its bot's settings or the baseline, so an operator may send it after all."""
    superseded_by: int | None = None
    delivery: Delivery | None = None
    error_row: int | None = None

    @property
    def summary(self) -> str:
        """What happened, in the page's language. An event that is not known goes by the host's name for it."""
        if text := _CHANGES.get(self.action):
            return str(text) % {"id": self.item}
        return str(_EVENT_TYPES.get(self.event_type, self.event_type[:40]))


def describe(table: SourceTable, found: SourceRow, row: Row) -> Entry:
    """Returns an entry that says what the row holds. It keeps little of the content, which may be large."""
    entry = Entry(table, found, row.fingerprint, row.event_type)
    if not isinstance(table, History):
        entry.line_ids = list(dict.fromkeys(match.decode() for match in _USER_ID.findall(row.content)))
        entry.private_text = _message_text(row.content)[:_TEXT_LENGTH]
    elif row.content:
        (event,) = payload.parse(payload.body([row.content]))
        entry.action, entry.item = event.action, event.item
        entry.friend, entry.line_ids = event.friend, [event.line_id]
        entry.change = Change(row.id, Subject(row.bot, event.friend, event.item), is_relative=event.is_relative)
        entry.private_text = event.value[:_TEXT_LENGTH]
    return entry


def _message_text(request: bytes) -> str:
    with suppress(ValueError, RecursionError):
        match json.loads(request):
            case {"events": [{"message": {"text": str(text)}}, *_]}:
                return text.encode(errors="replace").decode()  # JSON can hold half of a surrogate pair
    return ""
