"""Digests that find an account's events by their uid, channels and tags. They are exact in letter case."""

from collections.abc import Iterable

from relay.endpoints.formats.values import digest


def uid_digest(account_id: int, uid: str) -> str:
    return digest(f"{account_id}:uid:{uid}")


def channel_digest(account_id: int, channel: str) -> str:
    return digest(f"{account_id}:channel:{channel}")


def tag_digest(account_id: int, tag: str) -> str:
    return digest(f"{account_id}:tag:{tag}")


def digests(account_id: int, channels: Iterable[str], tags: Iterable[str]) -> list[str]:
    """Returns the `digest` of each `EventLabel` of an event with these channels and tags."""
    return [channel_digest(account_id, each) for each in channels] + [tag_digest(account_id, each) for each in tags]
