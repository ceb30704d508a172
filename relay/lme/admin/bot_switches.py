"""The action that switches one channel of some bots on or off."""

from functools import cached_property
from typing import Any

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from relay.console.display import links, summaries
from relay.console.frame.actions import Action, NothingDone
from relay.console.frame.questions import Alternative, Question
from relay.lme.bots import health, switches
from relay.lme.host.bot_settings import ChannelColumns
from relay.lme.models import BotSetting
from relay.operations.formatting import id_list


class Switch(Action):
    """The address says which channel and which way, so that a stale page never flips a switch back."""

    name, label, permission = "switch", gettext_lazy("Switch"), "lme.change_botsetting"
    # The question is about all that waits and all that comes, so a backlog that grows needs no new question.
    keeps_subject = True

    @cached_property
    def columns(self) -> ChannelColumns:
        by_name = {columns.name: columns for columns in health.enabled_columns()}
        if self.request.GET.get("channel") not in by_name or self.request.GET.get("to") not in ("on", "off"):
            raise BadRequest("Name a channel in use, and on or off.")
        return by_name[self.request.GET["channel"]]

    @property
    def to_on(self) -> bool:
        return self.request.GET.get("to") == "on"

    def question(self) -> Question | None:
        columns = self.columns
        if not self.ids:
            raise NothingDone(_("Tick some bots first."))
        if self.to_on:
            return None
        on = BotSetting.objects.filter(bot_id__in=self.ids).exclude(**{columns.switch: 0})
        bots = sorted(on.values_list("bot_id", flat=True))
        queued, unseen = switches.waiting(columns, bots)
        if not queued and unseen == 0:
            return None
        names = switches.destinations(columns, bots)
        items = summaries.waiting_for(names)
        if unseen is None:
            items.append(_("An unknown number of source rows that are not yet taken in"))
        elif unseen:
            rows = ngettext(
                "%(count)s source row that is not yet taken in",
                "%(count)s source rows that are not yet taken in",
                unseen,
            )
            items.append(rows % {"count": f"{unseen:,}"})
        pause = Alternative(
            _("Pause instead"), links.to("delivery_pause_pause"), [("destination", name) for name in names]
        )
        return Question(
            self._format(
                bots,
                ngettext(
                    "Switch %(channel)s off for bot %(bots)s?", "Switch %(channel)s off for bots %(bots)s?", len(bots)
                ),
            ),
            _("Switch off and skip"),
            subject=bots,
            items=items,
            warnings=[_("This skips all that is listed here, even under a pause, and all that comes while it is off.")],
            notes=[_("To stop sending but keep the backlog, pause instead.")],
            dangerous=True,
            alternative=pause if self.request.user.has_perm("delivery.add_pause") else None,
        )

    def perform(self, subject: list[int] | None) -> Any:
        bots = self.ids if subject is None else subject
        result = (switches.switch_on if self.to_on else switches.switch_off)(self.columns, bots)
        change = "off → on. Reset its counter." if self.to_on else "on → off."
        self.pages.record(
            self.request, [(bot, f"Bot {bot}") for bot in result.changed], f"Channel {self.columns.name}: {change}"
        )
        if result.changed:
            messages.success(self.request, self._format(result.changed, self._success_text(len(result.changed))))
        self._report_backlog(result)
        for reason in dict.fromkeys(result.refused.values()):
            refused = [bot for bot, why in result.refused.items() if why == reason]
            text = ngettext(
                "%(channel)s was not switched for bot %(bots)s. %(reason)s.",
                "%(channel)s was not switched for bots %(bots)s. %(reason)s.",
                len(refused),
            )
            messages.error(self.request, self._format(refused, text, reason=reason))
        self._report_unchanged(set(self.ids) - {*result.changed, *result.refused})

    def _success_text(self, count: int) -> str:
        if self.to_on:
            return ngettext(
                "Switched %(channel)s on for bot %(bots)s, and reset its counter.",
                "Switched %(channel)s on for bots %(bots)s, and reset their counters.",
                count,
            )
        return ngettext(
            "Switched %(channel)s off for bot %(bots)s.", "Switched %(channel)s off for bots %(bots)s.", count
        )

    def _report_backlog(self, result: switches.SwitchResult) -> None:
        if result.skipped:
            text = _("Waiting deliveries that were skipped: %(count)s.")
            messages.info(self.request, text % {"count": f"{result.skipped:,}"})
        if result.still_waiting:
            text = _("Not skipped yet, as being sent or too many at once: %(count)s. Under a pause, cancel them.")
            messages.warning(self.request, text % {"count": f"{result.still_waiting:,}"})

    def _report_unchanged(self, bots: set[int]) -> None:
        if not bots:
            return
        known = sorted(BotSetting.objects.filter(bot_id__in=bots).values_list("bot_id", flat=True))
        if known:
            text = ngettext("Nothing to change for bot %(bots)s.", "Nothing to change for bots %(bots)s.", len(known))
            messages.info(self.request, self._format(known, text))
        if unknown := sorted(bots - set(known)):
            text = ngettext("Bot %(bots)s has no settings.", "Bots %(bots)s have no settings.", len(unknown))
            messages.warning(self.request, self._format(unknown, text))

    def _format(self, bots: list[int], text: str, **more: str) -> str:
        return text % {"channel": self.columns.name, "bots": id_list(bots), **more}
