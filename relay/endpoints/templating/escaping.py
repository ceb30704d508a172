"""Makes an event's data safe inside the text of a chat message."""

import html
import re
from collections.abc import Callable

# A backslash does not stop these from notifying a whole room, but a space with no width after the @ does.
_ROOM_MENTION = re.compile(r"@(?=everyone|here|channel)", re.IGNORECASE)
_DISCORD_MARKUP = re.compile(r"[\\*_~`|<>#\[\]-]")


def _html(text: str) -> str:
    return html.escape(text, quote=False)


def _without_room_mentions(text: str) -> str:
    return _ROOM_MENTION.sub("@\N{ZERO WIDTH SPACE}", text)


def _slack(text: str) -> str:
    """Slack's mentions and links are in angle brackets. It has no escape for `*` or `_`, which `plain_text` ignores."""
    return _without_room_mentions(_html(text))


def _discord(text: str) -> str:
    return _without_room_mentions(_DISCORD_MARKUP.sub(r"\\\g<0>", text))


ESCAPES: dict[str, Callable[[str], str]] = {"text": str, "html": _html, "slack": _slack, "discord": _discord}


def escape(text: str, kind: str, limit: int | None) -> str:
    """Escapes the text. If the result would be longer than the limit, it ends early, with an ellipsis."""
    convert = ESCAPES[kind]
    if limit is None:
        return convert(text)
    if _length(whole := convert(text[: limit + 1])) <= limit:
        return whole
    # The cut is made in the original, so that it cannot split an escape.
    room = limit - 1
    start = text[:room]
    while (length := _length(escaped := convert(start))) > room:
        start = start[: len(start) * room // length]
    return f"{escaped}…"


def _length(text: str) -> int:
    """Counts UTF-16 code units, the stricter of the two ways in which a service may count characters."""
    return len(text.encode("utf-16-le", errors="surrogatepass")) // 2
