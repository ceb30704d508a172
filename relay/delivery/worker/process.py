"""Starts a worker's threads, watches them, and stops them in an order that loses nothing."""

import gc
import logging
import os
import resource
import signal
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cache, partial
from threading import Event
from time import monotonic, sleep
from typing import Any

from django.conf import settings
from django.db import Error, OperationalError, connection, connections

from relay.delivery import clock, network
from relay.delivery.health import stalls
from relay.delivery.health.stalls import Stall
from relay.delivery.integration.channel import Channel, Source
from relay.delivery.models import Queued
from relay.delivery.queue import announcements, controls
from relay.delivery.queue.announcements import DueLane, News
from relay.delivery.queue.reports import Reporter
from relay.delivery.replays import replay_jobs
from relay.delivery.worker import drain, heartbeat, progress, schema, sessions
from relay.delivery.worker.dispatcher import Dispatcher
from relay.delivery.worker.finder import DueFinder
from relay.delivery.worker.leases import Leases
from relay.delivery.worker.loops import Loop, LoopErrors

logger = logging.getLogger(__name__)

_TICK_SECONDS = 0.05
_OUTAGE_PATIENCE_SECONDS = 20
_WRITE_BACK_SECONDS = 10
_SLOW_POLL = timedelta(seconds=1)
_WRITE_BACK_GAP = timedelta(seconds=0.2)
_HELPER_POLL_SECONDS = 0.5
# A thread that comes back from the network or the database waits this long for one that is computing.
_SWITCH_SECONDS = 0.002
_OBJECTS_PER_COLLECTION = 20_000

Check = Callable[[], None]
Alert = Callable[[str, Sequence[Stall]], None]
"""Is given the worker's name and its stalls every few seconds. It must not need the database."""


