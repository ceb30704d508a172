"""Works out what became of source rows, and says it in plain words."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cached_property

from django.utils.translation import gettext as _

from relay import languages
from relay.delivery import clock
from relay.delivery.causes import Cause
from relay.delivery.models import CatchUp, Delivery, State
from relay.languages import zoned_time
from relay.lme import policies
from relay.lme.host import bot_settings, wall_clock
from relay.lme.host.bot_settings import ChannelColumns
from relay.lme.host.tables import History
from relay.lme.intake import audit
from relay.lme.intake.source import Intake
from relay.lme.late import superseded
from relay.lme.models import ErrorRow, Link, OpenRange, Scan
from relay.lme.skip_reasons import SkipHistory
from relay.lme.trace import waiting
from relay.lme.trace.entries import Entry, Status
from relay.lme.writeback.flags import Flag

_LONGEST_CLOCK_CHANGE = timedelta(hours=1)


class Outcomes:
    """Explains the entries of one bot in one table."""

    def __init__(self, source: Intake, columns: ChannelColumns, bot: int) -> None:
        self._source, self._table, self._columns, self._bot = source, source.table, columns, bot

    def explain(self, entries: Sequence[Entry]) -> None:
        if not entries:
            return
        found = Link.objects.filter(source=self._table.number, row_id__in=[entry.row.id for entry in entries])
        links = {(link.row_id, link.fingerprint): link for link in found}
        deliveries = Delivery.objects.in_bulk({link.delivery_id for link in links.values()})
        outcomes = self._explain_deliveries(list(deliveries.values()))
        for entry in entries:
            link = links.get((entry.row.id, entry.fingerprint))
            if link and (delivery := deliveries.get(link.delivery_id)):
                entry.delivery = delivery
                entry.status, entry.explanation = outcomes[delivery.pk]
                entry.can_be_sent = entry.status == Status.SKIPPED
                self._note_left_out(entry, link)
            else:
                self._explain_without_delivery(entry)
        self._add_error_rows([entry for entry in entries if _may_have_failed(entry)])
        self._add_newer_rows([entry for entry in entries if entry.status in (Status.SKIPPED, Status.FAILED)])

    def _explain_deliveries(self, deliveries: Sequence[Delivery]) -> dict[int, tuple[Status, str]]:
        catch_up = dict(CatchUp.objects.filter(delivery__in=deliveries).values_list("pk", "result"))
        outcomes = waiting.explain([delivery for delivery in deliveries if delivery.state == State.PENDING])
        for delivery in deliveries:
            if delivery.state != State.PENDING:
                outcomes[delivery.pk] = _explain_finished(delivery, catch_up.get(delivery.pk, ""))
        return outcomes

    def _note_left_out(self, entry: Entry, link: Link) -> None:
        """Marks a row that a replay left out as superseded. One that had arrived before stays delivered."""
        left_out = not link.in_body or entry.status == Status.SUPERSEDED
        if left_out and link.superseded_by and entry.row.flag != Flag.DELIVERED:
            entry.status, entry.superseded_by, entry.can_be_sent = Status.SUPERSEDED, link.superseded_by, False
            text = _("A replay left it out, because the later row %(row)s changes the same tag or field.")
            entry.explanation = text % {"row": link.superseded_by}

    def _explain_without_delivery(self, entry: Entry) -> None:
        row = entry.row
        is_unseen = row.pending and (self._table.flag or self._is_ahead_of_cursor(row.id))
        if row.pending and not row.ready:
            entry.status = Status.PROCESSING
            entry.explanation = _("The relay takes it once the host has changed its status.")
        elif is_unseen and self._awaits_baseline:
            entry.explanation = _("Its table is left alone until `manage.py relay_baseline` is run.")
        elif is_unseen:
            entry.explanation = _("No worker has taken it in yet.")
        elif row.flag == Flag.TAKEN:
            entry.explanation = _("The relay's database has lost its delivery. A running worker takes it in again.")
        elif row.flag in (Flag.DELIVERED, Flag.FAILED):
            entry.status, entry.inferred = Status.DELIVERED if row.flag == Flag.DELIVERED else Status.FAILED, True
            entry.explanation = _("Only its flag says so. Retention has removed the delivery, or the row was changed.")
        else:
            self._explain_skip(entry)

    def _explain_skip(self, entry: Entry) -> None:
        entry.status, entry.can_be_sent = Status.SKIPPED, not entry.row.repeat
        if entry.row.repeat:
            entry.explanation = _("The host marked it as a repeat from LINE.")
        elif reason := self._skip_history.reason_for(entry.row.id):
            entry.explanation = _("The reason at that time: %(reason)s.") % {"reason": _(reason)}
        elif self._is_before_baseline(entry):
            entry.explanation = _("It is older than the baseline that was set with `manage.py relay_baseline`.")
        elif self._reason_now:
            entry.inferred = True
            text = _("No reason was recorded. This is inferred from the settings as they are now: %(reason)s.")
            entry.explanation = text % {"reason": _(self._reason_now)}
        else:
            entry.inferred = True
            entry.explanation = _(
                "No reason was recorded. It is inferred that the channel was off at that time, "
                "or that retention has removed its delivery."
            )

    def _add_error_rows(self, entries: Sequence[Entry]) -> None:
        """Finds each entry's error row, which names only the first row of its request."""
        if not entries:
            return
        now = clock.now()
        starts = [_start_of(entry) or now for entry in entries]
        ends = [
            (entry.delivery.finished_at or now) if entry.delivery else start + timedelta(days=1)
            for entry, start in zip(entries, starts, strict=True)
        ]
        # The times keep the search within the host's index.
        errors = ErrorRow.objects.filter(
            bot_id=self._bot,
            channel=self._columns.number,
            occurred_at__range=wall_clock.between(min(starts) - _LONGEST_CLOCK_CHANGE, max(ends)),
            queue_id__in={_first_row(entry) for entry in entries},
        )
        found = {(row, kind): pk for pk, row, kind in errors.values_list("pk", "queue_id", "event_type")}
        for entry in entries:
            entry.error_row = found.get((_first_row(entry), entry.event_type))

    def _add_newer_rows(self, entries: Sequence[Entry]) -> None:
        """Notes which of these unsent rows would be left out if they were sent now."""
        if not isinstance(self._table, History):
            return
        changes = {
            entry.change._replace(delivery=entry.delivery.pk if entry.delivery else None): entry
            for entry in entries
            if entry.change
        }
        for change, newer in superseded.find(self._table, list(changes)).items():
            changes[change].superseded_by = newer

    def _is_ahead_of_cursor(self, row: int) -> bool:
        if not self._scan or row > self._scan.cursor:
            return True
        return OpenRange.objects.filter(scan=self._scan, first__lte=row, last__gte=row).exists()

    def _is_before_baseline(self, entry: Entry) -> bool:
        before = wall_clock.read(self._scan.skip_before) if self._scan else None
        if not (self._scan and before and entry.row.created_at):
            return False
        return entry.row.id <= self._scan.skip_up_to and entry.row.created_at < before

    @cached_property
    def _scan(self) -> Scan | None:
        return self._source.baseline_guard.scan()

    @cached_property
    def _awaits_baseline(self) -> bool:
        return self._source.awaits_baseline()

    @cached_property
    def _skip_history(self) -> SkipHistory:
        return SkipHistory(self._table.number, self._bot)

    @cached_property
    def _reason_now(self) -> str:
        return bot_settings.targets(self._columns, [self._bot])[self._bot].skip_reason


