"""Tells the worker in this process about new work as soon as it is committed, so that it need not wait for a poll."""

from collections.abc import Callable, Collection
from enum import Enum, auto
from functools import partial

from django.db import transaction

DueLane = tuple[str, int]
"""A destination, and one of its lanes in which something is due."""


class News(Enum):
    """How a worker learns that lanes have work."""

    ONE_QUEUED = auto()
    """This process has just queued a single event in each."""
    SEVERAL_QUEUED = auto()
    FELL_DUE = auto()
    """A poll found work that has only just fallen due."""
    STILL_DUE = auto()
    """A search found work of any age."""


listeners: list[Callable[[Collection[DueLane], News], None]] = []
"""A worker adds its own while it runs. Other processes have none."""


def announce(lanes: Collection[DueLane], news: News) -> None:
    for listener in listeners:
        transaction.on_commit(partial(listener, lanes, news))
