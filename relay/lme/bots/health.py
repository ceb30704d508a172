"""Gathers everything that decides whether a bot's webhooks go out, for the admin. It never holds a secret."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from django.conf import settings
from django.db.models import Q
from django.utils.translation import gettext as _

from relay.delivery.integration.channel import destination_name
from relay.delivery.models import Outage, Pause
from relay.delivery.queue import controls
from relay.lme.bots import url_checks
from relay.lme.host import bot_settings
from relay.lme.models import BotSetting
from relay.text import tidy


@dataclass(frozen=True)
class ChannelHealth:
    columns: bot_settings.ChannelColumns
    destination: str
    on: bool
    url: str
    failures: int
    """The host's counter of failures in a row, which the customer sees."""
    outage: Outage | None
    """It is there while the latest attempts have all failed, even if no delivery has failed for good."""
    skip_reason: str
    refusal: str
    """Why the relay would not send to the URL."""
    hold_reason: str
    paused: bool
    all_paused: bool

    @property
    def is_clear(self) -> bool:
        """Whether nothing has failed, and nothing stops the sending."""
        stops = (self.skip_reason, self.refusal, self.hold_reason, self.paused, self.all_paused)
        return not (self.failures or self.outage or any(stops))


@dataclass(frozen=True)
class BotHealth:
    bot: int
    channels: list[ChannelHealth]
    has_secret: bool
    secret_problem: str


def enabled_columns() -> list[bot_settings.ChannelColumns]:
    return [columns for columns in (bot_settings.LINE, bot_settings.LME) if columns.name in settings.RELAY_CHANNELS]


def sending_to(text: str) -> set[int]:
    """Returns the bots that have this text in a URL's host name.

    The rest of a URL is not searched, since that would let a token in it be guessed letter by letter.
    """
    wanted = _host_name(tidy(text))
    bots: set[int] = set()
    for columns in enabled_columns():
        candidates = BotSetting.objects.filter(Q((f"{columns.url}__icontains", wanted)))
        bots.update(bot for bot, url in candidates.values_list("bot_id", columns.url) if wanted in _host_name(url))
    return bots


def read(rows: Sequence[BotSetting]) -> list[BotHealth]:
    """Returns the health of each bot. It takes as many queries for a page of bots as for one, and uses no DNS."""
    targets = {columns: bot_settings.targets(columns, [row.bot_id for row in rows]) for columns in enabled_columns()}
    urls = [target.url for of_channel in targets.values() for target in of_channel.values() if target.url]
    refusals = url_checks.refusals(urls, look_up_seconds=0)
    paused = controls.paused()
    outages = Outage.objects.in_bulk([destination_name(each.name, row.bot_id) for each in targets for row in rows])
    problems = {row.bot_id: bot_settings.secret_problem(row.signing_secret) for row in rows}

    def channel(row: BotSetting, columns: bot_settings.ChannelColumns) -> ChannelHealth:
        target, name = targets[columns][row.bot_id], destination_name(columns.name, row.bot_id)
        return ChannelHealth(
            columns=columns,
            destination=name,
            on=bool(getattr(row, columns.switch)),
            url=target.url,
            failures=getattr(row, columns.counter),
            outage=outages.get(name),
            skip_reason=_(target.skip_reason),
            refusal=refusals.get(target.url, ""),
            hold_reason=problems[row.bot_id] if columns == bot_settings.LME else "",
            paused=name in paused,
            all_paused=Pause.EVERYTHING in paused,
        )

    return [
        BotHealth(
            row.bot_id,
            [channel(row, columns) for columns in targets],
            bool(row.signing_secret),
            problems[row.bot_id],
        )
        for row in rows
    ]


def _host_name(url: str) -> str:
    """Returns the host name even of a URL that the relay would refuse, since operators look for those."""
    return re.split("[/?#]", url.split("://", 1)[-1])[0].rpartition("@")[2].lower()