def _explain_finished(delivery: Delivery, catch_up_result: str) -> tuple[Status, str]:
    values = {"time": zoned_time(delivery.finished_at or clock.now()), "request": delivery.uuid}
    if delivery.state == State.DELIVERED and delivery.detail == audit.KNOWN_BY_FLAG:
        return Status.DELIVERED, _("%(sentence)s.") % {"sentence": _(audit.KNOWN_BY_FLAG)}
    if delivery.state == State.DELIVERED:
        return Status.DELIVERED, _("It arrived at %(time)s, in request %(request)s.") % values
    if delivery.state == State.CANCELLED:
        return Status.CANCELLED, _("An operator cancelled it at %(time)s.") % values
    if delivery.cause == Cause.SUPERSEDED:
        return Status.SUPERSEDED, _("A replay left it out, because a later row changes the same tag or field.")
    if delivery.state == State.SKIPPED:
        return Status.SKIPPED, _("The reason at that time: %(reason)s.") % {
            "reason": languages.translate_reason(delivery.detail)
        }
    cause = Cause(delivery.cause)
    detail = languages.translate_reason(delivery.detail)
    values["cause"] = f"{cause.label} ({detail})" if detail else str(cause.label)
    sentences = [_("It failed at %(time)s: %(cause)s.") % values, str(cause.explanation)]
    if catch_up_result == CatchUp.Result.WAITING and policies.catch_up():
        sentences.append(_("Its request will be caught up once the receiver answers again."))
    elif catch_up_result == CatchUp.Result.GIVEN_UP:
        sentences.append(_("Catching up has given up its request."))
    return Status.FAILED, " ".join(sentences)


def _may_have_failed(entry: Entry) -> bool:
    return entry.status == Status.FAILED or bool(entry.delivery and entry.delivery.replays)


def _start_of(entry: Entry) -> datetime | None:
    """Returns the time from which the row can have failed. A lost delivery was recorded again after its failure."""
    delivery = entry.delivery
    return delivery.created_at if delivery and delivery.cause != Cause.LOST else entry.row.created_at


def _first_row(entry: Entry) -> int:
    return entry.delivery.reference if entry.delivery else entry.row.id
