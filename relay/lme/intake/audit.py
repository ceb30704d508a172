"""Compares the host's flags with our deliveries, and repairs what a failover or a restore has lost on either side.

The audit stores how far it has come. That record is in our database, so it goes back in time together with the
deliveries, and the rows after it are then compared again. Each row is otherwise looked at about once.
"""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import timedelta
from functools import partial
from time import monotonic

from django.conf import settings
from django.db import IntegrityError
from django.db.models import Q

from relay.delivery import clock, sql
from relay.delivery.catch_up import ledger
from relay.delivery.causes import Cause
from relay.delivery.health import timeline
from relay.delivery.integration.channel import destination_name
from relay.delivery.integration.routes import Drop
from relay.delivery.models import Delivery, Queued, State, Unreported
from relay.delivery.queue import controls, reports
from relay.lme import links, policies
from relay.lme.host import time_search, wall_clock
from relay.lme.host.tables import History, Row, SourceTable
from relay.lme.intake.first_start import RECENT, BaselineGuard
from relay.lme.intake.packing import Packer
from relay.lme.models import Link, Scan
from relay.lme.writeback.flags import Flag
from relay.reasons import gettext_noop

logger = logging.getLogger(__name__)

KNOWN_BY_FLAG = gettext_noop("Only the host's flag says so, since the relay's database lost the record")

_RECORDED_AS_FAILED = "recorded as failed. `manage.py relay_replay --since 1d --cause lost` sends them"
_PASS_INTERVAL_SECONDS = 5
_STEP_SECONDS = 0.02
_PAGE = 2000
_QUEUED_PER_PAGE = 200
# A row that the host has not finished holds the audit's position back for this long.
_PROCESSING_TIME = timedelta(minutes=1)
_FAILOVER_TIME = timedelta(minutes=5)
_ENDS = {
    Flag.DELIVERED: Drop(State.DELIVERED, "", KNOWN_BY_FLAG),
    Flag.FAILED: Drop(State.FAILED, Cause.LOST, KNOWN_BY_FLAG),
    Flag.SKIPPED: Drop(State.SKIPPED, Cause.SWITCHED_OFF, KNOWN_BY_FLAG),
}

Pages = Iterator[None]
"""Work that pauses after each page of rows."""


