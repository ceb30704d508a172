"""What can be done to deliveries from their pages: replay, try now and cancel."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from django.contrib import messages
from django.db.models import Count, Q, QuerySet, Sum
from django.http import HttpResponse, QueryDict
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from relay.console.display import summaries
from relay.console.engine import replay_summaries
from relay.console.engine.delivery_filter import DeliveryFilter
from relay.console.frame.actions import Action, NothingDone
from relay.console.frame.questions import Question
from relay.delivery import clock, sql
from relay.delivery.integration.routes import Drop
from relay.delivery.models import Delivery, Pause, Queued, State, Throttle, Worker
from relay.delivery.queue import controls
from relay.delivery.replays import replay, replay_jobs
from relay.languages import zoned_time
from relay.operations import cluster, replays
from relay.operations.formatting import counted
from relay.reasons import Reason, gettext_noop

MOST_CANCELLED = 50_000
"""The question carries the id of each delivery, so their number has a limit."""
_CANCEL_BATCH = 500
_REQUEST_SECONDS = 15


class Replay(Action):
    name, label, permission = "replay", gettext_lazy("Replay"), "delivery.replay_delivery"
    form_class = replay_summaries.SupersededForm
    keeps_subject = True

    def question(self) -> Question:
        # Catching up tries a failed delivery now and then. That must not change what is counted here.
        chosen = replay.replayable(self.rows()).values_list("pk", "state")
        caught_up = self.rows().filter(replay_jobs.BEING_CAUGHT_UP).values_list("pk", "queued__replay_of")
        if not (ready := dict([*chosen, *caught_up])):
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
            self.form.fields["keep_superseded"].help_text = replay_summaries.superseded_note(shown)
        else:
            del self.form.fields["keep_superseded"]
        title = ngettext("Replay %(count)s delivery?", "Replay %(count)s deliveries?", len(ready))
        return Question(
            title % {"count": len(ready)},
            _("Replay"),
            subject=sorted(ready.items()),
            items=preview.lines,
            notes=notes,
            warnings=[str(replays.ORDER_WARNING), *preview.warnings],
        )

    def perform(self, subject: list[tuple[int, str]]) -> HttpResponse | None:
        shown = dict(subject)
        deliveries = list(Delivery.objects.filter(pk__in=shown))
        if any(delivery.state not in (shown[delivery.pk], State.PENDING) for delivery in deliveries):
            return self.confirm_again()
        skip = replay_summaries.skips_superseded(self.request, [delivery.destination for delivery in deliveries])
        job = replay_jobs.create_for(shown, self.request.user.get_username(), skip_superseded=skip)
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

    def record_deliveries(self, queued: Sequence[Queued], what: str) -> None:
        """Adds a line to History for each ticked delivery, or for each destination of all that matched."""
        if "matching" not in self.request.POST:
            self.record(list(Delivery.objects.filter(pk__in=[each.pk for each in queued])), f"{what}.")
            return
        times: dict[str, list[datetime]] = defaultdict(list)
        for each in queued:
            times[each.destination].append(each.queued_at)
        for destination, own in times.items():
            message = f"{what}: {counted(len(own))}, queued from {zoned_time(min(own))} to {zoned_time(max(own))}."
            self.pages.record(self.request, [("", destination)], message)


class TryNow(WaitingAction):
    name, label, permission = "hasten", gettext_lazy("Try now"), "delivery.replay_delivery"

    def perform(self, subject: None) -> None:
        if not self.waiting().exists():
            raise NothingDone(_("Nothing was done, because none of those deliveries is waiting."))
        free = self.waiting()
        for condition, warning in self._obstacles():
            if count := free.filter(condition).count():
                messages.warning(self.request, warning % {"count": f"{count:,}"})
                free = free.exclude(condition)
        later = list(free.filter(token=None, due_at__gt=clock.now()).only("destination", "queued_at"))
        if (due := free.count() - len(later)) > 0:
            messages.info(self.request, _("Already due, or being sent: %(count)s.") % {"count": f"{due:,}"})
        controls.retry_now(free)
        self.record_deliveries(later, "Made due now")
        delays = self._delays(free)
        if later:
            done = ngettext("%(count)s delivery is due now.", "%(count)s deliveries are due now.", len(later))
            level = messages.INFO if delays else messages.SUCCESS
            messages.add_message(self.request, level, done % {"count": f"{len(later):,}"})
        for delay in delays:
            messages.warning(self.request, delay)

    def _delays(self, due: QuerySet[Queued]) -> list[str]:
        """Returns why deliveries that were made due do not go at once."""
        delays = []
        throttles = Throttle.objects.filter(destination__in=due.values("destination"))
        if slowed := throttles.filter(next_probe_at__gt=clock.now()).order_by("next_probe_at").first():
            text = _("Requests are slowed while the receiver fails. The next may go at %(time)s.")
            delays.append(text % {"time": zoned_time(slowed.next_probe_at or clock.now())})
        if not Worker.objects.alive().exists():
            delays.append(_("No worker is alive, so nothing is sent until one runs."))
        return delays

    def _obstacles(self) -> Iterator[tuple[Q, str]]:
        """Yields each condition under which a delivery would not go although it is due, with what to say of it."""
        paused = controls.paused()
        is_paused = Q(pk__gt=0) if Pause.EVERYTHING in paused else Q(destination__in=paused)
        yield is_paused, _("Not tried, because of a pause: %(count)s. Resume first.")
        held = Throttle.objects.filter(held_until__gt=clock.now(), destination__in=self.waiting().values("destination"))
        if until := dict(held.values_list("destination", "held_until")):
            warning = _("Not tried, because the receiver asked with Retry-After to wait until %(time)s: %(count)s.")
            latest = zoned_time(max(filter(None, until.values())))
            yield Q(destination__in=list(until)), warning % {"time": latest, "count": "%(count)s"}
        yield Q(behind__isnull=False), _("Not tried, because an earlier delivery must go first: %(count)s.")


class Cancel(WaitingAction):
    name, label, permission = "cancel", gettext_lazy("Cancel"), "delivery.cancel_delivery"
    keeps_subject = True

    def question(self) -> Question:
        waiting = self.waiting().order_by("pk")
        if not (ids := list(waiting.values_list("pk", flat=True)[:MOST_CANCELLED])):
            raise NothingDone(_("Nothing was done, because none of those deliveries is waiting."))
        controls.close_batches(ids)  # or a bot whose rows keep coming would change them before every answer
        shown = Delivery.objects.filter(pk__in=ids)
        notes = [
            _("They will not be sent, and count as no failure. They stay in the log, and can be replayed from there.")
        ]
        if replayed := shown.filter(queued__replay_of__gt="").count():
            note = _("Replays among them: %(count)s. These return to the state that they had before.")
            notes.append(note % {"count": f"{replayed:,}"})
        if len(ids) == MOST_CANCELLED and (more := waiting.count() - len(ids)) > 0:
            notes.append(_("These are the oldest. Cancel again for the other %(count)s.") % {"count": f"{more:,}"})
        if "matching" not in self.request.POST and (finished := len(self.ids) - len(ids)):
            notes.append(_("Left out, as finished already: %(count)s.") % {"count": finished})
        title = ngettext("Cancel %(count)s waiting delivery?", "Cancel %(count)s waiting deliveries?", len(ids))
        return Question(
            title % {"count": f"{len(ids):,}"},
            _("Cancel deliveries"),
            subject=ids,
            items=summaries.by_destination(shown.values_list("destination").annotate(Count("pk"), Sum("items"))),
            notes=notes,
            dangerous=True,
        )

    def perform(self, subject: list[int]) -> None:
        cancelled: list[Queued] = []
        cluster.run_with_budget(self._cancel_in_batches(subject, cancelled), _REQUEST_SECONDS)
        self.record_deliveries(cancelled, "Cancelled")
        if cancelled:
            done = ngettext("%(count)s delivery was cancelled.", "%(count)s deliveries were cancelled.", len(cancelled))
            messages.success(self.request, done % {"count": f"{len(cancelled):,}"})
        if left := len(subject) - len(cancelled):
            warning = _("Not cancelled, as finished meanwhile, being sent, or too many for one request: %(count)s.")
            messages.warning(self.request, warning % {"count": f"{left:,}"})

    def _cancel_in_batches(self, ids: list[int], cancelled: list[Queued]) -> Iterator[None]:
        """Adds those that it cancels to the list."""
        detail = Reason(gettext_noop("Cancelled by %(name)s"), name=self.request.user.get_username())
        for batch in sql.batches(ids, _CANCEL_BATCH):
            queued = Queued.objects.only("destination", "queued_at").in_bulk(batch)
            cancelled += [queued[pk] for pk in controls.drop_batch(list(queued), Drop(State.CANCELLED, "", detail))]
            yield
