"""One of the host's tables, as the engine sees it."""

from collections.abc import Collection, Sequence

from django.db.models import Max, Min
from django.urls import reverse
from django.utils.translation import gettext as _

from relay.delivery.integration.channel import (
    Description,
    Source,
    Stuck,
    Unbuildable,
    Unseen,
    destination_name,
    number_of,
)
from relay.delivery.integration.page_parts import UnseenRow
from relay.delivery.models import Delivery
from relay.lme import links
from relay.lme.host import bot_settings
from relay.lme.host.tables import Row, SourceTable
from relay.lme.intake import stuck
from relay.lme.intake.audit import Audit
from relay.lme.intake.cursor_finder import CursorFinder
from relay.lme.intake.first_start import BaselineGuard
from relay.lme.intake.flag_finder import FlagFinder
from relay.lme.intake.packing import Packer
from relay.lme.intake.steps import IntakeSteps
from relay.lme.intake.unseen import UnseenRows
from relay.lme.intake.waiting_rows import ONE_ROW_A_REQUEST, PACKED_ROWS, RowFinder
from relay.lme.models import Link, ResyncRequest
from relay.lme.writeback.flags import Flags
from relay.reasons import Reason, gettext_noop


class Intake(Source):
    def __init__(self, columns: bot_settings.ChannelColumns, table: SourceTable) -> None:
        self.name, self.table, self.database = table.name, table, table.using
        self.baseline_guard, self.flags = BaselineGuard(table), Flags(table)
        sizes = PACKED_ROWS if table.rows_per_request > 1 else ONE_ROW_A_REQUEST
        self.finder: RowFinder = (
            FlagFinder(table, sizes, in_order=table.needs_strict_order)
            if table.flag
            else CursorFinder(table, sizes, self.baseline_guard)
        )
        self.unseen_rows = UnseenRows(table, self.finder)
        self._columns, self._packer = columns, Packer(columns.name, table)
        self._steps = IntakeSteps(columns, table, sizes, self.finder, self._packer, self.flags)
        self.audit = Audit(columns.name, table, self.baseline_guard, self._packer) if table.flag else None

    def take_in(self) -> int:
        if not self.baseline_guard.is_open():
            return 0
        is_auditing = bool(self.audit and self.audit.step())
        return self._steps.run_one() or int(is_auditing)

    def unseen(self, limit: int) -> Unseen:
        return self.unseen_rows.summary(limit)

    def list_unseen(self, limit: int) -> Sequence[UnseenRow]:
        return [
            UnseenRow(pk, "" if bot is None else destination_name(self._columns.name, bot), written)
            for pk, bot, written in self.unseen_rows.listing(limit)
        ]

    def describe(self, delivery: Delivery) -> Description:
        if request := ResyncRequest.objects.filter(delivery=delivery).first():
            text = _("%(table)s, in resync %(id)s") % {"table": self.name, "id": request.resync_id}
            return Description(text, reverse("admin:lme_resync_change", args=[request.resync_id]))
        rows = Link.objects.filter(delivery=delivery).aggregate(first=Min("row_id"), last=Max("row_id"))
        if rows["first"] == rows["last"]:
            return Description(_("%(table)s, row %(id)s") % {"table": self.name, "id": delivery.reference})
        text = _("%(table)s, %(count)s rows from %(first)s to %(last)s")
        return Description(text % {"table": self.name, "count": f"{delivery.items:,}", **rows})

    def stuck(self, limit: int) -> Stuck | None:
        return stuck.find(self.table, self.finder.position(), limit)

    def verify(self) -> None:
        self.table.verify()
        self.flags.verify()

    def awaits_baseline(self) -> bool:
        return self.baseline_guard.awaits_baseline()

    def deliveries_of_row(self, row: int) -> Collection[int]:
        linked = Link.objects.filter(source=self.table.number, row_id=row).values_list("delivery", flat=True)
        return {*linked, *super().deliveries_of_row(row)}

    def take_skipped(self, ids: Sequence[int]) -> int:
        """Queues rows that were skipped without a delivery, and returns how many it queued.

        Raises `IntegrityError` if someone else queues one of them at the same time.
        """
        return sum(self._take_skipped(rows) for rows in self.table.read_in_parts(ids))

    def _take_skipped(self, rows: Sequence[Row]) -> int:
        known = links.find(self.table, [row.id for row in rows])
        reused = {
            row.id: known[row.id] for row in rows if row.id in known and known[row.id].fingerprint != row.fingerprint
        }
        links.remove(self.table, reused)
        unlinked = [row for row in rows if not row.problem and (row.id not in known or row.id in reused)]
        stored = self._packer.store(unlinked, late=True)
        self.flags.mark_taken_after_all(sorted(stored))
        return len(stored)

    def rebuild(self, delivery: Delivery) -> bytes:
        if not delivery.write_back or delivery.items > 1:
            raise Unbuildable(gettext_noop("Its body is not stored"))
        link = Link.objects.filter(source=self.table.number, row_id=delivery.reference, delivery=delivery)
        rows = self.table.read([delivery.reference])
        if not rows or rows[0].bot != number_of(delivery.destination) or not link.exists():
            code = gettext_noop("Row %(row)s is no longer in %(table)s")
            raise Unbuildable(Reason(code, row=delivery.reference, table=self.name))
        if rows[0].problem:
            raise Unbuildable(rows[0].problem)
        link.update(fingerprint=rows[0].fingerprint, friend=rows[0].friend, overwrites=rows[0].overwrites)
        return self._packer.body(rows)
