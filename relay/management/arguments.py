"""Argument types that several commands share."""

import unicodedata
from argparse import ArgumentTypeError
from datetime import datetime, time

from django.utils import timezone
from django.utils.dateparse import parse_date, parse_datetime

from relay.delivery import clock


def moment(text: str) -> datetime:
    """A date, a time or `now`. One with no offset is on the host's wall clock."""
    cleaned = " ".join(unicodedata.normalize("NFKC", text).strip(" \t\r\n'\"").upper().replace("/", "-").split())
    if cleaned == "NOW":
        return clock.now()
    try:
        day = parse_date(cleaned)
        parsed = datetime.combine(day, time()) if day else parse_datetime(cleaned)
    except ValueError:
        parsed = None
    if parsed is None or not 1970 < parsed.year < 9999:
        raise ArgumentTypeError(f"{text!r} is not a time. Write it like '2026-12-01 09:00', 2026-12-01 or now.")
    return parsed if timezone.is_aware(parsed) else timezone.make_aware(parsed)
