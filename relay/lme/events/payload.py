"""Builds and reads the JSON of channel 2. It is built as text, since a dictionary for each row would halve the rate."""

import json
from collections.abc import Mapping, Sequence
from json.encoder import encode_basestring
from typing import NamedTuple

from relay.delivery.integration.channel import Unbuildable
from relay.delivery.records import bodies
from relay.lme.events.actions import RELATIVE_ACTIONS, TAG_ACTIONS, WITHOUT_VALUE
from relay.reasons import Reason, gettext_noop

MOST_PER_REQUEST = 1000
MOST_BYTES = 4 * 1024 * 1024

_OPENING, _CLOSING = b'{"events":[', b"]}"
_UNKNOWN_ACTION = gettext_noop("Action code %(code)s is unknown")
EMPTY_SIZE = len(_OPENING + _CLOSING)


class Event(NamedTuple):
    """One event of a stored body."""

    content: bytes
    friend: int
    line_id: str
    item: int
    """The id of the tag or field."""
    action: str
    value: str

    @property
    def is_relative(self) -> bool:
        return self.action in RELATIVE_ACTIONS


def friend(friend_id: int, line_id: str) -> str:
    """Returns the text with which every event about this friend begins."""
    return f'{{"lmessage_friend_id":{friend_id:d},"line_friend_id":{encode_basestring(line_id)}'


def tag(about: str, code: int, tag_id: int) -> bytes:
    return f'{about},"type":"tag","action":"{_action(TAG_ACTIONS, code)}","tag_ids":[{tag_id:d}]}}'.encode()


def friend_info(
    about: str, actions: Mapping[int, str], code: int, field_id: int, value: bytes | None, option: int | str | None
) -> bytes:
    action = _action(actions, code)
    event = f'{about},"type":"friend_info","action":"{action}","field_id":{field_id:d}'
    if action not in WITHOUT_VALUE:
        event += f',"value":{encode_basestring((value or b"").decode())}'
    if action == "set" and option is not None and option != "":
        event += f',"option_id":{int(option)}'
    return f"{event}}}".encode()


def largest_body() -> int:
    return min(MOST_BYTES, bodies.largest())


def body(events: Sequence[bytes]) -> bytes:
    return _OPENING + b",".join(events) + _CLOSING


def parse(stored_body: bytes) -> list[Event]:
    """Returns the events of a body, each with the very bytes that it has there."""
    return [
        Event(
            json.dumps(event, ensure_ascii=False, separators=(",", ":")).encode(),
            event["lmessage_friend_id"],
            event["line_friend_id"],
            event["tag_ids"][0] if event["type"] == "tag" else event["field_id"],
            event["action"],
            event.get("value", ""),
        )
        for event in json.loads(stored_body)["events"]
    ]


def extended(earlier_body: bytes, events: Sequence[bytes]) -> bytes:
    """Returns a body with more events at its end."""
    return b",".join([earlier_body.removesuffix(_CLOSING), *events]) + _CLOSING


def _action(names: Mapping[int, str], code: int) -> str:
    if code not in names:
        raise Unbuildable(Reason(_UNKNOWN_ACTION, code=code))
    return names[code]
