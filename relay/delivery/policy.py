"""How long an attempt may take, and when the next one is due."""

import random
from dataclasses import dataclass
from datetime import datetime, timedelta
from email.utils import mktime_tz, parsedate_tz

from relay.transport import Result


@dataclass(frozen=True)
class Policy:
    timeout: timedelta
    waits: tuple[timedelta, ...]
    """The waits between attempts, so there is one attempt more than there are waits."""
    jitter: float = 0
    """The share by which a wait may be randomly longer or shorter."""
    honours_retry_after: bool = False
    final_statuses: frozenset[int] = frozenset()
    """Answers after which there is no further attempt."""

    def wait_after(self, attempt: int, result: Result, now: datetime) -> timedelta | None:
        """The wait after the failed attempt with this number (1, 2, …), or None if it was the last."""
        if attempt > len(self.waits) or result.status in self.final_statuses:
            return None
        wait = self.waits[attempt - 1] * random.uniform(1 - self.jitter, 1 + self.jitter)
        if self.honours_retry_after and result.status in (429, 503) and result.retry_after:
            asked = min(_seconds_asked(result.retry_after.strip(), now), max(self.waits).total_seconds())
            return max(wait, timedelta(seconds=max(asked, 0)))
        return wait


def _seconds_asked(retry_after: str, now: datetime) -> float:
    try:
        if retry_after.isdecimal():
            return float(retry_after)
        date = parsedate_tz(retry_after)
        return mktime_tz(date) - now.timestamp() if date else 0
    except (ValueError, OverflowError):
        return 0
