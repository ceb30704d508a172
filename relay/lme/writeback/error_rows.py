"""Writes back what customers see: error rows, and the counters of failures in a row."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from django.db import OperationalError
from django.db.transaction import atomic

from relay.delivery import sql
from relay.delivery.causes import ERROR_CODES
from relay.delivery.integration.channel import Report
from relay.delivery.models import Delivery, State
from relay.lme.host import delivery_ids, wall_clock
from relay.lme.host.bot_settings import ChannelColumns
from relay.lme.models.host import MAIN
from relay.transport import Failure

TIMEOUT_STATUS = 408
_FULL_COUNTER = 2**31 - 1
_EARLIER_ERRORS_READ = 5000


class _NewError(NamedTuple):
    """A row of `webhook_relay_error`."""

    bot_id: int
    channel: int
    queue_id: int
    occurred_at: str
    event_type: str
    error_code: str
    http_status: int | None
    created_at: str


def write_back(columns: ChannelColumns, reports: Sequence[Report]) -> set[int]:
    """Writes error rows and counters. Returns the deliveries that must wait, since the host has locked their bot."""
    by_bot = defaultdict(list)
    for report in reports:
        if report.state == State.DELIVERED or _is_error(report):
            by_bot[report.destination].append(report)
    started_at = _start_times([report.delivery for report in reports if _is_error(report)])
    with_failures = _bots_with_failures(columns, by_bot)
    left = set()
    for bot, of_bot in by_bot.items():
        try:
            # Successes change nothing while the counter is 0, which is the usual case.
            if bot in with_failures or any(map(_is_error, of_bot)):
                _record(columns, bot, of_bot, started_at)
        except OperationalError as error:
            if not sql.is_contention(error):
                raise
            left |= {report.delivery for report in of_bot}
    return left


def _bots_with_failures(columns: ChannelColumns, bots: Collection[int]) -> set[int]:
    statement = (
        f"SELECT bot_id FROM webhook_relay_setting WHERE bot_id IN ({sql.numbers(bots)}) AND {columns.counter} <> 0"
    )
    return {bot for (bot,) in sql.select(statement, using=MAIN)} if bots else set()


@atomic(using=MAIN)
def _record(columns: ChannelColumns, bot: int, reports: Sequence[Report], started_at: Mapping[int, datetime]) -> None:
    """Writes one bot's error rows and counter.

    A crash can bring the same reports again. The error rows show what was recorded before, so nothing counts twice.
    """
    _lock_settings_row(columns, bot)
    recorded = _recorded_errors(columns, bot, since=min(report.finished_at for report in reports))
    last_recorded_at = max(filter(None, map(wall_clock.read, {time for time, _, _ in recorded})), default=None)
    forgotten = _with_earlier_error(columns, bot, list(filter(_is_error, reports)), started_at)
    errors: list[_NewError] = []
    resets, new_failures = False, 0
    for report in reports:
        time = wall_clock.write(report.finished_at)
        if not _is_error(report):
            if last_recorded_at is None or report.finished_at >= last_recorded_at:
                resets, new_failures = True, 0
        elif (time, report.event_type, report.reference) in recorded:
            # The counter already includes this failure, and all that came before it.
            resets, new_failures = False, 0
        elif report.delivery not in forgotten:
            errors.append(_new_error(columns, report, time))
            new_failures += 1
    sql.insert("webhook_relay_error", ", ".join(_NewError._fields), errors, using=MAIN)
    if resets:
        _set_counter(columns, bot, str(new_failures))
    elif new_failures:
        has_room = f"{columns.counter} <= {_FULL_COUNTER - new_failures}"
        _set_counter(columns, bot, f"{columns.counter} + {new_failures}", has_room)


def _recorded_errors(columns: ChannelColumns, bot: int, since: datetime) -> set[tuple[str, str, int]]:
    """Returns the time, event type and source row of each error row."""
    statement = (
        "SELECT CAST(occurred_at AS CHAR), event_type, queue_id FROM webhook_relay_error"
        " WHERE bot_id = %s AND channel = %s AND occurred_at >= %s"
    )
    return set(sql.select(statement, [bot, columns.number, wall_clock.earliest(since)], MAIN))


def _start_times(deliveries: Collection[int]) -> dict[int, datetime]:
    """Returns the time from which each delivery's rows can have failed, under this delivery or one that was lost."""
    found = Delivery.objects.filter(pk__in=deliveries).values_list("pk", "uuid", "created_at")
    return {pk: min(created_at, delivery_ids.time_in(uuid) or created_at) for pk, uuid, created_at in found}


def _with_earlier_error(
    columns: ChannelColumns, bot: int, failures: Sequence[Report], started_at: Mapping[int, datetime]
) -> set[int]:
    """Returns the deliveries that have an error row already, from a failure that our database has lost."""
    if not failures:
        return set()
    since = {report.delivery: wall_clock.earliest(started_at[report.delivery]) for report in failures}
    errors = (
        "SELECT occurred_at, event_type, queue_id FROM webhook_relay_error WHERE bot_id = %s AND channel = %s"
        f" AND occurred_at >= %s ORDER BY occurred_at LIMIT {_EARLIER_ERRORS_READ}"
    )
    found = sql.select(
        f"SELECT event_type, queue_id, CAST(MAX(occurred_at) AS CHAR) FROM ({errors}) e"
        f" WHERE queue_id IN ({sql.numbers(report.reference for report in failures)}) GROUP BY event_type, queue_id",
        [bot, columns.number, min(since.values())],
        MAIN,
    )
    # An error row from before the start belongs to an older row with the same id.
    newest = {(event_type, row): time for event_type, row, time in found}
    return {
        each.delivery for each in failures if newest.get((each.event_type, each.reference), "") >= since[each.delivery]
    }


def _new_error(columns: ChannelColumns, report: Report, time: str) -> _NewError:
    return _NewError(
        bot_id=report.destination,
        channel=columns.number,
        queue_id=report.reference,
        occurred_at=time,
        event_type=report.event_type,
        error_code=ERROR_CODES[report.cause],
        http_status=TIMEOUT_STATUS if report.cause == Failure.TIMEOUT else report.http_status,
        created_at=time,
    )


def _lock_settings_row(columns: ChannelColumns, bot: int) -> None:
    """Locks with an update that changes nothing, since FOR UPDATE would need a grant on the whole table."""
    _set_counter(columns, bot, columns.counter)


def _set_counter(columns: ChannelColumns, bot: int, value_sql: str, condition: str = "TRUE") -> None:
    statement = f"UPDATE webhook_relay_setting SET {columns.counter} = {value_sql} WHERE bot_id = {bot:d}"
    sql.execute(f"{statement} AND {condition}", using=MAIN)


def _is_error(report: Report) -> bool:
    """Returns whether the receiver caused the failure. Only that gets an error row."""
    return report.state == State.FAILED and report.cause in ERROR_CODES
