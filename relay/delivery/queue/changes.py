"""Every way in which a queued delivery can change. Changes are collected, so that many take few statements."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from relay import reasons
from relay.delivery import sql
from relay.delivery.catch_up import ledger
from relay.delivery.causes import Cause
from relay.delivery.integration.channel import ReplayEnd, channel_of
from relay.delivery.models import Lane, State
from relay.delivery.models.history import DETAIL_LENGTH
from relay.delivery.queue import ordering
from relay.delivery.queue.claims import Claim
from relay.delivery.records.stats import StatsBuffer

_TIME_SLOTS_PER_SECOND = 20
_DELIVERED = State.DELIVERED.value


class Ending(NamedTuple):
    """A delivery, or a replay of one, that has finished."""

    claim: Claim
    state: str
    cause: str


class AttemptRow(NamedTuple):
    """A row of `relay_attempt`."""

    delivery_id: int
    destination: str
    number: int
    manual: bool
    url: str | None
    started_at: str
    milliseconds: int
    http_status: int | None
    cause: str
    detail: str
    reply: bytes | None


class RowUpdates:
    """Changes to the rows of one table. Rows that change in the same way share one UPDATE."""

    def __init__(self, table: str, key: str) -> None:
        self._table, self._key = table, key
        self._values: dict[int, dict[str, Any]] = defaultdict(dict)
        self._steps: dict[int, dict[str, int]] = defaultdict(dict)
        self._own: dict[str, dict[int, int]] = defaultdict(dict)

    def set(self, row: int, **values: Any) -> None:
        self._values[row].update(values)

    def add(self, row: int, **steps: int) -> None:
        """Adds to numeric columns of a row for which `set` is also called."""
        self._steps[row].update(steps)

    def set_own(self, row: int, column: str, value: int) -> None:
        """Sets a number that differs from row to row. Rows that share an UPDATE and have no such value get NULL."""
        self._own[column][row] = value

    def save(self) -> None:
        rows_by_change = defaultdict(list)
        for row, values in self._values.items():
            rows_by_change[tuple(values.items()), tuple(self._steps[row].items())].append(row)
        for (values_set, steps), rows in rows_by_change.items():
            self.update(rows, dict(values_set), dict(steps))

    def update(self, rows: list[int], values: Mapping[str, Any], steps: Mapping[str, int]) -> None:
        """Changes these rows in the same way, at once."""
        assignments = [f"{column} = %s" for column in values] + [f"{column} = {column} + %s" for column in steps]
        for column, by_row in self._own.items():
            if own := {row: by_row[row] for row in rows if row in by_row}:
                assignments.append(f"{column} = {sql.by_id(self._key, own)}")
        sql.execute(
            f"UPDATE {sql.by_key(self._table)} SET {', '.join(assignments)} WHERE {self._key} IN ({sql.numbers(rows)})",
            [*values.values(), *steps.values()],
        )


class Changes:
    """Collects changes to deliveries, and saves them together.

    The caller holds the locks on these deliveries' queue rows, and calls `save` in the same transaction.
    """

    def __init__(self) -> None:
        self.endings: list[Ending] = []
        self._stats = StatsBuffer()
        self._attempts: list[AttemptRow] = []
        self._queue = RowUpdates("relay_queue", "delivery_id")
        self._deliveries = RowUpdates("relay_delivery", "id")
        self._reports: list[tuple[int, str]] = []
        self._first_successes: dict[tuple[str, int | None, datetime], list[int]] = defaultdict(list)
        self._times: dict[int, datetime] = {}

    def log_attempt(self, row: AttemptRow) -> None:
        self._attempts.append(row)

    def keep_only_attempt(self, claim: Claim, milliseconds: int) -> None:
        """Keeps a first attempt that succeeded in the delivery's own row, in place of `log_attempt`."""
        self._deliveries.set_own(claim.delivery, "only_attempt_ms", milliseconds)

    def deliver_at_first_attempt(self, claim: Claim, status: int | None, started: datetime, ended: datetime) -> None:
        """Does what `count_attempt` and `finish` would. Nearly every delivery ends so, and this takes half the time."""
        self.endings.append(Ending(claim, _DELIVERED, ""))
        self._stats.waited(claim.source, started - sql.aware(claim.queued_at))
        self._first_successes[claim.source, status, self._shared_time(ended)].append(claim.delivery)
        if claim.write_back:
            self._reports.append((claim.delivery, channel_of(claim.destination)))

    def count_attempt(self, claim: Claim, row: AttemptRow, started: datetime, ended: datetime) -> None:
        """Adds an attempt to the delivery and to the totals. `retry` or `finish` must follow."""
        self._stats.attempted(claim.source, row.cause)
        if not claim.attempts:
            self._stats.waited(claim.source, started - sql.aware(claim.queued_at))
        self._deliveries.set(claim.delivery, attempted_at=self._shared_stamp(ended))
        self._deliveries.add(claim.delivery, attempts=1)
        # A delivery that once arrived, or was cancelled, does not take on the errors of a replay.
        if not row.cause or claim.replay_of in ("", State.FAILED):
            self._deliveries.set(claim.delivery, http_status=row.http_status, cause=row.cause, detail=row.detail)

    def retry(self, claim: Claim, due: datetime) -> None:
        """Schedules the next attempt after a failed one."""
        self._put_back(claim, due, held_since=None, hold_reason="")
        self._queue.add(claim.delivery, attempts=1)
        if claim.lane == Lane.FRESH:
            self._queue.set(claim.delivery, lane=Lane.RETRY.value)

    def hold(self, claim: Claim, due: datetime, reason: str, now: datetime) -> None:
        """Keeps a delivery that cannot be sent at present, without using an attempt."""
        self._put_back(claim, due, hold_reason=reasons.dumps(reason, DETAIL_LENGTH))
        if not claim.held_since:
            self._queue.set(claim.delivery, held_since=sql.stamp(now))
        self._queue.add(claim.delivery, claims=-1)

    def release(self, claim: Claim, due: datetime) -> None:
        """Undoes a claim that led to no request."""
        self._put_back(claim, due)
        self._queue.add(claim.delivery, claims=-1)

    def release_after_local_fault(self, claim: Claim, due: datetime) -> None:
        """Undoes a claim whose request failed through a fault of ours."""
        self.release(claim, due)
        self._stats.local_fault(claim.source)

    def finish(self, claim: Claim, state: str, at: datetime, cause: str = "", detail: str = "") -> None:
        """Ends a delivery. After a replay that changed nothing, the delivery returns to its earlier state."""
        self.endings.append(Ending(claim, state, cause))
        if claim.replay_of and not _replaces_earlier_end(claim, state, cause):
            self._deliveries.set(claim.delivery, state=claim.replay_of)
            return
        if claim.replay_of and claim.finished_before:
            self._stats.take_back(claim.source, claim.destination, claim.replay_of, sql.aware(claim.finished_before))
        self._stats.finished(claim.source, claim.destination, state, at)
        self._deliveries.set(
            claim.delivery,
            state=str(state),
            cause=str(cause),
            detail=reasons.dumps(detail, DETAIL_LENGTH),
            finished_at=self._shared_stamp(at),
        )
        if claim.write_back:
            self._reports.append((claim.delivery, channel_of(claim.destination)))

    def replay_ends(self) -> dict[str, list[ReplayEnd]]:
        """Returns the replays among the endings by channel, for `Channel.replays_ended`."""
        ends = defaultdict(list)
        for claim, state, cause in self.endings:
            if claim.replay_of:
                ends[channel_of(claim.destination)].append(ReplayEnd(claim.delivery, state, cause))
        return ends

    def save(self) -> None:
        sql.insert("relay_attempt", ", ".join(AttemptRow._fields), self._attempts)
        self._save_first_successes()
        self._deliveries.save()
        self._queue.save()
        if self.endings:
            self._leave_queue()
        sql.insert("relay_unreported", "delivery_id, channel", self._reports)
        self._count_for_replay_jobs()
        for ends in self.replay_ends().values():
            ledger.replays_ended(ends)
        self._stats.save()

    def _save_first_successes(self) -> None:
        for (source, status, ended), ids in self._first_successes.items():
            self._stats.delivered_at_first_attempt(source, ended, len(ids))
            result = {"state": _DELIVERED, "http_status": status, "detail": "", "finished_at": sql.stamp(ended)}
            self._deliveries.update(ids, result, {"attempts": 1})

    def _leave_queue(self) -> None:
        ended = [ending.claim.delivery for ending in self.endings]
        sql.delete("relay_queue", "delivery_id", ended)
        ordering.wake_followers(ended)
        ordering.record_delivered(
            (claim.key_digest, claim.delivery)
            for claim, state, _ in self.endings
            if claim.ordering_key and claim.key_digest and state == State.DELIVERED
        )

    def _count_for_replay_jobs(self) -> None:
        counts = Counter((claim.job, str(state), str(cause)) for claim, state, cause in self.endings if claim.job)
        sql.add_up("relay_replay_count", "job_id, state, cause", [(*key, count) for key, count in counts.items()])

    def _put_back(self, claim: Claim, due: datetime, **values: Any) -> None:
        self._queue.set(claim.delivery, token=None, due_at=self._shared_stamp(due), **values)

    def _shared_stamp(self, time: datetime) -> str:
        return sql.stamp(self._shared_time(time))

    def _shared_time(self, time: datetime) -> datetime:
        """Returns one time for all in the same short slot, so that their rows can share a statement."""
        return self._times.setdefault(int(time.timestamp() * _TIME_SLOTS_PER_SECOND), time)


def _replaces_earlier_end(claim: Claim, state: str, cause: str) -> bool:
    """Whether the end of a replay becomes the delivery's own: it arrived, or its failure no longer matters."""
    return state == State.DELIVERED or (cause == Cause.SUPERSEDED and claim.replay_of == State.FAILED)
