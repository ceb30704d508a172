"""What an integration can add to the console's own pages."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class MenuEntry(NamedTuple):
    """A link in the admin's menu. A model that is registered with the admin is listed without one."""

    label: str
    url: str
    permission: str


class Panel(NamedTuple):
    """A template that the overview includes. It also sees the page's own context."""

    template: str
    context: Mapping[str, Any]


class UnseenRow(NamedTuple):
    """A source row that no worker has taken in yet."""

    id: int
    destination: str
    """Empty if the row names none."""
    written: str
    """Its time, as the source stores it."""
