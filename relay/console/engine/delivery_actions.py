"""What can be done to deliveries from their pages: replay, try now and cancel."""

from collections.abc import Iterator

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse, QueryDict
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from relay.console.display import summaries
from relay.console.engine import replay_summaries
from relay.console.engine.delivery_filter import DeliveryFilter
from relay.console.frame.actions import Action, NothingDone
from relay.console.frame.questions import Question
from relay.delivery import clock, sql
from relay.delivery.models import CatchUp, Delivery, Pause, Queued, State
from relay.delivery.queue import controls
from relay.delivery.replays import replay, replay_jobs
from relay.operations import cluster, replays
from relay.operations.formatting import counted
from relay.reasons import Reason, gettext_noop

MOST_CANCELLED = 50_000
"""The question carries the id and the size of each delivery, so their number has a limit."""
_CANCEL_BATCH = 500
_REQUEST_SECONDS = 15


class Replay(Action):
    name, label, permission = "replay", gettext_lazy("Replay"), "delivery.replay_delivery"
    form_class = replay_summaries.SupersededForm
    keeps_subject = True

    def question(self) -> Question:
        # The number of replays shows at the answer whether someone else has replayed a delivery meanwhile.
        if not (ready := dict(replay.replayable(self.rows()).values_list("pk", "replays"))):
            raise NothingDone(_("Nothing was replayed. Choose deliveries that have finished and been written back."))
        shown = Delivery.objects.filter(pk__in=ready)
        preview, notes = replay_summaries.preview(shown), [str(replays.SAME_ID_NOTE)]
        if arrived := shown.filter(state=State.DELIVERED).count():
            note = ngettext("%(count)s of them has arrived before.", "%(count)s of them have arrived before.", arrived)
            notes.append(note % {"count": arrived})
        if left_out := len(self.ids) - len(ready):
            notes.append(_("Left out, as still waiting or not yet written back: %(count)s.") % {"count": left_out})
        assert self.form
        if replay_summaries.can_supersede(preview.destinations):
            self.form.fields["skip_superseded"].help_text = replay_summaries.superseded_note(shown)
        else:
            del self.form.fields["skip_superseded"]
        title = ngettext("Replay %(count)s delivery?", "Replay %(count)s deliveries?", len(ready))
        return Question(
            title % {"count": len(ready)},
            _("Replay"),
            subject=sorted(ready.items()),
            items=preview.lines,
            notes=notes,
            warnings=[str(replays.ORDER_WARNING), *replay_summaries.obstacles(preview.destinations)],
        )

    def perform(self, subject: list[tuple[int, int]]) -> HttpResponse | None:
        shown = dict(subject)
        deliveries = list(replay.replayable(Delivery.objects.filter(pk__in=shown)))
        if {delivery.pk: delivery.replays for delivery in deliveries} != shown:
            return self.confirm_again()
        user = self.request.user.get_username()
        job = replay_jobs.create_for(shown, user, skip_superseded=self.values["skip_superseded"])
        self.record(deliveries, f"Asked for a replay (number {job.pk}).")
        replay_jobs.start(job)
        return replay_summaries.show_job(self.request, job)


class WaitingAction(Action):
    """An action on the waiting deliveries that were ticked, or on all that match the filter in `matching`."""

    def waiting(self) -> QuerySet[Queued]:
        if "matching" not in self.request.POST:
            return Queued.objects.filter(pk__in=self.ids)
        form = DeliveryFilter(QueryDict(self.request.POST["matching"]))
        return form.query().waiting() if form.is_valid() and form.query().is_waiting else Queued.objects.none()

    def record_deliveries(self, ids: list[int], what: str) -> None:
        if "matching" not in self.request.POST:
            self.record(list(Delivery.objects.filter(pk__in=ids)), f"{what}.")
        elif ids:
            message = f"{what}: all that matched {self.request.POST['matching']}"
            self.pages.record(self.request, [("", counted(len(ids)))], message)


