"""The action that sends a test request on one of a bot's channels."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relay.console.frame.actions import Action, NothingDone
from relay.delivery.causes import Cause, cause_of
from relay.languages import translate_reason
from relay.lme import channels
from relay.lme.bots import receiver_check
from relay.transport import Failure


class SendTest(Action):
    name, label, permission = "test", gettext_lazy("Send a test"), "delivery.replay_delivery"

    def perform(self, subject: Any) -> None:
        by_name = {channel.name: channel for channel in channels.enabled()}
        if not (channel := by_name.get(self.request.GET.get("channel", ""))):
            raise BadRequest("Name a channel in use.")
        try:
            sent = receiver_check.send(channel, self.row.bot_id)
        except receiver_check.CannotSend as reason:
            text = _("No test was sent. %(reason)s.")
            raise NothingDone(text % {"reason": translate_reason(str(reason)).rstrip(".")}) from None
        cause = cause_of(sent.result)
        self.record([self.row], f"Channel {channel.name}: sent test {sent.delivery_id}. Result: {cause or 'success'}.")
        values = {
            "channel": channel.name,
            "status": sent.result.status,
            "milliseconds": f"{sent.milliseconds:,}",
            "detail": translate_reason(sent.result.detail).rstrip("."),
        }
        if sent.result.failure is Failure.LOCAL:
            text = _("The test could not be sent, through a fault on the relay's side: %(detail)s.")
            messages.error(self.request, text % values)
        elif cause:
            self._report_failure(sent, Cause(cause), values)
        else:
            self._report_success(sent, values)
        if sent.result.reply and self.request.user.has_perm("delivery.view_body"):
            reply = sent.result.reply.decode(errors="replace")
            messages.info(self.request, _("The receiver's reply began with: %(reply)s") % {"reply": reply})

    def _report_success(self, sent: receiver_check.SentTest, values: dict[str, Any]) -> None:
        text = _("The test on %(channel)s arrived: HTTP %(status)s in %(milliseconds)s ms.")
        messages.success(self.request, text % values)
        if sent.skip_reason:
            text = _("Real events are still skipped. %(reason)s.")
            messages.warning(self.request, text % {"reason": _(sent.skip_reason)})
        elif sent.starts_catch_up:
            messages.info(
                self.request,
                _(
                    "One of the failed deliveries is tried now, unless sending is paused. "
                    "If it arrives, the rest follow."
                ),
            )

    def _report_failure(self, sent: receiver_check.SentTest, cause: Cause, values: dict[str, Any]) -> None:
        if sent.result.status:
            text = _("The test on %(channel)s failed: HTTP %(status)s in %(milliseconds)s ms. %(explanation)s")
        else:
            text = _("The test on %(channel)s failed in %(milliseconds)s ms: %(cause)s (%(detail)s). %(explanation)s")
        messages.error(self.request, text % (values | {"cause": cause.label, "explanation": cause.explanation}))
