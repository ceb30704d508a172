"""Cleans text that people type or paste. It needs no Django."""

import unicodedata
from collections.abc import Iterator
from itertools import groupby

from relay.transport import trim_url

# Unicode counts these as letters or symbols, but they are drawn as nothing: Hangul fillers and the empty Braille cell.
_BLANKS = "\u115f\u1160\u3164\uffa0\u2800"
_QUOTES = "'\"“”‘’「」"


def tidy(text: str) -> str:
    """Returns an id, a keyword or a time as it was meant.

    Full-width forms become plain ones, and runs of spaces become one. Invisible characters are removed, and so are
    spaces and quotes at both ends. Do not use it on a secret, a URL or free text.
    """
    if text.isascii():  # it has no full-width forms and no invisible characters
        return " ".join(text.split()).strip(f" {_QUOTES}")
    plain = "".join(run if is_digit_sign else unicodedata.normalize("NFKC", run) for is_digit_sign, run in _runs(text))
    return " ".join(without_invisible(plain).split()).strip(f" {_QUOTES}")


def without_invisible(text: str) -> str:
    if text.isascii():
        return text
    return "".join(each for each in text if unicodedata.category(each) != "Cf" and each not in _BLANKS)


def _runs(text: str) -> Iterator[tuple[bool, str]]:
    """Cuts out signs such as ² and ①. As plain digits they could turn a typing mistake into another customer's id."""
    for is_digit_sign, run in groupby(text, lambda character: character.isdigit() and not character.isdecimal()):
        yield is_digit_sign, "".join(run)


def is_visible(character: str) -> bool:
    return character.isprintable() and character not in _BLANKS and bool(trim_url(character))
