"""The two channels, as the engine sees them."""

import hmac
import logging
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db.models import Model
from django.urls import reverse
from django.utils.translation import gettext as _

from relay.delivery import sql
from relay.delivery.causes import Cause
from relay.delivery.integration.channel import Channel, Description, ReplayEnd, Report, Revision
from relay.delivery.integration.routes import Drop, Hold, Message, Route, Verdict
from relay.delivery.models import Delivery, State
from relay.delivery.queue import reports as write_back_queue
from relay.delivery.records import bodies
from relay.delivery.replays.catching_up import Scheduler
from relay.delivery.worker import binary_log
from relay.lme import policies
from relay.lme.events import payload, subjects
from relay.lme.host import bot_settings, schema
from relay.lme.host.laravel import UnreadableSecret
from relay.lme.host.tables import Callbacks, FriendInfo, History, SourceTable, Tags
from relay.lme.intake.source import Intake
from relay.lme.late import revisions
from relay.lme.models import Bot, BotSetting, ErrorRow, LineUser, Link, ResyncRequest
from relay.lme.models.host import MAIN
from relay.lme.resync import resyncs
from relay.lme.writeback import error_rows

logger = logging.getLogger(__name__)

_SECRETS_CHECKED = 200
_ROWS_PER_QUERY = 5000


class BotChannel(Channel):
    """What the two channels have in common. Their destinations are bots."""

    destination_kind = "bot"
    sources: Sequence[Intake]
    tables: Sequence[type[Model]] = (BotSetting, Bot, ErrorRow)

    def __init__(self, columns: bot_settings.ChannelColumns, tables: Sequence[SourceTable]) -> None:
        self.name, self.columns = columns.name, columns
        self.sources = [Intake(columns, table) for table in tables]
        self.enabled = self.name in settings.RELAY_CHANNELS
        self.databases = [MAIN, *(table.using for table in tables)]
        # Whoever sees a final flag can rely on the error row being there.
        self.write_backs = (partial(error_rows.write_back, columns), self._write_flags)
        self._policy, self.catch_up = policies.attempts(), policies.catch_up()
        self.jobs = [Scheduler(self, self.catch_up).job()] if self.catch_up else []

    @abstractmethod
    def route(self, target: bot_settings.Target) -> Route | Hold:
        """Returns how to send to a target, whether or not its rows are to be skipped."""

    def resolve(self, destinations: Collection[int]) -> Mapping[int, Verdict]:
        return {
            bot: Drop(State.SKIPPED, Cause.SWITCHED_OFF, target.skip_reason)
            if target.skip_reason
            else self.route(target)
            for bot, target in bot_settings.targets(self.columns, destinations).items()
        }

    def verify(self) -> None:
        for model in (BotSetting, Bot, ErrorRow):
            schema.require(model)
        binary_log.require_writable(BotSetting._meta.db_table, self.columns.counter, BotSetting.host_database)

    def rebuild(self, delivery: Delivery) -> bytes:
        return next(source for source in self.sources if source.name == delivery.source).rebuild(delivery)

    def still_needed(self, deliveries: Collection[int]) -> Collection[int]:
        needed = set()
        for source in self.sources:
            linked = Link.objects.filter(delivery__in=deliveries, source=source.table.number)
            delivery_of = dict(linked.values_list("row_id", "delivery"))
            for rows in sql.batches(sorted(delivery_of), _ROWS_PER_QUERY):
                needed |= {delivery_of[row] for row in source.finder.may_revisit(rows)}
        return needed

    def forget(self, deliveries: Collection[int]) -> None:
        Link.objects.filter(delivery__in=deliveries).delete()
        ResyncRequest.objects.filter(delivery__in=deliveries).delete()

    def describe(self, destinations: Collection[int]) -> Mapping[int, Description]:
        return {
            bot: Description(
                _("Bot %(number)d · %(channel)s") % {"number": bot, "channel": self.name},
                reverse("admin:lme_botsetting_change", args=[bot]) if settings.RELAY_CHANNELS else "",
            )
            for bot in destinations
        }

    def existing(self, destinations: Collection[int]) -> Collection[int]:
        return set(Bot.objects.filter(pk__in=destinations).values_list("pk", flat=True))

    def _write_flags(self, reports: Sequence[Report]) -> set[int]:
        by_source = defaultdict(list)
        for report in reports:
            by_source[report.source].append(report)
        return {delivery for source in self.sources for delivery in source.flags.write_back(by_source[source.name])}


