"""What an operator asks a trace, and how it is typed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from django.utils.translation import gettext as _

from relay.operations import parsing
from relay.text import tidy

PAGE_SIZE = 200
"""The most rows that a trace lists from each table, unless it is told otherwise."""


@dataclass(frozen=True)
class TraceQuery:
    bot: int
    since: datetime
    until: datetime
    friend: int | str | None = None
    """An id in `line_user`, or a LINE user id."""
    after: Mapping[int, int] = field(default_factory=dict)
    """Continues a trace that was cut: for each table's number, the last id that was searched. Others are left out."""
    limit: int = PAGE_SIZE
    only_skipped: bool = False
    """Leaves out the rows whose flag says that they were not skipped."""


def parse_friend(text: str) -> int | str:
    """Reads either id of a friend. Raises `ValueError`."""
    if (number := parsing.number_in_label(text, lambda it: _("Friend %(number)s") % {"number": it})) is not None:
        return number
    cleaned = re.sub(r"(?i)^friend ?", "", tidy(text)).removeprefix("#")
    if re.fullmatch(r"[0-9]{1,18}|[0-9]{1,3}(,[0-9]{3}){1,5}", cleaned):
        return int(cleaned.replace(",", ""))
    if re.fullmatch(r"[Uu][0-9A-Za-z_-]{1,127}", cleaned):
        return f"U{cleaned[1:].lower()}"
    message = _("%(text)r is not a friend. Write L Message's number, or the LINE user id that starts with U.")
    raise ValueError(message % {"text": text[:80]})


def format_position(after: Mapping[int, int]) -> str:
    return ",".join(f"{table}:{row}" for table, row in after.items())


def parse_position(text: str) -> dict[int, int]:
    """Reads what `format_position` wrote. Raises `ValueError`."""
    cleaned = tidy(text)
    if not re.fullmatch(r"[1-3]:[0-9]{1,18}(,[1-3]:[0-9]{1,18}){0,2}", cleaned):
        raise ValueError(_("%(text)r is not a position. Copy the one that the last trace gave.") % {"text": text[:80]})
    return {int(table): int(row) for table, row in re.findall(r"(\d):(\d+)", cleaned)}
