"""Gives each shared job to one worker at a time. A lease expires, unlike a named lock, which a frozen worker keeps."""

import threading
from datetime import timedelta
from time import monotonic

from django.db.models import Q

from relay.delivery import clock
from relay.delivery.models import Lease

TERM = timedelta(seconds=5)
_RENEW_SECONDS = 1


class Leases:
    """All leases of one worker. Whichever thread asks first in a second renews them, with one statement."""

    def __init__(self, holder: str) -> None:
        self._holder = holder
        self._lock = threading.Lock()
        self._asked_at: dict[str, float] = {}
        self._given_up_at: dict[str, float] = {}
        self._renewed: set[str] = set()
        """The jobs that the last renewal tried to get."""
        self._held: set[str] = set()
        self._renewed_at = float("-inf")

    def holds(self, job: str) -> bool:
        """Returns whether this worker should do the job now. A job that is no longer asked about is not renewed."""
        now = monotonic()
        if now - self._given_up_at.get(job, float("-inf")) < _RENEW_SECONDS:
            return False
        self._asked_at[job] = now  # before the lock, so that on a slow database one renewal serves all who wait
        with self._lock:
            if job not in self._renewed or now - self._renewed_at >= _RENEW_SECONDS:
                self._renew(now)
            return job in self._held

    def give_up(self, job: str) -> None:
        """Lets another worker try, since it may reach a database that this one cannot."""
        with self._lock:
            self._asked_at.pop(job, None)
            self._renewed.discard(job)
            self._given_up_at[job] = monotonic()
            was_held = job in self._held
            self._held.discard(job)
        if was_held:
            Lease.objects.filter(job=job, holder=self._holder).update(expires_at=clock.now())

    def _renew(self, now: float) -> None:
        jobs = {job for job, at in self._asked_at.copy().items() if now - at < 2 * _RENEW_SECONDS}
        time, leases = clock.now(), Lease.objects.filter(job__in=jobs)
        free_or_ours = leases.filter(Q(holder=self._holder) | Q(expires_at__lte=time))
        holders = dict.fromkeys(jobs, self._holder)
        if free_or_ours.update(holder=self._holder, expires_at=time + TERM) < len(jobs):
            holders = dict(leases.values_list("job", "holder"))
        if missing := sorted(jobs - holders.keys()):  # they are new, or a restore has removed them
            Lease.objects.bulk_create([Lease(job, self._holder, time + TERM) for job in missing], ignore_conflicts=True)
            holders = dict(leases.values_list("job", "holder"))
        self._held = {job for job, holder in holders.items() if holder == self._holder}
        self._renewed, self._renewed_at = jobs, monotonic()