class TryNow(WaitingAction):
    name, label, permission = "hasten", gettext_lazy("Try now"), "delivery.replay_delivery"

    def perform(self, subject: None) -> None:
        waiting, paused = self.waiting(), controls.paused()
        if not (total := waiting.count()):
            raise NothingDone(_("Nothing was done, because none of those deliveries is waiting."))
        free = waiting.none() if Pause.EVERYTHING in paused else waiting.exclude(destination__in=paused)
        later = list(free.filter(token=None, due_at__gt=clock.now()).values_list("pk", flat=True))
        free_count = free.count()
        controls.retry_now(free)
        self.record_deliveries(later, "Made due now")
        if later:
            done = ngettext("%(count)s delivery is due now.", "%(count)s deliveries are due now.", len(later))
            messages.success(self.request, done % {"count": f"{len(later):,}"})
        if (due := free_count - len(later)) > 0:
            messages.info(self.request, _("Already due, or being sent: %(count)s.") % {"count": f"{due:,}"})
        if (held := total - free_count) > 0:
            warning = _("Not tried, because of a pause: %(count)s. Resume first.")
            messages.warning(self.request, warning % {"count": f"{held:,}"})


def _catch_up_notes(deliveries: list[int]) -> list[str]:
    """Says what cancelling these means for catching up."""
    listed = CatchUp.objects.filter(pk__in=deliveries, result=CatchUp.Result.WAITING)
    notes = {
        True: _("Catching up has queued %(count)s of them, and gives those up."),
        False: _("For %(count)s of them only the replay is cancelled. Catching up will still send those."),
    }
    counts = {by_catch_up: listed.filter(queued=by_catch_up).count() for by_catch_up in notes}
    return [notes[by_catch_up] % {"count": f"{count:,}"} for by_catch_up, count in counts.items() if count]


class Cancel(WaitingAction):
    name, label, permission = "cancel", gettext_lazy("Cancel"), "delivery.cancel_delivery"
    keeps_subject = True

    def question(self) -> Question:
        waiting = self.waiting().order_by("pk")
        shown = list(waiting.values_list("pk", "delivery__items", "destination")[:MOST_CANCELLED])
        if not shown:
            raise NothingDone(_("Nothing was done, because none of those deliveries is waiting."))
        notes = [
            _("They will not be sent, and count as no failure. They stay in the log, and can be replayed from there.")
        ]
        notes += _catch_up_notes([pk for pk, _items, _destination in shown])
        if len(shown) == MOST_CANCELLED and (more := waiting.count() - len(shown)) > 0:
            notes.append(_("These are the oldest. Cancel again for the other %(count)s.") % {"count": f"{more:,}"})
        if "matching" not in self.request.POST and (finished := len(self.ids) - len(shown)):
            notes.append(_("Left out, as finished already: %(count)s.") % {"count": finished})
        title = ngettext("Cancel %(count)s waiting delivery?", "Cancel %(count)s waiting deliveries?", len(shown))
        return Question(
            title % {"count": f"{len(shown):,}"},
            _("Cancel deliveries"),
            subject=[(pk, items) for pk, items, _destination in shown],
            items=summaries.by_destination((destination, 1, items) for _pk, items, destination in shown),
            notes=notes,
            dangerous=True,
        )

    def perform(self, subject: list[tuple[int, int]]) -> HttpResponse | None:
        shown = dict(subject)
        cancelled: list[int] = []
        cluster.run_with_budget(self._cancel_in_batches(shown, cancelled), _REQUEST_SECONDS)
        still_waiting = Queued.objects.filter(pk__in=shown.keys() - cancelled).values_list("pk", "delivery__items")
        grown = sum(items != shown[pk] for pk, items in still_waiting)
        if grown and not cancelled:
            return self.confirm_again()
        self.record_deliveries(cancelled, "Cancelled")
        if cancelled:
            done = ngettext("%(count)s delivery was cancelled.", "%(count)s deliveries were cancelled.", len(cancelled))
            messages.success(self.request, done % {"count": f"{len(cancelled):,}"})
        if grown:
            warning = _("Not cancelled, because more events were packed into them after the question: %(count)s.")
            messages.warning(self.request, warning % {"count": f"{grown:,}"})
        if left := len(shown) - len(cancelled) - grown:
            warning = _("Not cancelled, as finished meanwhile, being sent, or too many for one request: %(count)s.")
            messages.warning(self.request, warning % {"count": f"{left:,}"})
        return None

    def _cancel_in_batches(self, shown: dict[int, int], cancelled: list[int]) -> Iterator[int]:
        """Adds the ids of those that it cancels to the list."""
        detail = Reason(gettext_noop("Cancelled by %(name)s"), name=self.request.user.get_username())
        for batch in sql.batches(list(shown), _CANCEL_BATCH):
            cancelled += controls.cancel_as_shown({pk: shown[pk] for pk in batch}, detail)
            yield len(batch)
