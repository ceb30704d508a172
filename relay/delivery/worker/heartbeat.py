"""Shows that a worker is alive: through its row in the database, and a line in the log each minute."""

import logging
import os
import secrets
import socket
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from time import monotonic

from django.db import DEFAULT_DB_ALIAS, connections

from relay.delivery import clock
from relay.delivery.health import timeline
from relay.delivery.models import State, Worker
from relay.delivery.worker import schema
from relay.delivery.worker.dispatcher import Dispatcher
from relay.delivery.worker.loops import LoopErrors
from relay.delivery.worker.progress import ProgressWatch

logger = logging.getLogger(__name__)

INTERVAL = timedelta(seconds=2)
_SUMMARY_SECONDS = 60
_ROW_KEPT = timedelta(days=1)


class Heartbeat:
    def __init__(self, dispatchers: Sequence[Dispatcher], errors: LoopErrors) -> None:
        self.name = f"{socket.gethostname()[:80]}:{os.getpid()}:{secrets.token_hex(2)}"
        self._started_at = monotonic()
        self.channels = ", ".join(dispatcher.channel.name for dispatcher in dispatchers)
        self._dispatchers, self._errors = dispatchers, errors
        self.progress = ProgressWatch(self.name, dispatchers, errors)
        self._seen_at: datetime | None = None
        """The last heartbeat that is known to have been committed."""
        self._summed: Counter[str] = Counter()
        self._summed_at = monotonic()

    def beat(self) -> bool:
        schema.refuse_newer()
        clock.follow_database(connections[DEFAULT_DB_ALIAS])
        self._notice_lost_commits()
        now = clock.now()
        state = {
            "seen_at": now,
            "in_flight": self._in_flight(),
            "trouble": "\n".join(self._errors.current()),
            "fault": next((each.fault for each in self._dispatchers if each.fault), ""),
            "stalls": self.progress.stalls(),
        }
        if not Worker.objects.filter(name=self.name).update(**state):
            Worker.objects.filter(seen_at__lt=now - _ROW_KEPT).delete()
            started_at = now - timedelta(seconds=monotonic() - self._started_at)
            Worker.objects.create(name=self.name, channels=self.channels, started_at=started_at, **state)
        self._seen_at = now
        timeline.beat(now)
        return False

    def _notice_lost_commits(self) -> None:
        if self._seen_at is None or clock.now() - self._seen_at > _ROW_KEPT:
            timeline.notice_loaded_dump()
            return
        stored = Worker.objects.filter(name=self.name).values_list("seen_at", flat=True).first()
        if stored is None or stored < self._seen_at:
            timeline.note_loss(stored or timeline.last_beat())

    def sign_off(self) -> None:
        Worker.objects.filter(name=self.name).delete()

    def summarize(self, *, at_once: bool = False) -> None:
        seconds = monotonic() - self._summed_at
        if seconds < _SUMMARY_SECONDS and not at_once:
            return
        totals = sum((dispatcher.finished.copy() for dispatcher in self._dispatchers), Counter[str]())
        fields = {
            str(state): (totals - self._summed)[state] for state in (State.DELIVERED, State.FAILED, State.SKIPPED)
        }
        fields |= {"seconds": round(seconds), "in_flight": self._in_flight()}
        self._summed, self._summed_at = totals, monotonic()
        text = (
            "In %(seconds)d s: %(delivered)d delivered, %(failed)d failed, %(skipped)d skipped; %(in_flight)d in flight"
        )
        logger.info(text, fields, extra={"fields": fields})

    def _in_flight(self) -> int:
        return sum(dispatcher.in_flight for dispatcher in self._dispatchers)
