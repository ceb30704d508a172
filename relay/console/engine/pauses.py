"""Pausing, which keeps the backlog, and resuming."""

from contextlib import suppress

from django.contrib import admin, messages
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relay.console.display import links
from relay.console.frame.actions import Action, NothingDone
from relay.console.frame.pages import Pages
from relay.console.frame.responses import show
from relay.delivery.integration.channel import channel_of, number_of
from relay.delivery.integration.registry import all_channels
from relay.delivery.models import Pause, Queued
from relay.delivery.queue import controls
from relay.operations import parsing
from relay.text import tidy


class PauseAction(Action):
    def named(self) -> list[str]:
        """Returns the destinations of the request. Everything must be named, so an empty field cannot stop it all."""
        names: list[str] = []
        for text in self.request.POST.getlist("destination", [""]):
            try:
                is_everything = tidy(text).casefold() in ("everything", _("Everything").casefold())
                names += [Pause.EVERYTHING] if is_everything else parsing.destinations(text)
            except ValueError as error:
                raise NothingDone(str(error)) from None
        return names

    def record_destinations(self, names: list[str], message: str) -> None:
        """Records their plain names. A label may hold a customer's name, which must not outlive the account."""
        self.pages.record(self.request, [("", name or "Everything") for name in names], message)


class StartPause(PauseAction):
    name, label, permission = "pause", gettext_lazy("Pause"), "delivery.add_pause"

    def perform(self, subject: None) -> None:
        names = self.named()
        if unknown := _unknown(names):
            problem = _("Nothing was paused. There is no such destination: %(names)s.")
            raise NothingDone(problem % {"names": _labels(unknown)})
        changed = [name for name in names if controls.pause(name, by=self.request.user.get_username())]
        if not changed:
            raise NothingDone(_("Nothing was done. Paused already: %(names)s.") % {"names": _labels(names)})
        self.record_destinations(changed, "Paused.")
        messages.success(self.request, _("Paused: %(names)s.") % {"names": _labels(changed)})


class Resume(PauseAction):
    name, label, permission = "resume", gettext_lazy("Resume"), "delivery.delete_pause"

    def perform(self, subject: None) -> None:
        names = self.named()
        if not (changed := [name for name in names if controls.resume(name)]):
            raise NothingDone(_("Nothing was done. Not paused: %(names)s.") % {"names": _labels(names)})
        self.record_destinations(changed, "Resumed.")
        messages.success(self.request, _("Resumed: %(names)s.") % {"names": _labels(changed)})
        still_paused = controls.paused()
        if Pause.EVERYTHING in still_paused:
            messages.warning(self.request, _("Nothing is sent yet, because everything is paused."))
        elif still_paused and Pause.EVERYTHING in changed:
            warning = _("Destinations that have a pause of their own stay paused: %(count)s.")
            messages.warning(self.request, warning % {"count": len(still_paused)})


def _unknown(names: list[str]) -> list[str]:
    """Returns those that neither exist nor have a backlog. A pause must also work while the host's database is down."""
    unknown: list[str] = []
    for channel in all_channels().values():
        by_number = {number_of(name): name for name in names if channel_of(name) == channel.name}
        if by_number and channel.enabled:
            with suppress(DatabaseError):
                existing = channel.existing(by_number)
                unknown += [name for number, name in by_number.items() if number not in existing]
    return [] if Queued.objects.filter(destination__in=unknown).exists() else unknown


def _labels(names: list[str]) -> str:
    places = links.places(names)
    return ", ".join(places[name].label for name in names)


@admin.register(Pause)
class PausePages(Pages):
    action_classes = (StartPause, Resume)
    menu_name = gettext_lazy("Pauses")

    def list_page(self, request: HttpRequest) -> HttpResponse:
        pauses = list(Pause.objects.order_by("destination"))
        return show(
            request,
            "console/pauses.html",
            self.list_title(),
            pauses=links.with_places(pauses),
            example=parsing.destination_examples(),
            all_paused=any(pause.destination == Pause.EVERYTHING for pause in pauses),
        )
