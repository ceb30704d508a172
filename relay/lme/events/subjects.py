"""The ordering keys of channel 2. An event's subject is its friend, and its tag or field."""

from collections.abc import Iterable

from django.conf import settings

_ITEM_BITS = 30
_ITEM_MASK, _FRIEND_MASK = (1 << _ITEM_BITS) - 1, (1 << 32) - 1

REPLAYS = 0
"""The key that all of a bot's replayed requests share, so that they go one at a time."""


def key(table: int, friend: int, item: int) -> int:
    """Returns a subject's key. Huge ids are cut, which could only make two subjects share a key."""
    return ((friend & _FRIEND_MASK) << _ITEM_BITS | item & _ITEM_MASK) << 2 | table


def friend_of(subject_key: int) -> int:
    return subject_key >> _ITEM_BITS + 2


def key_set(table: int, subject_keys: Iterable[int]) -> set[int]:
    """Returns the keys of a request. With `RELAY_LME_ORDERED`, its table's number is one of them."""
    return {*subject_keys, table} if settings.RELAY_LME_ORDERED else set(subject_keys)
