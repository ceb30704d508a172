"""Sends a request with no events, to see whether a bot's receiver works. Nothing is stored or written back."""

from dataclasses import dataclass
from time import monotonic
from uuid import uuid4

from relay.delivery import clock, network
from relay.delivery.catch_up import ledger
from relay.delivery.causes import cause_of
from relay.delivery.integration.channel import destination_name
from relay.delivery.integration.routes import Hold, Message
from relay.lme import policies
from relay.lme.channels import BotChannel
from relay.lme.events import payload
from relay.lme.host import bot_settings
from relay.transport import Result


class CannotSend(Exception):
    """No request can be made. The message says why, in English."""


@dataclass(frozen=True)
class SentTest:
    result: Result
    milliseconds: int
    delivery_id: str
    skip_reason: str
    """Why the bot's real events would not be sent now, if they would not."""
    starts_catch_up: bool


def send(channel: BotChannel, bot: int) -> SentTest:
    """Sends even if the channel is off or paused, so that a receiver can be tried before it gets real events."""
    target = bot_settings.targets(channel.columns, [bot])[bot]
    if not target.url:
        raise CannotSend(bot_settings.BLANK_URL)
    route = channel.route(target)
    if isinstance(route, Hold):
        raise CannotSend(route.reason)
    message = Message(str(uuid4()), "test", payload.body([]), 1, clock.now())
    client, started = network.client(), monotonic()
    result = client.post(route.url, route.sign(message), message.body, route.policy.timeout, keeps_reply=True)
    milliseconds = round((monotonic() - started) * 1000)
    client.pool.close_idle(0)
    starts_catch_up = (
        not cause_of(result)
        and policies.catch_up() is not None
        and ledger.probe_now(destination_name(channel.name, bot))
    )
    return SentTest(result, milliseconds, message.delivery_id, target.skip_reason, starts_catch_up)
