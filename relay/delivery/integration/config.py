"""The app config by which an integration registers itself."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from django.apps import AppConfig

if TYPE_CHECKING:
    from relay.delivery.integration.channel import Channel


class IntegrationConfig(AppConfig):
    """The config of an app that brings channels. A subclass sets `default = True`, so that Django chooses it."""

    default = False

    def channels(self) -> Sequence["Channel"]:
        """Returns a new object for each of the app's channels."""
        raise NotImplementedError
