"""What a channel says about catching up."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from relay.delivery import clock

_LONGEST_GAP = 15


@dataclass(frozen=True)
class CatchUpPolicy:
    """Which of a channel's failed deliveries are replayed once their receiver is back."""

    window: timedelta
    """For how long after its failure a delivery is tried."""
    interval: timedelta
    """The wait before the first probe, and before a delivery that failed again has another turn."""
    for_all: bool
    """Whether it covers every destination, or only those whose route asks for it."""
    test_type: str = ""
    """The event type of tests. They are not caught up, and their success says nothing about other deliveries."""

    def window_start(self) -> datetime:
        return clock.now() - self.window

    def probe_gap(self, failed_probes: int) -> timedelta:
        """Returns the wait before the next probe: 1, 2, 4, 8 and then always 15 intervals."""
        return self.interval * min(1 << min(failed_probes, _LONGEST_GAP), _LONGEST_GAP)
