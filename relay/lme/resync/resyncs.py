"""Starts, confirms and cancels resyncs, and moves them on. All state is in the database, so any worker can go on."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from time import monotonic, sleep

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _

from relay import languages
from relay.delivery import clock, sql
from relay.delivery.health import timeline
from relay.delivery.integration.channel import Job
from relay.delivery.models import Queued
from relay.delivery.queue import controls
from relay.lme.host import bot_settings, unknown
from relay.lme.host.tables import FriendInfo, History, Tags
from relay.lme.intake.first_start import BaselineGuard
from relay.lme.models import Resync, ResyncPoints, ResyncSubject
from relay.lme.resync import counting, sending
from relay.reasons import gettext_noop

State = Resync.State

COUNT_LIFETIME = timedelta(hours=1)
"""A count that nobody confirms is cancelled after this long."""

# Live events about a subject wait behind its request, so few are queued at a time.
_REQUESTS_QUEUED = 4
_POLL = timedelta(seconds=0.5)
_FRIENDS_PER_PURGE = 500
_WENT_BACK = gettext_noop("The relay's database went back in time")
_NOT_CONFIRMED = gettext_noop("Nobody confirmed it within an hour")


class Refused(Exception):
    """A resync cannot start. The message tells the operator why."""


def start(bot: int, friend: int | str | None, by: str, *, confirmed: bool = False) -> Resync:
    """Stores a resync that is still to be counted. It sends nothing unless it is confirmed."""
    _require_sendable(bot, friend)
    timeline.notice_loaded_dump()  # noticed later, the restore would cancel this resync
    for earlier in _of(bot, friend).filter(state__in=[State.COUNTING, State.COUNTED], confirmed=False):
        cancel(earlier.pk)
    now, tables = clock.now(), _tables()
    return Resync.objects.create(
        bot=bot,
        friend=_as_text(friend),
        by=by,
        confirmed=confirmed,
        last_ids={table.name: table.last_id() for table in tables},
        source=tables[0].number,
        created_at=now,
        stepped_at=now,
    )


def under_way(bot: int, friend: int | str | None) -> Resync | None:
    """Returns the resync of just these friends that was confirmed and has not ended, if there is one."""
    return _of(bot, friend).filter(confirmed=True, state__in=[State.COUNTING, State.SENDING]).first()


def count(pk: int) -> Iterator[Resync]:
    """Counts in this process, and yields the resync after each step. Workers may help."""
    while (resync := _count_step(pk)).state == State.COUNTING:
        yield resync
    yield resync


def confirm(pk: int) -> bool:
    """Has workers send a resync that was counted. Returns False if it does not wait for that."""
    waiting = Resync.objects.filter(pk=pk, state=State.COUNTED, stepped_at__gt=clock.now() - COUNT_LIFETIME)
    return bool(waiting.update(state=State.SENDING, confirmed=True, stepped_at=clock.now()))


def cancel(pk: int, reason: str = "") -> bool:
    """Cancels a resync with its waiting requests. Returns False if it had ended."""
    unfinished = Resync.objects.filter(pk=pk, finished_at=None).exclude(state=State.CANCELLED)
    if not unfinished.update(state=State.CANCELLED, reason=reason):
        return False
    _cancel_requests(pk)
    return True


def cancel_after_loss() -> None:
    """Cancels the resyncs from before a restore. They do not know what was sent since, and could undo it."""
    if loss := timeline.open_loss():
        for pk in Resync.objects.filter(finished_at=None, created_at__lt=loss[1]).values_list("pk", flat=True):
            cancel(pk, _WENT_BACK)


def share_read(resync: Resync) -> float:
    """Returns how much of the history tables the count has read, from 0 to 1."""
    if resync.state != State.COUNTING:
        return 1
    earlier = sum(resync.last_ids[table.name] for table in _tables() if table.number < resync.source)
    return float((earlier + resync.read_up_to) / (sum(resync.last_ids.values()) or 1))


def job() -> Job:
    return Job("resyncs", advance_all, _POLL, has_work_due=_has_work_due)


def advance_all() -> bool:
    """Gives each unfinished resync one step. Returns True if there is more to do at once."""
    started, moved = monotonic(), False
    unfinished = Resync.objects.filter(finished_at=None).order_by("pk")
    if not unfinished.exists():
        return False
    cancel_after_loss()
    for resync in unfinished:
        if resync.state == State.COUNTING:
            _count_step(resync.pk)
            moved = True
        elif resync.state == State.SENDING:
            moved |= _send_step(resync)
        elif resync.state == State.CANCELLED:
            _cancel_requests(resync.pk)
        elif resync.stepped_at <= clock.now() - COUNT_LIFETIME:
            cancel(resync.pk, _NOT_CONFIRMED)
    if moved:
        sleep(min(monotonic() - started, 1))  # half of the time is left to the host and to live events
    return moved


def remove_finished(before: datetime) -> Iterator[int]:
    """Removes resyncs that ended before a time, or were never sent. It yields the size of every small batch."""
    old = Resync.objects.filter(Q(finished_at__lt=before) | Q(confirmed=False), finished_at__isnull=False)
    for pk, finished_at in old.values_list("pk", "finished_at"):
        for model in (ResyncPoints, ResyncSubject):
            for table in _tables():
                found = model.objects.filter(resync_id=pk, source=table.number)
                while friends := list(found.order_by("friend").values_list("friend", flat=True)[:_FRIENDS_PER_PURGE]):
                    yield found.filter(friend__lte=friends[-1]).delete()[0]
        if finished_at and finished_at < before:
            yield Resync.objects.filter(pk=pk).delete()[0]


def _of(bot: int, friend: int | str | None) -> QuerySet[Resync]:
    return Resync.objects.filter(bot=bot, friend=_as_text(friend))


def _as_text(friend: int | str | None) -> str:
    return "" if friend is None else str(friend)


def _tables() -> list[History]:
    return [Tags(), FriendInfo()]


def _require_sendable(bot: int, friend: int | str | None) -> None:
    if bot_settings.LME.name not in settings.RELAY_CHANNELS:
        raise Refused(_("A resync needs channel 2, and RELAY_CHANNELS leaves it out."))
    # Not every LINE user id can be looked up. The count says so if it finds no row.
    if problem := unknown.bot(bot) or (isinstance(friend, int) and unknown.friend(friend)):
        raise Refused(problem)
    if reason := _skip_reason(bot):
        text = _("Nothing can be sent to bot %(bot)d on channel 2. %(reason)s.")
        raise Refused(text % {"bot": bot, "reason": languages.translate_reason(reason)})
    for table in _tables():
        if BaselineGuard(table).awaits_baseline():
            raise Refused(_("Run `manage.py relay_baseline` for %(table)s first.") % {"table": table.name})


def _skip_reason(bot: int) -> str:
    return bot_settings.targets(bot_settings.LME, [bot])[bot].skip_reason


def _table_of(resync: Resync) -> History:
    return next(table for table in _tables() if table.number == resync.source)


def _go_to_next_table(resync: Resync) -> bool:
    """Returns False after the last table."""
    later = [table.number for table in _tables() if table.number > resync.source]
    if later:
        resync.source, resync.read_up_to, resync.last_subject = later[0], 0, None
    return bool(later)


@sql.transaction
def _count_step(pk: int) -> Resync:
    resync = Resync.objects.select_for_update().get(pk=pk)
    if resync.state != State.COUNTING:
        return resync
    resync.stepped_at = clock.now()
    if not counting.read_next_part(resync, _table_of(resync)) and not _go_to_next_table(resync):
        counting.add_up(resync)
        resync.source, resync.state = _tables()[0].number, State.SENDING if resync.confirmed else State.COUNTED
        if not resync.events:
            resync.state, resync.finished_at = State.DONE, clock.now()
    resync.save()
    return resync


def _send_step(resync: Resync) -> bool:
    """Queues more requests if few are waiting. Returns whether it moved on."""
    if reason := _skip_reason(resync.bot):
        cancel(resync.pk, reason)
        return False
    return _queued(resync.pk).count() < _REQUESTS_QUEUED and _queue_page(resync.pk)


@sql.transaction
def _queue_page(pk: int) -> bool:
    resync = Resync.objects.select_for_update().get(pk=pk)
    if resync.state != State.SENDING:
        return False
    result = sending.queue_next_page(resync, _table_of(resync))
    if result is sending.Result.WAITS_FOR_INTAKE:
        return False
    if result is sending.Result.TABLE_DONE and not _go_to_next_table(resync):
        if _queued(pk).exists():
            return False
        resync.state, resync.finished_at = State.DONE, clock.now()
    resync.stepped_at = clock.now()
    resync.save()
    return True


def _cancel_requests(pk: int) -> None:
    """A request that is in flight cannot be cancelled, so workers call this until it has ended."""
    controls.cancel(list(_queued(pk).values_list("pk", flat=True)), gettext_noop("Its resync was cancelled"))
    if not _queued(pk).exists():
        Resync.objects.filter(pk=pk).update(finished_at=clock.now())


def _queued(resync: int) -> QuerySet[Queued]:
    return Queued.objects.filter(delivery__resyncrequest__resync=resync)


def _has_work_due() -> bool:
    """A resync whose requests wait is left to the queue, unless it has only just queued them."""
    active = Resync.objects.filter(finished_at=None, state__in=[State.COUNTING, State.SENDING], confirmed=True)
    waiting = Queued.objects.filter(delivery__resyncrequest__resync=OuterRef("pk"))
    return active.filter(~Exists(waiting) | Q(stepped_at__gt=clock.now() - 2 * _POLL)).exists()
