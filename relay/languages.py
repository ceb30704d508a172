"""Chooses the language of pages and e-mails.

English is active unless something here activates another language. That is why the APIs, logs and commands stay in
English, even where they share a translated message with a page.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import datetime

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.middleware.locale import LocaleMiddleware
from django.utils import formats, timezone, translation

from relay import reasons

_TRANSLATED_PATHS = ("/admin/", "/portal/")


def use(language: str) -> AbstractContextManager[None]:
    """Translates the texts inside a `with` block, such as an e-mail's. An empty language means English."""
    return translation.override(language or settings.LANGUAGE_CODE)


def english() -> AbstractContextManager[None]:
    """Keeps the texts inside a `with` block in English, for what a page stores or logs."""
    return use("")


def translate_reason(reason: str) -> str:
    """Writes a reason, which may have been stored, in the active language."""
    return reasons.render(reason, translation.gettext)


def zoned_time(time: datetime) -> str:
    """Writes a time in the current time zone, with that zone: 2026-10-13 18:05:00 JST."""
    return formats.date_format(timezone.localtime(time), "DATETIME_FORMAT")


def middleware(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[..., object]:
    """Serves the admin and the portal in the remembered language, or else in the browser's."""
    translated = LocaleMiddleware(get_response)

    def respond(request: HttpRequest) -> object:
        # Django leaves a request's language active in its thread. The block restores English for the next request.
        with english():
            return translated(request) if request.path_info.startswith(_TRANSLATED_PATHS) else get_response(request)

    return respond