class Process:
    def __init__(self, channels: Sequence[Channel], alert: Alert, *, drain: bool = False) -> None:
        _raise_file_limit()
        self._channels, self._alert, self._drain = channels, alert, drain
        self._signals = 0
        self._claiming = True
        self._prepared_connections: dict[Dispatcher, object] = {}
        self._prepared_at = clock.now()
        self._client = network.client()
        self._errors = LoopErrors()
        self._write_back_wakeups = {each.name: [Event() for _ in each.write_backs] for each in channels}
        self._dispatchers = [
            Dispatcher(channel, self._client, settings.RELAY_MAX_IN_FLIGHT, partial(self._wake_write_back, channel, 0))
            for channel in channels
        ]
        self._heartbeat = heartbeat.Heartbeat(self._dispatchers, self._errors)
        # A drain must see for itself that nothing is left.
        self._leases = None if drain else Leases(self._heartbeat.name)
        self._finder, self._found_at = DueFinder(self._report_due), 0.0
        # A check that has passed is not run again. One that cannot reach its database delays only what needs it.
        self._prepare_once: Check = cache(self._prepare)
        self._checks = [self._prepare_once]
        self._shared_checks: list[Check] = [self._prepare_once, schema.RestoreGuard().check]
        self._producers: list[Loop] = []
        """The loops that queue or find work. They are the first to stop."""
        self._dispatch: list[Loop] = []
        self._others: list[Loop] = []
        self._add_shared_loops()
        for dispatcher in self._dispatchers:
            self._add_channel_loops(dispatcher)

    def run(self) -> list[str]:
        """Runs until a signal comes or a drain ends. Returns what a drain had to leave."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._on_signal)
        _tune_interpreter()
        sessions.set_up()
        for check in self._checks:
            try:
                check()
            except OperationalError as error:
                self._errors.report("start-up", error)
        connections.close_all()
        logger.info("Worker %s started for: %s", self._heartbeat.name, self._heartbeat.channels)
        announcements.listeners.append(self._report_due)
        for loop in self._loops:
            loop.start()
        self._errors.forget("start-up")
        try:
            return self._watch()
        finally:
            self._stop()
            announcements.listeners.remove(self._report_due)

    @property
    def _loops(self) -> list[Loop]:
        return self._producers + self._dispatch + self._others

    def _prepare(self) -> None:
        schema.verify()
        # A restart is how a new key arrives, so what is held is looked at again now.
        controls.retry_now(Queued.objects.filter(held_since__isnull=False))
        self._prepared_at = clock.now()

    def _add_shared_loops(self) -> None:
        loop = partial(Loop, errors=self._errors, checks=self._shared_checks)
        self._others.append(loop("heartbeat", self._heartbeat.beat, heartbeat.INTERVAL))
        self._others.append(loop("watching progress", self._heartbeat.progress.step, progress.INTERVAL))
        self._others.append(Loop("alerts", self._alert_step, heartbeat.INTERVAL, self._errors))
        self._producers.append(loop("finding due work", self._find_due, settings.RELAY_POLL_INTERVAL))
        self._producers.append(loop("replays", replay_jobs.advance_all, _SLOW_POLL, leases=self._leases))

    def _add_channel_loops(self, dispatcher: Dispatcher) -> None:
        channel, leases = dispatcher.channel, self._leases
        checks = [*self._shared_checks, self._add_check(channel.verify)]
        loop = partial(Loop, errors=self._errors, checks=checks)
        self._dispatch.append(
            loop(
                stalls.dispatch_job(channel.name),
                partial(self._dispatch_step, dispatcher),
                _SLOW_POLL,
                wakeup=dispatcher.wakeup,
                next_step_at=dispatcher.next_step_at,
            )
        )
        for source in channel.sources:
            job, step = stalls.intake_job(source.name), partial(self._intake_step, source)
            source_checks = [*checks, self._add_check(source.verify)]
            self._producers.append(loop(job, step, settings.RELAY_POLL_INTERVAL, checks=source_checks, leases=leases))
        for stage, wakeup in enumerate(self._write_back_wakeups[channel.name]):
            job = f"write-back {stage + 1} of {channel.name}"
            step = partial(self._write_back_step, Reporter(channel, stage), channel, stage)
            gap = timedelta() if stage else _WRITE_BACK_GAP  # a later stage gets its batches from the first
            self._others.append(loop(job, step, _SLOW_POLL, leases=leases, wakeup=wakeup, shortest_gap=gap))
        for each in channel.jobs:
            # One that is woken runs at once in whichever worker woke it, so it takes no lease.
            job, job_leases = f"{each.name} of {channel.name}", None if each.wakeup else leases
            self._producers.append(loop(job, each.step, each.interval, wakeup=each.wakeup, leases=job_leases))

    def _add_check(self, check: Check) -> Check:
        self._checks.append(cache(check))
        return self._checks[-1]

    def _find_due(self) -> bool:
        """One worker polls at the full rate. The others poll now and then, which is enough to help with a backlog."""
        polls_first = not self._leases or self._leases.holds(f"polling for {self._heartbeat.channels}"[:64])
        if polls_first or monotonic() - self._found_at >= _HELPER_POLL_SECONDS:
            self._found_at = monotonic()
            self._finder.find_due()
        return False

    def _report_due(self, lanes: Collection[DueLane], news: News) -> None:
        for dispatcher in self._dispatchers:
            dispatcher.report_due(lanes, news)

    def _intake_step(self, source: Source) -> bool:
        count = source.take_in()
        self._heartbeat.progress.rows_taken[source.name] += count
        return count > 0

    def _alert_step(self) -> bool:
        self._alert(self._heartbeat.name, self._heartbeat.progress.stalls())
        return False

    def _dispatch_step(self, dispatcher: Dispatcher) -> bool:
        if self._claiming:
            self._prepare_sending(dispatcher)
            return dispatcher.step()
        dispatcher.settle()
        return False

    def _prepare_sending(self, dispatcher: Dispatcher) -> None:
        """Calls `Channel.before_sending` for each new connection, since that may lead to a database that went back."""
        connection.ensure_connection()
        if self._prepared_connections.get(dispatcher) is not connection.connection:
            dispatcher.settle()  # results must not wait for a database that only the channel needs
            dispatcher.channel.before_sending()
            self._prepared_connections[dispatcher] = connection.connection

    def _write_back_step(self, reporter: Reporter, channel: Channel, stage: int) -> bool:
        more = reporter.step()
        if reporter.passed_on:
            self._wake_write_back(channel, stage + 1)
        return more

    def _wake_write_back(self, channel: Channel, stage: int) -> None:
        if stage < len(channel.write_backs):
            self._write_back_wakeups[channel.name][stage].set()

    def _on_signal(self, number: int, _: Any) -> None:
        self._signals += 1
        if self._signals > 1:
            os._exit(128 + number)

    def _watch(self) -> list[str]:
        while not self._signals:
            sleep(_TICK_SECONDS)
            for loop in self._loops:
                if loop.fatal:
                    raise loop.fatal
            self._client.pool.close_idle()
            self._heartbeat.summarize()
            if self._drain and (left := self._drained()) is not None:
                return left
        return []

    def _drained(self) -> list[str] | None:
        if not all(loop.idle for loop in self._producers + self._dispatch) or self._in_flight():
            return None
        try:
            if not drain.worth_waiting(self._channels, self._prepared_at):
                return drain.describe(self._channels)
        except Error:
            connections.close_all()
        return None

    def _in_flight(self) -> int:
        return sum(dispatcher.in_flight for dispatcher in self._dispatchers)

    def _stop(self) -> None:
        self._claiming = False
        if self._signals:
            logger.info("Stopping once what is in flight has ended. A second signal stops at once")
        for loop in self._producers:
            loop.stop()
        for dispatcher in self._dispatchers:
            dispatcher.wakeup.set()
        self._errors.is_stopping = True
        self._finish_in_flight()
        deadline = monotonic() + _WRITE_BACK_SECONDS
        with suppress(Error):
            connections.close_all()
            while self._any_finished() and drain.unreported(self._channels) and monotonic() < deadline:
                sleep(_TICK_SECONDS)
        for loop in self._loops:
            loop.stop()
        deadline = monotonic() + 2
        for loop in self._loops:
            loop.join(max(deadline - monotonic(), 0))
        with suppress(Error):
            self._heartbeat.sign_off()
        if self._any_finished():
            self._heartbeat.summarize(at_once=True)

    def _any_finished(self) -> bool:
        return any(dispatcher.finished for dispatcher in self._dispatchers)

    def _finish_in_flight(self) -> None:
        """Requests end by their own time limits. Only a database that stays away makes this give up."""
        steps = {loop: loop.steps for loop in self._dispatch}
        deadline = monotonic() + _OUTAGE_PATIENCE_SECONDS
        # A step that began before now may still be claiming.
        while self._in_flight() or any(loop.is_alive() and loop.steps == steps[loop] for loop in steps):
            if any(dispatcher.sending for dispatcher in self._dispatchers):
                deadline = monotonic() + _OUTAGE_PATIENCE_SECONDS
            elif monotonic() > deadline:
                logger.warning("%d attempts could not be settled, and will be made again", self._in_flight())
                return
            sleep(_TICK_SECONDS)


def _tune_interpreter() -> None:
    sys.setswitchinterval(_SWITCH_SECONDS)
    # A batch makes thousands of short-lived objects. By default the collector would examine them several times over.
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)


def _raise_file_limit() -> None:
    """Each request in flight needs a socket, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 65_536 if hard < 0 else hard), hard))
