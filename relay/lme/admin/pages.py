"""What this integration adds to the admin's base: pages that read the host's database."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib import admin
from django.db import DatabaseError
from django.http import Http404, HttpRequest
from django.urls import URLPattern
from django.utils.translation import gettext as _

from relay.console.frame.pages import Pages
from relay.console.frame.responses import database_down
from relay.lme.host.bot_settings import LINE, LME
from relay.lme.models.host import MAIN
from relay.operations import parsing


def parse_bot(text: str) -> int:
    """Reads a bot's id, or a label that the pages print for a bot or for one of its channels."""
    for channel, number in parsing.destination_numbers(text).items():
        if channel in (LINE.name, LME.name):
            return number
    with suppress(ValueError):
        return parsing.number(text)
    raise ValueError(_("“%(text)s” is not a bot's id. Write one whole number.") % {"text": text[:80]})


def bot_label(number: int) -> str:
    return _("Bot %(number)d") % {"number": number}


class HostPages(Pages):
    """Pages on the host's tables. They are gone with `RELAY_CHANNELS` empty, and say so when its database is down."""

    def has_module_permission(self, request: HttpRequest) -> bool:
        return bool(settings.RELAY_CHANNELS) and super().has_module_permission(request)

    def get_urls(self) -> list[URLPattern]:
        patterns = super().get_urls()
        for pattern in patterns:
            pattern.callback = _needs_host(pattern.callback)
        return patterns


def _needs_host(view: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(view)
    def guarded(request: HttpRequest, **kwargs: Any) -> Any:
        if not settings.RELAY_CHANNELS:
            raise Http404("RELAY_CHANNELS is empty")
        try:
            return view(request, **kwargs)
        except DatabaseError as error:
            if not admin.site.has_permission(request):
                raise
            return database_down(request, MAIN, error)

    return guarded
