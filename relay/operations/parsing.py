"""Reads what operators type. Each function raises `ValueError` with a message for them."""

import re
from collections.abc import Callable
from datetime import datetime, time, timedelta
from functools import partial

from django.utils import timezone
from django.utils.dateparse import parse_date, parse_datetime
from django.utils.translation import gettext as _

from relay import languages
from relay.delivery import clock
from relay.delivery.integration.channel import Channel, destination_name
from relay.delivery.integration.config import IntegrationConfig
from relay.delivery.integration.registry import active_integrations, all_integrations
from relay.text import tidy

_UNITS = {"M": "minutes", "H": "hours", "D": "days"}
_QUOTED_LENGTH = 80


def number(text: str) -> int:
    """Reads an id. A comma must separate thousands, since `1,2` more likely means two ids than 12."""
    if not (match := re.fullmatch(r"#?([0-9]{1,18}|[1-9][0-9]{0,2}(?:,[0-9]{3}){1,5})", tidy(text))):
        raise _refusal(_("“%(text)s” is not an id. Write one whole number."), text)
    return int(match[1].replace(",", ""))


def host_time(text: str) -> datetime:
    """Reads a date, a time, `now`, or a span such as `2h` before now. With no zone, it is in the host's."""
    cleaned = tidy(text).upper().replace("/", "-")
    if cleaned == "NOW":
        return clock.now()
    if span := re.fullmatch(r"([0-9]{1,4}) ?([MHD])(?: AGO)?", cleaned):
        return clock.now() - timedelta(**{_UNITS[span[2]]: int(span[1])})
    if re.fullmatch(r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2})?", cleaned):  # a time of today
        cleaned = f"{timezone.localdate(clock.now())} {cleaned}"
    # Pages print a time with the name of its zone, such as JST.
    wall_time, zone = re.fullmatch(r"(.*?)(?: ([A-Z]{3,5}))?", cleaned).groups()  # type: ignore[union-attr]
    parsed = _date_or_time(f"{wall_time}Z" if zone == "UTC" else wall_time)
    if parsed and timezone.is_naive(parsed):
        parsed = timezone.make_aware(parsed)
    if parsed is None or zone not in (None, parsed.tzname()):
        raise _refusal(_("“%(text)s” is not a time. Write it like 2026-12-01 09:00, 2026-12-01, 2h or now."), text)
    return parsed


def destinations(text: str) -> tuple[str, ...]:
    """Reads a destination's name, or a label that pages print. A word that several channels share gives them all."""
    names = [
        destination_name(channel.name, found)
        for integration in all_integrations()
        for channel in integration.channels()
        if (found := _number_on(integration, channel, text)) is not None
    ]
    if names:
        return tuple(names)
    message = _("“%(text)s” is not a destination. Write it like %(examples)s.")
    raise _refusal(message, text, examples=destination_examples())


def destination_examples() -> str:
    """Returns one short way to name a destination for each integration."""
    words = (next(iter(each.typed_names), each.channels()[0].name) for each in active_integrations())
    return ", ".join(f"{word} 12" for word in words)


def number_in_label(text: str, label_of: Callable[[int], str]) -> int | None:
    """Returns the number whose label is this text. Labels in English count too, since History holds those."""
    cleaned = tidy(text).casefold()
    # A customer's name may hold digits too, so both ends of the label are tried.
    numbers = [int(digits) for digits in re.findall("[0-9]+", cleaned) if len(digits) <= 18]
    for candidate in dict.fromkeys(numbers[-1:] + numbers[:1]):
        with languages.english():
            in_english = label_of(candidate)
        if cleaned in (tidy(label).casefold() for label in (in_english, label_of(candidate))):
            return candidate
    return None


def delivery_id(text: str) -> str:
    """Reads a UUID in any letter case, with or without its hyphens and braces."""
    digits = tidy(text).lower().strip("{}").replace("-", "")
    if not (match := re.fullmatch("".join(f"([0-9a-f]{{{length}}})" for length in (8, 4, 4, 4, 12)), digits)):
        raise _refusal(_("“%(text)s” is not a delivery id. That is a UUID, as in the request's headers."), text)
    return "-".join(match.groups())


def _date_or_time(text: str) -> datetime | None:
    try:
        day = parse_date(text)
        parsed = datetime.combine(day, time()) if day else parse_datetime(text)
    except ValueError:
        return None
    return parsed if parsed and 1970 < parsed.year < 9999 else None


def _number_on(integration: IntegrationConfig, channel: Channel, text: str) -> int | None:
    """Returns the number of the channel's destination that the text names, if it names one."""
    match = re.fullmatch(r"([a-z_]*)[ :#]*([0-9]{1,18})", tidy(text).lower())
    if match and match[1] in (channel.name, *integration.typed_names):
        return int(match[2])
    found = number_in_label(text, integration.destination_label)
    return number_in_label(text, partial(_label, channel)) if found is None else found


def _label(channel: Channel, number: int) -> str:
    return channel.describe([number])[number].label


def _refusal(message: str, text: str, **values: str) -> ValueError:
    return ValueError(message % {"text": text[:_QUOTED_LENGTH], **values})
