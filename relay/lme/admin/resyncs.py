"""Resyncs: counting one, confirming it, and following it."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relay import languages
from relay.console.display import links
from relay.console.engine import replay_summaries
from relay.console.frame.actions import Action, NothingDone
from relay.console.frame.filters import ParsedField
from relay.console.frame.questions import Question
from relay.console.frame.responses import show
from relay.delivery.integration.channel import destination_name
from relay.delivery.models import Delivery, State
from relay.lme.admin.pages import HostPages, bot_label, parse_bot
from relay.lme.host.bot_settings import LME
from relay.lme.models import Resync
from relay.lme.resync import report, resyncs
from relay.lme.trace.query import parse_friend
from relay.operations import cluster, parsing

_PERMISSION = "delivery.replay_delivery"
_COUNT_IN_REQUEST_SECONDS = 1
_FAILURES_LISTED = 20


class FriendForm(forms.Form):
    friend = ParsedField(
        parse_friend,
        gettext_lazy("Friend"),
        help_text=gettext_lazy("L Message's number or the LINE user id. Leave it empty to count all friends."),
    )


class CountResync(Action):
    """The button on a bot's page. It only counts, and leads to the page on which the resync is confirmed."""

    name, label, permission = "resync", gettext_lazy("Resync…"), _PERMISSION
    form_class = FriendForm

    def question(self) -> Question:
        return Question(
            _("Resync the tags and fields of bot %(number)d") % {"number": self.row.bot_id},
            _("Count the events"),
            notes=[
                _("A resync repairs the customer's copy by sending the newest state of every tag and field."),
                _("Nothing is sent until you have seen the count and confirmed it."),
            ],
        )

    def perform(self, subject: Any) -> HttpResponse:
        bot, friend = self.row.bot_id, self.values["friend"]
        if resync := resyncs.under_way(bot, friend):
            messages.warning(self.request, _("No new resync was started, because this one is under way."))
            return redirect("admin:lme_resync_change", resync.pk)
        try:
            resync = resyncs.start(bot, friend, self.request.user.get_username())
        except resyncs.Refused as reason:
            raise NothingDone(str(reason)) from None
        self.record([self.row], f"Started to count resync {resync.pk}.")
        cluster.run_with_budget(resyncs.count(resync.pk), _COUNT_IN_REQUEST_SECONDS)  # workers count the rest
        return redirect("admin:lme_resync_change", resync.pk)


class Send(Action):
    """The resync's page is its confirmation, and the count there cannot change."""

    name, label, permission = "send", gettext_lazy("Send them"), _PERMISSION

    def perform(self, subject: Any) -> None:
        if not resyncs.confirm(self.row.pk):
            raise NothingDone(_("Nothing was done, because this resync no longer waits to be confirmed."))
        self.record([self.row], f"Confirmed. Bot {self.row.bot}. Events: {self.row.events:,}.")
        messages.success(self.request, _("The resync has started."))


class Cancel(Action):
    name, label, permission = "cancel", gettext_lazy("Cancel the resync"), _PERMISSION

    def perform(self, subject: Any) -> None:
        if not resyncs.cancel(self.row.pk):
            raise NothingDone(_("Nothing was cancelled, because this resync has ended."))
        self.record([self.row], "Cancelled.")
        messages.success(self.request, _("The resync was cancelled. What has arrived stays in the customer's copy."))


@admin.register(Resync)
class ResyncPages(HostPages):
    action_classes = (Send, Cancel)
    menu_name = gettext_lazy("Resyncs")
    list_display = ("name", "bot_name", "status", "counted_events", "started")
    ordering = ("-pk",)
    sortable_by = ()
    search_help_text = gettext_lazy("A bot. To start a resync, open the bot's page.")

    @admin.display(description=gettext_lazy("Resync"))
    def name(self, resync: Resync) -> str:
        return _title(resync.pk)

    @admin.display(description=gettext_lazy("Bot"))
    def bot_name(self, resync: Resync) -> str:
        return links.anchor(bot_label(resync.bot), links.to("lme_botsetting_change", resync.bot))

    @admin.display(description=gettext_lazy("State"))
    def status(self, resync: Resync) -> str:
        return resync.get_state_display()

    @admin.display(description=gettext_lazy("Events counted"))
    def counted_events(self, resync: Resync) -> str:
        return f"{resync.events:,}" if resync.subjects or resync.state == Resync.State.DONE else "–"

    @admin.display(description=gettext_lazy("Started at"))
    def started(self, resync: Resync) -> str:
        return languages.zoned_time(resync.created_at)

    def matching(self, text: str) -> Q:
        if (number := parsing.number_in_label(text, _title)) is not None:
            return Q(pk=number)
        try:
            return Q(bot=parse_bot(text))
        except ValueError:
            return Q(pk__in=())

    def object_page(self, request: HttpRequest, number: int) -> HttpResponse:
        resync = get_object_or_404(Resync, pk=number)
        failed = Delivery.objects.filter(resyncrequest__resync=resync, state=State.FAILED).order_by("-pk")
        destination = destination_name(LME.name, resync.bot)
        place = links.places([destination])[destination]
        return show(
            request,
            "lme/resync.html",
            _title(resync.pk),
            pages=self,
            resync=resync,
            percent_read=int(100 * resyncs.share_read(resync)),
            expires_at=resync.stepped_at + resyncs.COUNT_LIFETIME,
            events=report.events(resync),
            remarks=report.remarks(resync),
            obstacles=[] if resync.finished_at else replay_summaries.obstacles([destination]),
            destination=destination,
            deliveries=[(delivery, place) for delivery in failed[:_FAILURES_LISTED]],
            more_failed=max(failed.count() - _FAILURES_LISTED, 0),
        )


def _title(number: int) -> str:
    return _("Resync %(id)s") % {"id": number}
