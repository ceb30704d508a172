"""The ids of source rows that have been found and are not yet taken in, and whose turn it is."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import dataclass
from heapq import nsmallest
from itertools import chain, islice
from typing import Protocol

FoundRow = tuple[int, int, int]
"""A row's id, its bot, and whether it is unwanted. There are too many of them for a named record."""


@dataclass(frozen=True)
class BatchSizes:
    """How many rows intake handles at once."""

    page: int
    """The most that one query finds."""
    remembered: int
    """No further page is read while this many are waiting."""
    burst: int
    """A bot with this many waiting is left out of the search for other bots' rows."""
    step: int
    """The most that one transaction takes in."""
    skipped: int = 4000
    """The most that one step skips."""


ONE_ROW_A_REQUEST = BatchSizes(page=5000, remembered=50_000, burst=100, step=500)
PACKED_ROWS = BatchSizes(page=50_000, remembered=200_000, burst=1000, step=4000)


class WaitingRows:
    """Bots that have not had a turn yet go first, the one with the fewest rows ahead. After that, bots take turns."""

    def __init__(self, taken: Container[int] = ()) -> None:
        self._taken = taken
        """Rows that a search finds again, because their flag is postponed."""
        self._new: dict[int, list[int]] = {}
        self._served: dict[int, list[int]] = {}
        self.unwanted: set[int] = set()
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def ids_of(self, bot: int) -> Sequence[int]:
        """Returns a bot's rows in id order."""
        return self._new.get(bot) or self._served.get(bot) or ()

    def next_bots(self, limit: int) -> list[int]:
        """Returns the bots that have rows, in the order of their turns."""
        newcomers = nsmallest(limit, self._new, key=lambda bot: len(self._new[bot]))
        return list(islice(chain(newcomers, self._served), limit))

    def is_half_full(self, sizes: BatchSizes) -> bool:
        """Whether bursts must wait, so that the other half is left for the rows of other bots."""
        return self._count >= sizes.remembered // 2

    def bursts(self, sizes: BatchSizes) -> list[int]:
        """Returns the bots that have many rows. Where thousands have a backlog each, far fewer rows count as many."""
        by_bot, many = self._new | self._served, sizes.burst
        if self.is_half_full(sizes):
            average = self._count // len(by_bot)
            many = min(many, max(average // 2, 2))
        return [bot for bot, ids in by_bot.items() if len(ids) >= many and bot is not None]

    def has_rows_up_to(self, last: int) -> bool:
        return any(ids[0] <= last for ids in chain(self._new.values(), self._served.values()))

    def add(self, rows: Iterable[FoundRow], *, had_turns: bool = False) -> None:
        """Takes rows in id order. Those that are waiting already are ignored."""
        by_bot = defaultdict(list)
        for pk, bot, unwanted in rows:
            if pk in self._taken:
                continue
            by_bot[bot].append(pk)
            if unwanted:
                self.unwanted.add(pk)
        for bot, found in by_bot.items():
            queue = self._served if bot in self._served or (had_turns and bot not in self._new) else self._new
            known = queue.get(bot, [])
            queue[bot] = sorted({*known, *found}) if known and found[0] <= known[-1] else known + found
            self._count += len(queue[bot]) - len(known)

    def end_turn(self, bot: int, last: int, kept_back: Collection[int] = ()) -> None:
        """Forgets the bot's rows up to this id, except those that are kept back, and sends it to the back."""
        ids = self._new.pop(bot, None) or self._served.pop(bot)
        end = bisect_right(ids, last)
        self.unwanted.difference_update(ids[:end])
        if rest := sorted(kept_back) + ids[end:]:
            self._served[bot] = rest
        self._count -= len(ids) - len(rest)


class RowFinder(Protocol):
    """Finds the rows that intake has yet to deal with."""

    def find(self, waiting: WaitingRows) -> bool:
        """Adds to the waiting rows. Returns True if calling it again at once may find more."""

    def has_more(self, bot: int) -> bool:
        """Returns whether the bot may have rows behind those that are waiting."""

    def restart(self) -> None:
        """Forgets how far it has searched, because the waiting rows were dropped."""

    def position(self) -> int:
        """Returns the id up to which rows are not counted as unseen."""

    def may_revisit(self, ids: Collection[int]) -> Collection[int]:
        """Returns those that could be found again, so that their links must be kept."""
