"""The admin pages for accounts, endpoints and events."""

from collections.abc import Collection

VIEWER: list[str] = []
OPERATOR: list[str] = []


def describe(endpoint_ids: Collection[int]) -> dict[int, tuple[str, str]]:
    return {}
