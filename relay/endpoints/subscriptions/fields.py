"""Checks an endpoint's simple fields. Each function returns the value to store, or raises `Invalid`."""

import json
import re
from typing import Any

from django.conf import settings
from django.utils.translation import gettext as _

from relay.delivery import network
from relay.endpoints.errors import Invalid
from relay.endpoints.formats import values
from relay.endpoints.formats.values import UNSTORABLE, quoted
from relay.languages import translate_reason
from relay.text import is_visible, tidy
from relay.transport import Refused, trim_url

MAX_URL_LENGTH = 2048
MAX_DESCRIPTION_LENGTH = 500
MAX_UID_LENGTH = 256
MAX_CHANNELS = 10
MAX_CHANNEL_LENGTH = 128
MAX_METADATA_BYTES = 4096
MAX_THROTTLE_RATE = 65_535

ID_PREFIX = "ep_"
"""The platform API's ids of endpoints start with this, so no uid may."""

_UID = re.compile(r"[A-Za-z0-9_.-]+")
_CHANNEL = re.compile(r"[A-Za-z0-9_.:+-]+")
_SEPARATORS = re.compile(r"[\s,;\N{IDEOGRAPHIC COMMA}]+")
_QUOTES = "'\"<>\u2018\u2019\u201c\u201d"


def clean_text(given: Any, field: str, max_length: int) -> str:
    """Returns free text, such as a name, trimmed. It may be empty, but not made of invisible characters only."""
    text = values.text(given, field, max_length)
    if text and not any(map(is_visible, text)):
        raise Invalid(field, _("holds only invisible characters"))
    return text


def split_list(text: str, field: str) -> list[str]:
    """Splits what someone typed into a form at commas, spaces and line ends."""
    words = [word for part in _SEPARATORS.split(tidy(text)) if (word := tidy(part))]
    if text.strip() and not words:
        # An empty list means "everything", which is not what this person asked for.
        raise Invalid(field, _("holds only separators, and no name"))
    return words


def clean_url(given: Any) -> str:
    """Checks a URL by the address rules. It may look up the host, so hold no lock while you call it."""
    if not isinstance(given, str) or not given.strip():
        raise _invalid_url(_("is required, as a string"))
    url = _trim_pasted(given) if len(given) <= 2 * MAX_URL_LENGTH else given
    if len(url) > MAX_URL_LENGTH:
        raise _invalid_url(_("is longer than %(limit)d characters") % {"limit": MAX_URL_LENGTH})
    try:
        network.rules().check(url, allow_http=settings.RELAY_ALLOW_HTTP)
    except Refused as refused:
        raise _invalid_url(translate_reason(str(refused))) from None
    if not all(map(is_visible, url)):
        raise _invalid_url(_("holds a space or an invisible character. Remove it, or percent-encode it"))
    return url


def clean_description(given: Any) -> str:
    return "" if given is None else clean_text(given, "description", MAX_DESCRIPTION_LENGTH)


def clean_uid(given: Any) -> str:
    uid = "" if given is None else tidy(clean_text(given, "uid", MAX_UID_LENGTH))
    if uid and (len(uid) > MAX_UID_LENGTH or not _UID.fullmatch(uid) or not uid.strip(".")):
        raise Invalid("uid", _("can hold only letters, digits and the signs - _ ."))
    if uid.startswith(ID_PREFIX):
        raise Invalid("uid", _("cannot start with %(prefix)s, as ids do") % {"prefix": ID_PREFIX})
    return uid


def clean_channels(given: Any) -> list[str]:
    """Checks the channels of an endpoint or of an event. They are case-sensitive."""
    if given is None:
        return []
    if not isinstance(given, list):
        raise Invalid("channels", _("must be a list of strings"))
    if len(given) > MAX_CHANNELS:
        raise Invalid("channels", _("can have at most %(limit)d channels") % {"limit": MAX_CHANNELS})
    names = [tidy(clean_text(name, "channels", MAX_CHANNEL_LENGTH)) for name in given]
    for name in names:
        if len(name) > MAX_CHANNEL_LENGTH or not _CHANNEL.fullmatch(name):
            problem = _("%(name)s is not a channel, which has only letters, digits and the signs - _ . : +")
            raise Invalid("channels", problem % {"name": quoted(name)})
    return list(dict.fromkeys(names))


def clean_metadata(given: Any) -> dict[str, str]:
    if given is None or given == []:  # PHP writes an empty object as []
        return {}
    if not isinstance(given, dict) or not all(isinstance(value, str) for value in given.values()):
        raise Invalid("metadata", _("must be an object whose values are strings"))
    if any(UNSTORABLE.search(key + value) for key, value in given.items()):
        raise Invalid("metadata", _("holds a NUL or half of a surrogate pair"))
    if len(json.dumps(given, ensure_ascii=False, separators=(",", ":")).encode()) > MAX_METADATA_BYTES:
        raise Invalid("metadata", _("can have at most %(limit)d bytes") % {"limit": MAX_METADATA_BYTES})
    return given


def clean_throttle_rate(given: Any) -> int | None:
    if given is None:
        return None
    if isinstance(given, bool) or not isinstance(given, int) or not 1 <= given <= MAX_THROTTLE_RATE:
        raise Invalid("throttle_rate", _("must be a whole number from 1 to %(limit)d") % {"limit": MAX_THROTTLE_RATE})
    return given


def clean_flag(given: Any, field: str) -> bool:
    if not isinstance(given, bool):
        raise Invalid(field, _("must be true or false"))
    return given


def _trim_pasted(url: str) -> str:
    """Removes the spaces, invisible characters and pair of quotes that come along when a URL is pasted."""
    url = trim_url(url)
    if len(url) > 1 and url[0] in _QUOTES and url[-1] in _QUOTES:
        return trim_url(url[1:-1])
    return url


def _invalid_url(problem: str) -> Invalid:
    return Invalid("url", problem, "invalid_url")
