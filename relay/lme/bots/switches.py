"""Switches a bot's channel on and off. It writes only that switch, and the counter that switching on resets."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from django.db import DatabaseError
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from relay.delivery import sql
from relay.delivery.causes import Cause
from relay.delivery.integration.channel import destination_name
from relay.delivery.integration.routes import Drop
from relay.delivery.models import Queued, State
from relay.delivery.queue import controls
from relay.lme import channels
from relay.lme.bots import url_checks
from relay.lme.host.bot_settings import ChannelColumns
from relay.lme.models import BotSetting
from relay.lme.models.host import MAIN
from relay.operations import databases
from relay.operations.monitoring.source_readings import UNSEEN_LIMIT

_SKIPPED_AT_ONCE = 50_000


@dataclass
class SwitchResult:
    """The bots that were switched, and the reason for each one that was not."""

    changed: list[int] = field(default_factory=list)
    refused: dict[int, str] = field(default_factory=dict)
    skipped: int = 0
    """Deliveries that switching off has ended."""
    still_waiting: int = 0
    _database_problem: str = ""

    def write(self, bot: int, rows: QuerySet[BotSetting], columns: dict[str, int]) -> bool:
        """Updates the bot's row, and returns False if it is not among `rows`.

        A database error becomes a refusal, so that the bots that were switched before it are still reported.
        """
        if not self._database_problem:
            try:
                if found := rows.filter(bot_id=bot).update(**columns):
                    self.changed.append(bot)
                return bool(found)
            except DatabaseError as error:
                self._database_problem = "" if sql.is_contention(error) else databases.explain(MAIN, error).rstrip(".")
        self.refused[bot] = self._database_problem or _("The host has locked its settings. Try again")
        return True


def switch_on(columns: ChannelColumns, bots: Collection[int]) -> SwitchResult:
    """Switches on those of the bots that are off and have a usable URL."""
    off = BotSetting.objects.filter(bot_id__in=bots, **{columns.switch: 0})
    urls = dict(off.order_by("bot_id").values_list("bot_id", columns.url))
    reasons, result = url_checks.refusals(url or "" for url in urls.values()), SwitchResult()
    for bot, url in urls.items():
        if reason := reasons.get(url or ""):
            result.refused[bot] = reason
        elif not result.write(bot, off.filter(**{columns.url: url}), {columns.switch: 1, columns.counter: 0}):
            result.refused[bot] = _("Its settings changed just now. Look at them again")
    _retry_now(columns, result.changed)
    return result


def switch_off(columns: ChannelColumns, bots: Collection[int]) -> SwitchResult:
    on, result = BotSetting.objects.exclude(**{columns.switch: 0}), SwitchResult()
    for bot in sorted(bots):
        result.write(bot, on, {columns.switch: 0})
    # A worker would skip these too, but it never looks at a destination that is paused.
    backlog = Queued.objects.filter(destination__in=destinations(columns, result.changed))
    verdict = Drop(State.SKIPPED, Cause.SWITCHED_OFF, "The channel is off")
    result.skipped = controls.drop(list(backlog.values_list("pk", flat=True)[:_SKIPPED_AT_ONCE]), verdict)
    result.still_waiting = backlog.count()
    _retry_now(columns, result.changed)
    return result


def waiting(columns: ChannelColumns, bots: list[int]) -> tuple[int, int | None]:
    """Counts what switching off would skip: deliveries, and unseen source rows (None if they cannot be counted)."""
    queued = Queued.objects.filter(destination__in=destinations(columns, bots)).count()
    sources = [source for channel in channels.enabled() if channel.columns == columns for source in channel.sources]
    try:
        counts = [source.unseen_rows.count_for(bots, UNSEEN_LIMIT) for source in sources if bots]
    except DatabaseError:
        return queued, None
    return queued, None if None in counts else sum(filter(None, counts))


def destinations(columns: ChannelColumns, bots: Iterable[int]) -> list[str]:
    return [destination_name(columns.name, bot) for bot in bots]


def _retry_now(columns: ChannelColumns, bots: Iterable[int]) -> None:
    """Makes their waiting deliveries due, so that the new setting takes effect at once."""
    controls.retry_now(Queued.objects.filter(destination__in=destinations(columns, bots)))
