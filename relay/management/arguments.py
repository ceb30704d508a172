"""Argument types that several commands share."""

from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import TypeVar

from relay.operations import parsing
from relay.text import tidy

T = TypeVar("T")


def agrees(question: str) -> bool:
    """Asks in the terminal. Anything but a yes is a no."""
    try:
        return tidy(input(f"{question} [y/N] ")).lower() in ("y", "yes")
    except (EOFError, KeyboardInterrupt):
        return False


def argument(read: Callable[[str], T]) -> Callable[[str], T]:
    """Makes a parser into an argparse type that shows the parser's own message, which argparse would replace."""

    def convert(text: str) -> T:
        try:
            return read(text)
        except ValueError as error:
            raise ArgumentTypeError(str(error)) from None

    return convert


host_time = argument(parsing.host_time)
end_time = argument(parsing.end_time)
