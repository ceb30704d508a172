"""A bot's settings for one channel, and whether they let anything be sent."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from django.conf import settings
from django.utils.translation import gettext_noop

from relay.delivery import clock, sql
from relay.lme.host import laravel, wall_clock
from relay.lme.models import Bot
from relay.lme.models.host import MAIN
from relay.transport import trim_url

_EXPIRY_GRACE = timedelta(days=7)
_BOTS_PER_QUERY = 5000


@dataclass(frozen=True)
class ChannelColumns:
    """How the host knows a channel: its number in error rows, and its columns in `webhook_relay_setting`."""

    name: str
    number: int
    url: str
    switch: str
    counter: str


LINE = ChannelColumns("line", 1, "endpoint_url", "is_enabled", "consecutive_failure_count")
LME = ChannelColumns("lme", 2, "notify_endpoint_url", "notify_is_enabled", "notify_consecutive_failure_count")


class Target(NamedTuple):
    """Where one channel of a bot sends to."""

    url: str
    stored_secret: str | None
    skip_reason: str
    """Empty if its rows are to be sent. It is stored, so it is in English, and pages translate it."""


BLANK_URL = gettext_noop("The URL is blank")
_NO_SETTING = Target("", None, gettext_noop("The bot has no setting row"))


def targets(columns: ChannelColumns, bots: Collection[int]) -> dict[int, Target]:
    """Reads the settings now, and returns a target for each bot."""
    found, now = dict.fromkeys(bots, _NO_SETTING), clock.now()
    for batch in sql.batches([bot for bot in bots if bot is not None], _BOTS_PER_QUERY):
        for bot, url, secret, switch, *state in sql.select(
            f"SELECT s.bot_id, s.{columns.url}, s.signing_secret, s.{columns.switch},"
            " b.id, b.is_deleted, b.plan_type, CAST(b.expired_date AS CHAR)"
            " FROM webhook_relay_setting s LEFT JOIN bots b ON b.id = s.bot_id"
            f" WHERE s.bot_id IN ({sql.numbers(batch)})",
            using=MAIN,
        ):
            url = trim_url(url or "")
            found[bot] = Target(url, secret, _channel_skip_reason(switch, url) or _bot_skip_reason(now, *state))
    return found


def secret(stored: str | None) -> str:
    """Decrypts a stored signing secret. Raises `laravel.UnreadableSecret`."""
    return laravel.open_secret(stored, tuple(filter(None, [settings.LARAVEL_APP_KEY, *settings.LARAVEL_PREVIOUS_KEYS])))


def secret_problem(stored: str | None) -> str:
    """Returns why a stored secret cannot be used, or an empty text if it can."""
    try:
        secret(stored)
    except laravel.UnreadableSecret as reason:
        return str(reason)
    return ""


def _channel_skip_reason(switch: int, url: str) -> str:
    if not switch:
        return gettext_noop("The channel is off")
    return "" if url else BLANK_URL


def _bot_skip_reason(
    now: datetime, bot: int | None, is_deleted: int | None, plan: int | None, expired_date: str | None
) -> str:
    if bot is None:
        return gettext_noop("The bot is missing")
    if is_deleted != 0:
        return gettext_noop("The bot is deleted")
    if plan != Bot.FREE_PLAN and (end := wall_clock.read(expired_date)) and end < now - _EXPIRY_GRACE:
        return gettext_noop("The bot's contract expired more than 7 days ago")
    return ""