class LineChannel(BotChannel):
    """Channel 1: what LINE sent, byte for byte. It is unsigned, since its receivers hold no secret."""

    def __init__(self) -> None:
        super().__init__(bot_settings.LINE, [Callbacks()])

    def route(self, target: bot_settings.Target) -> Route | Hold:
        return Route(target.url, _id_header, self._policy)


class LmeChannel(BotChannel):
    """Channel 2: signed batches of changes to friends."""

    supersedes_events = True
    tables = (*BotChannel.tables, LineUser)

    def __init__(self) -> None:
        tables: list[History] = [Tags(), FriendInfo()]
        super().__init__(bot_settings.LME, tables)
        self._tables = {table.name: table for table in tables}
        self.jobs = [*self.jobs, resyncs.job()]
        self._signs_timestamp = settings.RELAY_LME_SIGNED_CONTENT == "timestamp+body"

    def verify(self) -> None:
        if not settings.LARAVEL_APP_KEY:
            raise ImproperlyConfigured(
                "LARAVEL_APP_KEY is required for channel 2. Set it to the host's APP_KEY, or set RELAY_CHANNELS=line."
            )
        super().verify()
        self._warn_if_no_secret_opens()

    def before_sending(self) -> None:
        """After a restore, the queue holds events that newer ones have since superseded. The audit finds that out."""
        for source in self.sources:
            if source.audit and source.baseline_guard.is_open():
                source.audit.run_whole_pass()
        resyncs.cancel_after_loss()

    def route(self, target: bot_settings.Target) -> Route | Hold:
        try:
            key = bot_settings.secret(target.stored_secret).encode()
        except UnreadableSecret as reason:
            return Hold(str(reason), settings.RELAY_LME_RETRY)
        return Route(target.url, partial(self._sign, key), self._policy)

    def replay_key_sets(self, deliveries: Sequence[Delivery]) -> Mapping[int, Collection[int]]:
        found = {}
        for delivery in deliveries:  # one at a time, since a body may be large
            table, events = self._tables[delivery.source].number, payload.parse(bodies.read([delivery.pk])[delivery.pk])
            keys = (subjects.key(table, event.friend, event.item) for event in events)
            found[delivery.pk] = {subjects.REPLAYS, *subjects.key_set(table, keys)}
        return found

    def revise(self, deliveries: Sequence[Delivery]) -> Mapping[int, Revision | None]:
        return revisions.revise(self._tables, deliveries)

    def replays_ended(self, ends: Sequence[ReplayEnd]) -> None:
        # The engine writes nothing back after a replay that did not arrive, but rows left out of it need their flag.
        not_arrived = [end.delivery for end in ends if end.state != State.DELIVERED and end.cause != Cause.SUPERSEDED]
        revised = Link.objects.filter(delivery__in=not_arrived, in_body=False).values_list("delivery", flat=True)
        write_back_queue.repeat(self.name, set(revised), from_stage=self.write_backs.index(self._write_flags))

    def count_superseded(self, deliveries: Collection[int]) -> int:
        return revisions.count(self._tables, deliveries)

    def _warn_if_no_secret_opens(self) -> None:
        newest = BotSetting.objects.filter(signing_secret__gt="").order_by("-pk")[:_SECRETS_CHECKED]
        problems = [bot_settings.secret_problem(stored) for stored in newest.values_list("signing_secret", flat=True)]
        if problems and all(problems):
            logger.warning("The app key opens none of the stored secrets, so channel 2 will be held. %s", problems[0])

    def _sign(self, key: bytes, message: Message) -> dict[str, str]:
        timestamp = str(int(message.at.timestamp() * 1000))
        signed = f"{timestamp}\n".encode() + message.body if self._signs_timestamp else message.body
        signature = hmac.digest(key, signed, "sha256").hex()
        return _id_header(message) | {"X-Lme-Signature": signature, "X-Lme-Timestamp": timestamp}


def _id_header(message: Message) -> dict[str, str]:
    return {"X-Lme-Delivery-Id": message.delivery_id}


def enabled() -> list[BotChannel]:
    """Returns the channels that `RELAY_CHANNELS` names."""
    kinds = {bot_settings.LINE.name: LineChannel, bot_settings.LME.name: LmeChannel}
    return [kinds[name]() for name in settings.RELAY_CHANNELS]


def sources() -> dict[str, Intake]:
    """Returns the sources of the enabled channels, by table name."""
    return {source.name: source for channel in enabled() for source in channel.sources}
