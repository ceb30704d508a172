"""The app config by which an integration registers itself, and gives what belongs to it as a whole."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from django.apps import AppConfig

from relay.delivery.integration.findings import CheckContext, Problem, Sample, Section
from relay.delivery.integration.page_parts import MenuEntry, Panel

if TYPE_CHECKING:
    from relay.delivery.integration.channel import Channel


class IntegrationConfig(AppConfig):
    """The config of an app that brings channels. A subclass sets `default = True`, so that Django chooses it.

    Django imports a config before any model, so its methods import what they need.
    """

    default = False

    typed_names: Sequence[str] = ()
    """Words before a number that name that destination on all of its channels. An empty one accepts a bare number."""

    # What `migrate` gives to the admin's groups. Each group also has the permissions of the one before it.
    viewer_permissions: Sequence[str] = ()
    support_permissions: Sequence[str] = ()
    operator_permissions: Sequence[str] = ()

    def channels(self) -> Sequence["Channel"]:
        """Returns a new object for each of the app's channels."""
        raise NotImplementedError

    def checks(self, context: CheckContext) -> Iterable[Section]:
        """Returns its part of `relay_check`."""
        return ()

    def purge(self, before: datetime) -> Iterable[int]:
        """Removes its own records from before a time, and yields the size of every small batch."""
        return ()

    def destination_label(self, number: int) -> str:
        """Returns how its pages name a destination with no channel or customer, such as `Bot 12`."""
        return ""

    def destinations_matching(self, text: str) -> Collection[str] | None:
        """Returns the destinations of a customer's name or of a URL, or None if the text is neither."""
        return None

    def menu_entries(self) -> Iterable[MenuEntry]:
        """Returns links for its part of the admin's menu. It is called for every page, so it must run no query."""
        return ()

    def overview_panels(self) -> Iterable[Panel]:
        return ()

    # These two read only the relay's own database, since they must answer while another one hangs.

    def warnings(self) -> Iterable[Problem]:
        """Returns what is wrong now, for the overview, `relay_status` and the alerts."""
        return ()

    def metrics(self) -> Iterable[Sample]:
        """Returns its own values for `/metrics`."""
        return ()
