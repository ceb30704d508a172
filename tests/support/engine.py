"""The worker's own steps, run in the test's thread and on a clock that the test can move."""

import time
from datetime import UTC, datetime, timedelta

from django.conf import settings

from relay.delivery import clock, network
from relay.delivery.integration.registry import active_channels
from relay.delivery.queue import due
from relay.delivery.queue.announcements import News
from relay.delivery.queue.reports import Reporter
from relay.delivery.replays import replay_jobs
from relay.delivery.worker.dispatcher import Dispatcher


class Clock:
    """A running clock that a test can move forward or back."""

    def __init__(self):
        self._offset = timedelta()

    def __call__(self):
        return datetime.now(UTC) + self._offset

    def advance(self, **span):
        self._offset += timedelta(**span)


class Engine:
    """Runs the worker's steps. Each starts like a new worker, so it sees the current settings and databases."""

    def take_in(self):
        while replay_jobs.advance_all():
            pass
        for channel in active_channels().values():
            for source in channel.sources:
                while source.take_in():
                    pass

    def run_jobs(self):
        for channel in active_channels().values():
            for job in channel.jobs:
                while job.step():
                    pass

    def send(self):
        """Makes every attempt that is due."""
        client = network.client()
        for channel in active_channels().values():
            while self._send_once(Dispatcher(channel, client, settings.RELAY_MAX_IN_FLIGHT)):
                pass
        client.pool.close_idle(0)

    def _send_once(self, dispatcher):
        """Returns whether anything was claimed."""
        dispatcher.report_due(due.all_lanes(clock.now()), News.STILL_DUE)
        claimed = False
        while dispatcher.step() or dispatcher.in_flight:
            claimed |= bool(dispatcher.in_flight)
            time.sleep(0.002)
        return claimed

    def write_back(self):
        for channel in active_channels().values():
            for stage in range(len(channel.write_backs)):
                reporter = Reporter(channel, stage)
                while reporter.step():
                    pass

    def run(self):
        self.take_in()
        self.send()
        self.write_back()
