"""How long an attempt may take, and when the next one is due."""

import random
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from email.utils import mktime_tz, parsedate_tz

from relay.transport import Result

LONGEST_HOLD_BACK = timedelta(hours=1)
_SECONDS = re.compile(r"\d+(\.\d*)?|\.\d+")


@dataclass(frozen=True)
class Policy:
    """The time limit of an attempt, and the retry schedule."""

    timeout: timedelta
    waits: tuple[timedelta, ...]
    """The waits between attempts, so there is one attempt more than there are waits."""
    jitter: float = 0
    """The share by which a wait may be randomly longer or shorter."""
    honours_retry_after: bool = False
    final_statuses: frozenset[int] = frozenset()
    """Answers after which there is no further attempt."""
    honours_webhook_delivery: bool = False
    """Whether a reply's `webhook-delivery` header can end the delivery, or switch its destination off."""

    def wait_after(self, attempt: int, result: Result, now: datetime) -> timedelta | None:
        """Returns the wait after the failed attempt with this number (1, 2, …), or None if it was the last."""
        if attempt > len(self.waits) or result.status in self.final_statuses:
            return None
        if self.honours_webhook_delivery and result.webhook_delivery in ("abort-message", "disable"):
            return None
        wait = self.waits[attempt - 1] * random.uniform(1 - self.jitter, 1 + self.jitter)
        return max(wait, self._asked_wait(result, now, longest=max(self.waits)))

    def hold_back_after(self, result: Result, now: datetime) -> timedelta:
        """Returns how long the destination's other deliveries must wait after this answer. Usually that is zero."""
        return self._asked_wait(result, now, longest=min(LONGEST_HOLD_BACK, max(self.waits, default=LONGEST_HOLD_BACK)))

    def is_asked_to_switch_off(self, result: Result) -> bool:
        return self.honours_webhook_delivery and result.webhook_delivery == "disable"

    def _asked_wait(self, result: Result, now: datetime, longest: timedelta) -> timedelta:
        if not (self.honours_retry_after and result.status in (429, 503) and result.retry_after):
            return timedelta()
        seconds = _seconds_asked(result.retry_after.strip(), now)
        return timedelta(seconds=min(max(seconds, 0), longest.total_seconds()))


def _seconds_asked(retry_after: str, now: datetime) -> float:
    try:
        if _SECONDS.fullmatch(retry_after):
            return float(retry_after)
        date = parsedate_tz(retry_after)
        return mktime_tz(date) - now.timestamp() if date else 0
    except (ValueError, OverflowError):
        return 0
