"""Reads what operators type. Each function raises `ValueError` with a message for them."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, time, timedelta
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
# Ways to write a date, a time or a span, each with its plain form. They apply in this order, to upper-case text.
_SPELLINGS = (
    (r"^([0-9]+) ?(?:分前|PHÚT TRƯỚC)$", r"\1M"),
    (r"^([0-9]+) ?(?:時間前|GIỜ TRƯỚC)$", r"\1H"),
    (r"^([0-9]+) ?(?:日前|NGÀY TRƯỚC)$", r"\1D"),
    (r"^([0-9]{4}) ?[年/.ー−‐] ?([0-9]{1,2}) ?[月/.ー−‐] ?([0-9]{1,2})", r"\1-\2-\3"),
    (r"^(?:NGÀY )?([0-9]{1,2}) THÁNG ([0-9]{1,2}),? (?:NĂM )?([0-9]{4})", r"\3-\2-\1"),
    (r" ?(?:日 ?\(.\)|日|\(.\)) ?", " "),  # the day of the week may follow in brackets
    (r"([0-9]{1,2}) ?時$", r"\1:00"),
    (r"([0-9]{1,2}) ?(?:時|H|GIỜ) ?([0-9]{1,2}) ?(?:分|PHÚT)?", r"\1:\2 "),
    (r" +([0-9]{1,2}) ?秒", r":\1"),
)


def number(text: str) -> int:
    """Reads an id. A comma must separate thousands, since `1,2` more likely means two ids than 12."""
    if not (match := re.fullmatch(r"#?([0-9]{1,18}|[1-9][0-9]{0,2}(?:,[0-9]{3}){1,5})", tidy(text))):
        raise _refusal(_("“%(text)s” is not an id. Write one whole number."), text)
    return int(match[1].replace(",", ""))


def host_time(text: str) -> datetime:
    """Reads a date, a time, `now`, or a span such as `2h` before now. With no zone, it is in the host's."""
    return _period(text)[0]


def end_time(text: str) -> datetime:
    """Reads the end of a range, and returns the last moment in it: `14:05` includes that minute, and a date its day."""
    return _period(text)[1]


def destinations(text: str) -> tuple[str, ...]:
    """Reads a destination's name, or a label that pages print. A word that several channels share gives them all."""
    if numbers := destination_numbers(text):
        return tuple(destination_name(channel, found) for channel, found in numbers.items())
    message = _("“%(text)s” is not a destination. Write it like %(examples)s.")
    raise _refusal(message, text, examples=destination_examples())


def destination_numbers(text: str) -> dict[str, int]:
    """Returns, by channel, the number of the destination that the text names. It may name none."""
    return {
        channel.name: found
        for integration in all_integrations()
        for channel in integration.channels()
        if (found := _number_on(integration, channel, text)) is not None
    }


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


def _period(text: str) -> tuple[datetime, datetime]:
    """Returns the first and last moment that a typed time stands for, in UTC.

    When clocks go back, an hour comes twice. A time in it stands for both, unless it names its zone.
    """
    plain = tidy(text).upper()
    for spelling, plain_form in _SPELLINGS:
        plain = " ".join(re.sub(spelling, plain_form, plain).split())
    now = clock.now()
    if plain == "NOW":
        return now, now
    if span := re.fullmatch(r"([0-9]{1,4}) ?([MHD])(?: AGO)?", plain):
        moment = now - timedelta(**{_UNITS[span[2]]: int(span[1])})
        return moment, moment
    if re.match(r"[0-9]{1,2}:", plain):  # a time of today
        plain = f"{timezone.localdate(now)} {plain}"
    # Pages print a time with the name of its zone, such as JST.
    wall_time, zone = re.fullmatch(r"(.*?)(?: ([A-Z]{3,5}))?", plain).groups()  # type: ignore[union-attr]
    start = _date_or_time(f"{wall_time}Z" if zone == "UTC" else wall_time)
    if start is None or not (starts := _moments(start, zone)):
        raise _refusal(_("“%(text)s” is not a time. Write it like 2026-12-01 09:00, 2026-12-01, 2h or now."), text)
    end = start + _precision(wall_time) - timedelta.resolution
    return min(starts), max(_moments(end, zone) or _moments(end, None))


def _date_or_time(text: str) -> datetime | None:
    try:
        day = parse_date(text)
        parsed = datetime.combine(day, time()) if day else parse_datetime(text)
    except ValueError:
        return None
    return parsed if parsed and 1970 < parsed.year < 9999 else None


def _moments(wall_time: datetime, zone_name: str | None) -> list[datetime]:
    """Returns the moments at which a clock shows this time, and this name of a zone if one is given."""
    zone = wall_time.tzinfo or timezone.get_current_timezone()
    readings = [wall_time.replace(tzinfo=zone, fold=fold) for fold in (0, 1)]
    return [reading.astimezone(UTC) for reading in readings if zone_name in (None, reading.tzname())]


def _precision(text: str) -> timedelta:
    """Returns the smallest unit that a valid date or time names."""
    if parse_date(text):
        return timedelta(days=1)
    if re.search(r"[.,][0-9]", text):
        return timedelta.resolution
    has_seconds = re.search(r"[T ](?:[0-9]+:[0-9]+:|[0-9]{6})", text)
    return timedelta(seconds=1) if has_seconds else timedelta(minutes=1)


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