class Audit:
    """Audits one table that has a flag."""

    def __init__(self, channel: str, table: SourceTable, guard: BaselineGuard, packer: Packer) -> None:
        self._channel, self._table, self._guard, self._packer = channel, table, guard, packer
        self._flag = f"`{table.flag}`"
        self._pass: Pages | None = None
        self._next_pass_at = 0.0
        self._rechecked_up_to = 0

    def step(self) -> bool:
        """Works for a moment, if a pass is due or under way. Returns True if that pass is not finished."""
        started = monotonic()
        if self._pass is None and started < self._next_pass_at:
            return False
        # After an error the pass is dropped, so that intake goes on until the next one is due.
        pages, self._pass = self._pass or self._one_pass(), None
        self._next_pass_at = started + _PASS_INTERVAL_SECONDS
        for _ in pages:
            if monotonic() - started > _STEP_SECONDS:
                self._pass = pages
                return True
        return False

    def run_whole_pass(self) -> None:
        for _ in self._one_pass(whole_queue=bool(timeline.open_loss())):
            pass

    def _one_pass(self, *, whole_queue: bool = False) -> Pages:
        """Newer rows that have arrived are recorded first, so that they supersede what is then taken again."""
        if not (scan := self._guard.scan()):
            return
        last_id = self._table.last_id()
        after = self._first_position(last_id) if scan.audited_up_to is None else min(scan.audited_up_to, last_id)
        up_to = self._taken_in_up_to(after, last_id)
        yield from self._end_restored_deliveries(whole_queue=whole_queue)
        for flag in (Flag.DELIVERED, Flag.FAILED) if isinstance(self._table, History) else (Flag.FAILED,):
            for ids in self._flagged(flag, after, up_to):
                self._record_finished(links.unlinked(self._table, ids), flag)
                yield
        yield from self._recheck_older_taken(after)
        for ids in self._flagged(Flag.TAKEN, after, last_id):
            self._check_taken(ids)
            yield
        if up_to != scan.audited_up_to:
            # If the database has gone back during this pass, the position that it went back to stays.
            Scan.objects.filter(pk=scan.pk, audited_up_to=scan.audited_up_to).update(audited_up_to=up_to)

    def _first_position(self, last_id: int) -> int:
        """Starts with the recent rows, since the backup that was restored may be from before the first start."""
        return time_search.bisect(self._table, 0, last_id, wall_clock.earliest(clock.now() - RECENT))[0]

    def _taken_in_up_to(self, after: int, last_id: int) -> int:
        """Returns the id before the first row that intake is still going to take."""
        table = self._table
        found = table.select(
            "id",
            f"WHERE {table.pending} AND id > {after:d} AND ({table.ready} OR created_at BETWEEN %s AND %s)"
            " ORDER BY id LIMIT 1",
            [wall_clock.earliest(clock.now() - _PROCESSING_TIME), wall_clock.latest(clock.now() + _PROCESSING_TIME)],
        )
        return min(found[0][0] - 1, last_id) if found else last_id

    def _flagged(self, flag: Flag, after: int, up_to: int) -> Iterator[list[int]]:
        """Yields pages of ids. It reads only the flag's index."""
        while after < up_to:
            rows = f"WHERE {self._flag} = {flag} AND id > {after:d} AND id <= {up_to:d} ORDER BY id LIMIT {_PAGE}"
            if ids := [pk for (pk,) in self._table.select("id", rows)]:
                yield ids
            after = ids[-1] if len(ids) == _PAGE else up_to

    def _recheck_older_taken(self, up_to: int) -> Pages:
        """Checks the next page of rows that the audit has passed, and more for as long as it finds faults.

        Such a row may have been taken late, or the host may have lost its final flag.
        """
        for ids in self._flagged(Flag.TAKEN, self._rechecked_up_to, up_to):
            has_faults = self._check_taken(ids)
            yield
            if not has_faults and len(ids) == _PAGE:
                self._rechecked_up_to = ids[-1]
                return
        self._rechecked_up_to = 0

    def _check_taken(self, ids: Sequence[int]) -> bool:
        """Repairs the rows that are flagged as taken and have no unfinished delivery. Returns whether it found any."""
        known = links.find(self._table, ids)
        suspects = [pk for pk in ids if pk not in known or known[pk].state != State.PENDING]
        # The flags are read again, since a delivery may have been written back meanwhile.
        fingerprints = self._table.fingerprints(suspects, f"{self._flag} = {Flag.TAKEN}") if suspects else {}
        finished = {pk for pk, found in fingerprints.items() if pk in known and known[pk].fingerprint == found}
        if finished:
            reports.repeat(self._channel, sorted({known[pk].delivery for pk in finished}), from_stage=0)
        if lost := fingerprints.keys() - finished:
            links.remove(self._table, {pk: known[pk] for pk in lost if pk in known})
            links.remove_dangling(self._table, lost)
            self._report_loss(lost - known.keys())
            self._take_again(lost)
        return bool(fingerprints)

    def _report_loss(self, ids: Collection[int]) -> None:
        """Tells operators of a failover that lost too little for the workers' heartbeats to show it."""
        times = self._table.select_by_id("CAST(created_at AS CHAR)", ids)
        recent = [time for (text,) in times if (time := wall_clock.read(text)) and time > clock.now() - _FAILOVER_TIME]
        if recent and not timeline.open_loss():
            timeline.note_loss(min(recent))

    def _take_again(self, ids: Collection[int]) -> None:
        """A row that is older than our records may have been sent long ago, so an operator decides about it."""
        recent = self._within_retention(ids)
        self._repair(recent, partial(self._packer.store, late=True), "taken again")
        self._repair(set(ids) - recent, self._store_as_lost, _RECORDED_AS_FAILED)

    def _record_finished(self, ids: Collection[int], flag: Flag) -> None:
        """Records finished rows whose deliveries are lost. Those that retention has removed are left alone."""
        recent = self._within_retention(ids)
        if flag == Flag.FAILED:
            self._repair(recent, self._store_as_lost, _RECORDED_AS_FAILED)
        else:
            self._repair(
                recent, partial(self._packer.store_as_delivered, detail=KNOWN_BY_FLAG), "recorded as delivered"
            )

    def _repair(self, ids: Collection[int], store: Callable[[Sequence[Row]], object], action: str) -> None:
        if not ids:
            return
        logger.warning("%d rows of %s have no delivery in our database, and are %s", len(ids), self._table.name, action)
        for rows in self._table.read_in_parts(ids):
            try:
                store(rows)
            except IntegrityError:  # another worker has repaired some of them
                rest = set(links.unlinked(self._table, [row.id for row in rows]))
                store([row for row in rows if row.id in rest])

    @sql.transaction
    def _store_as_lost(self, rows: Sequence[Row]) -> None:
        _catch_up_from_now(destination_name(self._channel, row.bot) for row in rows)
        self._packer.store_as_lost(rows)

    def _within_retention(self, ids: Collection[int]) -> set[int]:
        oldest = wall_clock.write(clock.now() - settings.RELAY_RETENTION)
        return {pk for (pk,) in self._table.select_by_id("id", ids, f"created_at >= '{oldest}'")}

    def _end_restored_deliveries(self, *, whole_queue: bool) -> Pages:
        """Ends the deliveries that a restore has put back in the queue, although their rows have their final flags.

        Unless it is to read the whole queue, it stops at the first page that has none.
        """
        rest = oldest_first = Queued.objects.filter(source=self._table.name).order_by("queued_at", "pk")
        while page := list(rest.values_list("pk", "skip_superseded", "queued_at")[:_QUEUED_PER_PAGE]):
            ended = self._end_finished({pk: is_late for pk, is_late, _ in page})
            yield
            if not ended and not whole_queue:
                return
            last_id, _, last_time = page[-1]
            rest = oldest_first.filter(Q(queued_at__gt=last_time) | Q(pk__gt=last_id), queued_at__gte=last_time)

    def _end_finished(self, queued: dict[int, bool]) -> int:
        """Takes deliveries, each with whether it is late. Returns how many it ended."""
        first_tries = Delivery.objects.filter(pk__in=queued, write_back=True, replays=0)
        delivery_of = dict(first_tries.values_list("reference", "pk"))
        flag_of = dict(self._table.select_by_id(f"id, {self._flag}", delivery_of, f"{self._flag} > {Flag.TAKEN}"))
        # A skipped row that is sent after all keeps its flag for a moment after it was queued.
        suspects = [row for row, flag in flag_of.items() if not (flag == Flag.SKIPPED and queued[delivery_of[row]])]
        fingerprints = self._table.fingerprints(suspects) if suspects else {}
        linked = Link.objects.filter(source=self._table.number, row_id__in=suspects)
        same_rows = [
            row
            for row, fingerprint, delivery in linked.values_list("row_id", "fingerprint", "delivery")
            if (fingerprint, delivery) == (fingerprints.get(row), delivery_of[row])
        ]
        by_flag = {flag: [delivery_of[row] for row in same_rows if flag_of[row] == flag] for flag in _ENDS}
        return sum(_end(deliveries, _ENDS[flag]) for flag, deliveries in by_flag.items() if deliveries)


@sql.transaction
def _end(deliveries: Sequence[int], verdict: Drop) -> int:
    """Ends waiting deliveries. They are not written back, since that was done when they really ended."""
    if verdict.state == State.FAILED:
        _catch_up_from_now(Delivery.objects.filter(pk__in=deliveries).values_list("destination", flat=True))
    ended = controls.drop(deliveries, verdict)
    ended_here = Delivery.objects.filter(pk__in=deliveries, detail=KNOWN_BY_FLAG)
    Unreported.objects.filter(delivery__in=ended_here).delete()
    return ended


def _catch_up_from_now(destinations: Iterable[str]) -> None:
    """Tells catching up of failures that no attempt has led to. Call it before they are stored."""
    if policies.catch_up():
        ledger.note_failures(destinations, clock.now())
