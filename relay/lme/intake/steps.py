"""Takes a source table's rows in, in short steps in which bots take turns.

No transaction spans the databases, so each step can be repeated: read without locking, commit deliveries and
links in our database, then flag the rows in the host's.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from time import monotonic

from django.db import IntegrityError

from relay.delivery.queue import reports
from relay.lme import links
from relay.lme.host import bot_settings
from relay.lme.host.tables import BYTES_PER_READ, SourceTable
from relay.lme.intake.packing import Packer
from relay.lme.intake.waiting_rows import BatchSizes, RowFinder, WaitingRows
from relay.lme.skip_reasons import SkipRecorder
from relay.lme.writeback.flags import FLAG_OF, Flag, Flags

_BOTS_PER_STEP = 500
_STALE_SECONDS = 5
# A bot with no more rows than this has no backlog. Such bots get a step of their own, which is quick.
_FEW_ROWS = 20
# For this long after such a step, the steps of backlogs are short, so that the next such bot hardly waits.
_SHORT_STEPS_SECONDS, _SHORT_STEP_SHARE = 10, 0.2

Turns = dict[int, Sequence[int]]
"""The ids that each bot has in a step."""


class IntakeSteps:
    def __init__(
        self,
        columns: bot_settings.ChannelColumns,
        table: SourceTable,
        sizes: BatchSizes,
        finder: RowFinder,
        packer: Packer,
        flags: Flags,
    ) -> None:
        self._columns, self._table, self._sizes = columns, table, sizes
        self._finder, self._packer, self._flags = finder, packer, flags
        self._skip_recorder = SkipRecorder(table.number)
        self._waiting = WaitingRows(flags.postponed.ids)
        self._row_limit = sizes.step
        self._stepped_at = self._short_steps_until = 0.0
        self._last_step_was_for_few = False

    def run_one(self) -> int:
        """Returns how many rows it dealt with. It returns 0 only if there is nothing that it can do now."""
        if monotonic() - self._stepped_at > _STALE_SECONDS:  # another worker has probably dealt with what was waiting
            self._restart()
        try:
            count = self._find_and_step()
            self._flags.mark(self._flags.postponed.pop_due(everything=not count), Flag.TAKEN)
            return count
        except IntegrityError:  # another worker is on the same rows, and a new search will show how far it got
            self._restart()
            return 1
        finally:
            self._stepped_at = monotonic()

    def _restart(self) -> None:
        self._waiting = WaitingRows(self._flags.postponed.ids)
        self._finder.restart()

    def _find_and_step(self) -> int:
        may_find_more = self._finder.find(self._waiting)
        if not self._waiting:
            return int(may_find_more)
        # A step deals with nothing if the host has locked all of its rows. The rows behind them must still be tried.
        count_before = None
        while self._waiting and len(self._waiting) != count_before:
            count_before = len(self._waiting)
            if count := self._step():
                return count
        return 0

    def _step(self) -> int:
        bots = self._next_bots()
        # A skip is final, so the settings are read after the rows were.
        targets = bot_settings.targets(self._columns, bots)
        to_skip = self._turns_to_skip([bot for bot in bots if targets[bot].skip_reason])
        to_send = self._cut_by_bytes(self._turns_to_send([bot for bot in bots if not targets[bot].skip_reason]))
        turns = to_skip | to_send
        self._skip_recorder.record({bot: ids[0] for bot, ids in turns.items()}, targets)

        unwanted = self._waiting.unwanted
        wanted = [pk for ids in to_send.values() for pk in ids if pk not in unwanted]
        skipped = [pk for bot, ids in turns.items() for pk in ids if bot in to_skip or pk in unwanted]
        more_to_come = {bot for bot, ids in to_send.items() if self._has_more(bot, len(ids))}
        taken, kept_back = self._take(wanted, more_to_come)
        count = taken + self._skip(skipped)
        for bot, ids in turns.items():
            self._waiting.end_turn(bot, ids[-1], kept_back.get(bot, ()))
        return count

    def _next_bots(self) -> list[int]:
        """Returns the bots for a step. Steps for those with few rows alternate with steps for all."""
        bots = self._waiting.next_bots(min(self._rows_per_step() // 2, _BOTS_PER_STEP))
        with_few = [bot for bot in bots if self._has_few_rows(bot)]
        self._last_step_was_for_few = 0 < len(with_few) < len(bots) and not self._last_step_was_for_few
        if not self._last_step_was_for_few:
            return bots
        self._short_steps_until = monotonic() + _SHORT_STEPS_SECONDS
        return with_few

    def _has_few_rows(self, bot: int) -> bool:
        return len(self._waiting.ids_of(bot)) <= _FEW_ROWS and not self._finder.has_more(bot)

    def _rows_per_step(self) -> int:
        is_short = monotonic() < self._short_steps_until
        return int(self._sizes.step * _SHORT_STEP_SHARE) if is_short else self._sizes.step

    def _has_more(self, bot: int, in_turn: int) -> bool:
        is_long_turn = in_turn >= self._table.rows_per_request
        return len(self._waiting.ids_of(bot)) > in_turn or (is_long_turn and self._finder.has_more(bot))

    def _turns_to_skip(self, bots: Sequence[int]) -> Turns:
        return self._share_rows(bots, self._sizes.skipped, unit=1)

    def _turns_to_send(self, bots: Sequence[int]) -> Turns:
        """Chooses the rows to send. A bot waits for the next step if rows still to be found would fill its request."""
        unit = self._table.rows_per_request
        ready = [bot for bot in bots if len(self._waiting.ids_of(bot)) >= unit or not self._finder.has_more(bot)]
        return self._share_rows(ready or bots, min(self._row_limit, self._rows_per_step()), unit)

    def _share_rows(self, bots: Sequence[int], limit: int, unit: int) -> Turns:
        """Gives each bot an equal share of what is left, in whole units, until the limit is used up."""
        # With two rows, the scheduler can tell a bot that has a backlog from one that has a single event.
        turns, least = {}, 2 if unit == 1 else 1
        for index, bot in enumerate(bots):
            if limit <= 0:
                break
            share = max(limit // (len(bots) - index) // unit, least) * unit
            turns[bot] = self._waiting.ids_of(bot)[: _FEW_ROWS if self._has_few_rows(bot) else share]
            limit -= len(turns[bot])
        return turns

    def _cut_by_bytes(self, turns: Turns) -> Turns:
        """Keeps the smallest turns that fit one read. A turn that is cut still has enough to fill a request."""
        sizes = self._table.sizes([pk for ids in turns.values() for pk in ids])
        if sum(sizes.values()) <= BYTES_PER_READ:
            self._row_limit = min(2 * self._row_limit, self._sizes.step)
            return turns
        totals = {bot: sum(sizes.get(pk, 0) for pk in ids) for bot, ids in turns.items()}
        kept, total = {}, 0
        for bot in sorted(turns, key=totals.__getitem__):
            if total > BYTES_PER_READ:
                break
            kept[bot] = _up_to_byte_limit(turns[bot], sizes)
            total += totals[bot]
        # Measuring a row makes the server read it, so the next step measures few more than it can use.
        self._row_limit = 2 * sum(map(len, kept.values()))
        return kept

    def _take(self, ids: Sequence[int], more_to_come: Collection[int]) -> tuple[int, dict[int, list[int]]]:
        """Returns how many rows it dealt with, and each bot's rows that wait for a fuller request."""
        unlinked, flagged = self._flag_linked(ids)
        rows = self._table.read(unlinked, self._table.pending)
        stored = self._packer.store(rows, more_to_come) if rows else set()
        if self._may_postpone_flags(len(stored)):
            self._flags.postponed.add(stored)
        else:
            self._flags.mark(stored, Flag.TAKEN)
        kept_back = defaultdict(list)
        for row in rows:
            if row.id not in stored:
                kept_back[row.bot].append(row.id)
        return flagged + len(unlinked) - (len(rows) - len(stored)), kept_back

    def _may_postpone_flags(self, count: int) -> bool:
        """Only a burst of packed rows is sent as fast as it is taken in. A strict search would find them all again."""
        is_burst = count >= self._table.rows_per_request > 1
        return is_burst and not self._table.needs_strict_order and self._flags.postponed.would_pay()

    def _skip(self, ids: Sequence[int]) -> int:
        unlinked, flagged = self._flag_linked(ids)
        locked = self._flags.mark(unlinked, Flag.SKIPPED)
        return flagged + len(unlinked) - len(locked)

    def _flag_linked(self, ids: Sequence[int]) -> tuple[Sequence[int], int]:
        """Flags the rows that have a delivery already. Returns the others, and how many it flagged."""
        if not ids or not (known := links.find(self._table, ids)):
            return ids, 0
        by_flag, reused_ids = defaultdict(list), {}
        for pk, fingerprint in self._table.fingerprints(known, self._table.pending).items():
            if fingerprint == known[pk].fingerprint:
                by_flag[FLAG_OF[known[pk].state]].append(pk)
            else:
                reused_ids[pk] = known.pop(pk)
        links.remove(self._table, reused_ids)
        if failed := by_flag.pop(Flag.FAILED, None):  # the host may have lost their error rows with their flags
            reports.repeat(self._columns.name, {known[pk].delivery for pk in failed}, from_stage=0)
            by_flag[Flag.TAKEN] += failed
        locked = sum(len(self._flags.mark(rows, flag)) for flag, rows in by_flag.items())
        return [pk for pk in ids if pk not in known], len(known) - locked


def _up_to_byte_limit(ids: Sequence[int], sizes: Mapping[int, int]) -> Sequence[int]:
    """Returns the first ids, up to and with the one that crosses the limit."""
    total = 0
    for count, pk in enumerate(ids, 1):
        total += sizes.get(pk, 0)
        if total > BYTES_PER_READ:
            return ids[:count]
    return ids
