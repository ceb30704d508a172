"""Bots' settings. They are the customers' own, so only the two switches can be changed. Pages go by the bot's id."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relay.console.display import links
from relay.console.frame import lists
from relay.console.frame.filters import Filter, ParsedField, choice_field
from relay.console.frame.responses import show
from relay.delivery.catch_up import progress
from relay.delivery.integration.channel import number_of
from relay.delivery.models import Queued
from relay.lme import policies
from relay.lme.admin.bot_switches import Switch
from relay.lme.admin.bot_tests import SendTest
from relay.lme.admin.pages import HostPages, bot_label, parse_bot
from relay.lme.admin.resyncs import CountResync
from relay.lme.admin.trace import SendSkipped, trace_page
from relay.lme.bots import health as bot_health
from relay.lme.bots import past_outages
from relay.lme.error_log import error_search
from relay.lme.host import unknown
from relay.lme.host.bot_settings import ChannelColumns
from relay.lme.models import BotSetting, Resync
from relay.operations.formatting import span
from relay.operations.paging import Search
from relay.text import tidy

_RECENT_ERRORS = 10
_RECENT_OUTAGES = 5
_WAITING_COUNTED = 10_000


def _matching(text: str) -> Q:
    if not tidy(text).strip("0123456789, 、"):
        return Q(bot_id=parse_bot(text))  # "1,2" is a mistake, not a host name
    with suppress(ValueError):
        return Q(bot_id=parse_bot(text))
    return Q(bot_id__in=bot_health.sending_to(text))


def _on_any_channel(condition: Callable[[ChannelColumns], Q]) -> Q:
    return Q(*map(condition, bot_health.enabled_columns()), _connector=Q.OR)


def _kinds_of_bots() -> list[tuple[str, str]]:
    kinds = [("failing", _("Failing")), ("on", _("With a channel on")), ("off", _("All off"))]
    return [*kinds, ("catching_up", _("Catching up"))] if policies.catch_up() else kinds


class BotFilter(Filter):
    q = ParsedField(_matching, gettext_lazy("Bot, or receiver's host name"), gettext_lazy("12, or example.com"))
    show = choice_field(gettext_lazy("Show"), _kinds_of_bots)

    def bots(self) -> QuerySet[BotSetting]:
        on = _on_any_channel(lambda columns: ~Q((columns.switch, 0)))
        failing = _on_any_channel(lambda columns: ~Q((columns.switch, 0)) & Q((f"{columns.counter}__gt", 0)))
        if self.cleaned_data["show"] == "catching_up":
            rows = (row for name in settings.RELAY_CHANNELS for row in progress.with_work(name))
            shown = Q(bot_id__in={number_of(row.destination) for row in rows})
        else:
            shown = {"": Q(), "on": on, "off": ~on, "failing": failing}[self.cleaned_data["show"]]
        return BotSetting.objects.filter(shown, self.cleaned_data["q"] or Q())


def _recent_outages(bot: int) -> dict[str, Any]:
    channels = bot_health.enabled_columns()
    found = [outage for columns in channels for outage in past_outages.newest(columns, bot, _RECENT_OUTAGES + 1)]
    found.sort(key=lambda outage: outage.until, reverse=True)
    return {
        "outages": found[:_RECENT_OUTAGES],
        "has_more_outages": len(found) > _RECENT_OUTAGES,
        "most_counted": past_outages.MOST_COUNTED,
        "retention": span(settings.RELAY_RETENTION),
    }


@admin.register(BotSetting)
class BotPages(HostPages):
    action_classes = (Switch, SendTest, SendSkipped, CountResync)
    extra_pages = {"trace": "delivery.view_delivery"}
    key_field = "bot_id"
    menu_name = gettext_lazy("Bot settings")
    trace = staticmethod(trace_page)

    def list_page(self, request: HttpRequest) -> HttpResponse:
        form = BotFilter(request.GET)
        if not form.is_valid():
            return show(request, "lme/bots.html", self.list_title(), form=form)
        ids, pager = lists.one_page(request, Search([form.bots()], "bot_id"))
        bots = bot_health.read(list(BotSetting.objects.filter(pk__in=ids).order_by("-bot_id")))
        context = {"bots": bots, "channels": bot_health.enabled_columns(), **pager}
        return show(request, "lme/bots.html", self.list_title(), form=form, **context)

    def object_page(self, request: HttpRequest, number: int) -> HttpResponse:
        if not (setting := BotSetting.objects.filter(bot_id=number).first()):
            warning = _("Bot %(number)d has no setting row, so all of its rows are skipped.")
            messages.warning(request, unknown.bot(number) or warning % {"number": number})
            return redirect(links.deliveries(q=str(number)))
        (health,) = bot_health.read([setting])
        queues = (Queued.objects.filter(destination=channel.destination) for channel in health.channels)
        errors = error_search.load(error_search.ErrorQuery(number).search().page(None, _RECENT_ERRORS).ids)
        return show(
            request,
            "lme/bot.html",
            bot_label(number),
            pages=self,
            bot=health,
            channels=list(zip(health.channels, (queue[:_WAITING_COUNTED].count() for queue in queues), strict=True)),
            limit=_WAITING_COUNTED,
            secret_generated_at=setting.secret_generated_at,
            errors=errors,
            **_recent_outages(number),
            resync=Resync.objects.filter(bot=number).order_by("pk").last(),
            catches_up=bool(policies.catch_up()),
            catch_up=progress.of([channel.destination for channel in health.channels]).values(),
        )
