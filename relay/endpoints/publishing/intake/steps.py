"""Shares a worker's intake among accounts. Each step is short, so a burst or a large fan-out delays nobody else."""

import logging
from collections import OrderedDict
from collections.abc import Sequence
from itertools import islice, zip_longest
from math import ceil
from time import monotonic

from relay.endpoints.publishing import fan_out_steps
from relay.endpoints.publishing.intake import backlog, outbox
from relay.endpoints.publishing.intake.awaited import AwaitedNames
from relay.endpoints.publishing.intake.backlog import Owner
from relay.endpoints.publishing.intake.outbox import WaitingRow

logger = logging.getLogger(__name__)

MAX_ROWS = 250
_MAX_BYTES = 1024 * 1024
_MAX_OWNERS = 50
_SLOW_SEARCH_SECONDS = 0.05
_FAILED_FAN_OUT_WAIT_SECONDS = 30


class Intake:
    """Chooses a worker's next step. What it remembers only decides who is served next: all work is in the database."""

    def __init__(self) -> None:
        self._owners: OrderedDict[Owner, int] = OrderedDict()
        """Owners of outbox rows, the next to be served first, each with the id of its first row when it was found."""
        self._fanning_out: list[int] = []
        """Accounts with parts of a fan-out, the next to be served first."""
        self._retry_fan_out_at: dict[int, float] = {}
        self._steps_since_fan_out = 0
        self._next_search_at = 0.0
        self._row_limit = MAX_ROWS
        self._awaited = AwaitedNames()

    def step(self) -> int:
        """Takes in some rows, or continues a fan-out. Returns 0 if nothing could be done, which costs one query."""
        if monotonic() < self._next_search_at and (count := self._work(has_newcomers=False)):
            return count
        return self._work(has_newcomers=self._search())

    def _work(self, has_newcomers: bool) -> int:
        """Rows and fan-outs alternate. New owners may go ahead of a fan-out, but only once in a row."""
        if self._steps_since_fan_out > (1 if has_newcomers else 0):
            return self._continue_fan_out() or self._take_rows()
        return self._take_rows() or self._continue_fan_out()

    def _search(self) -> bool:
        """Looks for new work, and returns whether it found new owners of rows."""
        started = monotonic()
        found = backlog.find_owners(self._owners)
        if found.has_awaiting_rows and self._awaited.release_rows():
            found = backlog.find_owners(self._owners)
        # With very many owners the search is slow. It then gets at most half of the time.
        if (duration := monotonic() - started) > _SLOW_SEARCH_SECONDS:
            self._next_search_at = monotonic() + duration

        new_owners = [owner for owner in found.first_rows if owner not in self._owners]
        self._owners.update((owner, found.first_rows[owner]) for owner in new_owners)
        # Newcomers go first, but they leave half of a step to those who were waiting.
        for owner in new_owners[: _MAX_OWNERS // 2]:
            self._owners.move_to_end(owner, last=False)

        place = {account: index for index, account in enumerate(self._fanning_out)}
        self._fanning_out = sorted(found.fanning_out, key=lambda account: place.get(account, -1))
        return bool(new_owners)

    def _continue_fan_out(self) -> int:
        """Takes a step of the next account's fan-out. Returns 0 if no account has one to take."""
        now = monotonic()
        self._retry_fan_out_at = {account: at for account, at in self._retry_fan_out_at.items() if at > now}
        for account in [each for each in self._fanning_out if each not in self._retry_fan_out_at]:
            self._fanning_out.remove(account)
            self._fanning_out.append(account)
            self._steps_since_fan_out = 0
            try:
                if parts := fan_out_steps.take_step(account):
                    return parts
            except Exception as error:
                # The parts stay, since their event was accepted. The other accounts go on meanwhile.
                if not outbox.may_be_caused_by_content(error):
                    raise
                self._retry_fan_out_at[account] = now + _FAILED_FAN_OUT_WAIT_SECONDS
                logger.exception("The fan-out of account %d failed, and will be tried again", account)
        return 0

    def _take_rows(self) -> int:
        """Takes in the rows of the next owners who have any, and returns how many."""
        for _ in range(ceil(len(self._owners) / _MAX_OWNERS)):
            if rows := self._choose_rows():
                self._steps_since_fan_out += 1
                return self._take(rows)
        return 0

    def _choose_rows(self) -> list[tuple[Owner, WaitingRow]]:
        """Deals out the oldest rows of the next owners: everyone's first row, then everyone's second, and so on."""
        names = backlog.names_of(list(islice(self._owners, _MAX_OWNERS)))
        owners = []
        for owner in names:
            if names[owner].isdisjoint(self._fanning_out):
                owners.append(owner)
            else:  # its rows could not be sent before its fan-out ends
                self._owners.move_to_end(owner)
        if not owners:
            return []
        share = max(self._row_limit // len(owners), 1)
        oldest = backlog.oldest_rows([(names[owner], self._owners[owner]) for owner in owners], share + 1)
        dealt = []
        for owner, rows in zip(owners, oldest, strict=True):
            dealt.append([(owner, row) for row in rows[:share]])
            if len(rows) <= share:  # a search finds the owner again if this step leaves some of its rows
                del self._owners[owner]
        return [each for one_round in zip_longest(*dealt) for each in one_round if each]

    def _take(self, chosen: Sequence[tuple[Owner, WaitingRow]]) -> int:
        # An account that is named in both ways has had its rows dealt twice.
        owner_of = {row: owner for owner, row in chosen}
        rows = _within_byte_limit(list(owner_of))
        count = outbox.take(rows)
        for row in rows[:count]:
            if owner_of[row] in self._owners:
                self._owners.move_to_end(owner_of[row])
        # Rows that were read and did not fit were wasted work, so the next step reads fewer.
        self._row_limit = count if count < len(rows) else min(2 * self._row_limit, MAX_ROWS)
        return count


def _within_byte_limit(rows: Sequence[WaitingRow]) -> list[WaitingRow]:
    """Returns the first rows, with the one that crosses the limit, so that a large row is never passed over."""
    fitting, total = [], 0
    for row in rows:
        fitting.append(row)
        total += row.size
        if total >= _MAX_BYTES:
            break
    return fitting
