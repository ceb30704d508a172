"""What an integration can add to the console's own pages."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class MenuEntry(NamedTuple):
    """A link in the admin's menu. A model that is registered with the admin is listed without one."""

    section: str
    """The heading that it stands under, such as the `verbose_name` of the integration's app."""
    label: str
    url: str
    permission: str


class Panel(NamedTuple):
    """A template that a page includes, for users who have the permission. It also sees the page's own context."""

    template: str
    context: Mapping[str, Any]
    permission: str = "delivery.view_delivery"


class UnseenRow(NamedTuple):
    """A source row that no worker has taken in yet."""

    id: int
    destination: str
    """Empty if the row names none."""
    written: str
    """Its time, as the source stores it."""
