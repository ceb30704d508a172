"""Records why a bot's source rows are skipped.

Most rows are skipped, so nothing is written for a row. A record is written only when the reason of a bot changes,
and it holds for that bot's rows from there on.
"""

from collections.abc import Mapping
from datetime import datetime
from time import monotonic

from django.db.models import Exists, OuterRef

from relay.delivery import clock, sql
from relay.lme.host.bot_settings import Target
from relay.lme.models import SkipReason

# Another worker may have recorded a change, so a worker does not trust its memory for long.
_CACHE_SECONDS = 30
_BOTS_PER_QUERY = 5000


class SkipRecorder:
    """Keeps the records of one source table."""

    def __init__(self, source: int) -> None:
        self._source = source
        self._latest: dict[int, str] = {}
        self._expires_at = 0.0

    def record(self, first_rows: Mapping[int, int], targets: Mapping[int, Target]) -> None:
        """Notes what intake is about to do with the rows of these bots, skipped or not.

        `first_rows` gives the lowest id among each bot's rows. Call this before any of them is flagged.
        """
        bots = [bot for bot in first_rows if bot is not None]
        self._load(bots)
        changed = {bot: targets[bot].skip_reason for bot in bots if targets[bot].skip_reason != self._latest[bot]}
        now = sql.stamp(clock.now())
        rows = [(self._source, bot, first_rows[bot], reason, now) for bot, reason in changed.items()]
        sql.insert("relay_skip_reason", "source, bot, first_row, reason, recorded_at", rows)
        self._latest |= changed

    def _load(self, bots: list[int]) -> None:
        if monotonic() >= self._expires_at:
            self._latest, self._expires_at = {}, monotonic() + _CACHE_SECONDS
        for batch in sql.batches([bot for bot in bots if bot not in self._latest], _BOTS_PER_QUERY):
            recorded = sql.select(
                f"SELECT bot, reason FROM relay_skip_reason WHERE source = {self._source:d}"
                f" AND bot IN ({sql.numbers(batch)}) ORDER BY id"
            )
            self._latest |= dict.fromkeys(batch, "") | dict(recorded)


class SkipHistory:
    """Reads the records of one bot in one source table."""

    def __init__(self, source: int, bot: int) -> None:
        records = SkipReason.objects.filter(source=source, bot=bot).order_by("-pk")
        self._newest_first = list(records.values_list("first_row", "reason"))

    def reason_for(self, row: int) -> str:
        """Returns the recorded reason, or an empty text if there is none for this row."""
        return next((reason for first_row, reason in self._newest_first if first_row <= row), "")


def remove_replaced(before: datetime) -> int:
    """Removes the records from which a newer one took over before that time."""
    newer = SkipReason.objects.filter(source=OuterRef("source"), bot=OuterRef("bot"), pk__gt=OuterRef("pk"))
    replaced = SkipReason.objects.filter(Exists(newer.filter(recorded_at__lt=before)))
    return SkipReason.objects.filter(pk__in=list(replaced.values_list("pk", flat=True))).delete()[0]
