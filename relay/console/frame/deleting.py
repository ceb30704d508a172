"""Deleting rows, from a list or from a row's page."""

from collections.abc import Sequence
from copy import copy
from typing import Any

from django.contrib import messages
from django.contrib.admin.utils import model_ngettext
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relay.console.display import summaries
from relay.console.frame.actions import Action, NothingDone
from relay.console.frame.questions import Question


class Delete(Action):
    """Deletes rows after a question. A subclass gives the permission, and may say what else goes with the rows."""

    name = "delete_selected"
    label = gettext_lazy("Delete")
    in_list = True

    def consequences(self, rows: Sequence[Any]) -> list[str]:
        """Returns warnings for the question. If they differ at the answer, the page asks again."""
        return []

    def destinations(self, rows: Sequence[Any]) -> list[str]:
        """Returns the destinations that go with the rows. The question counts what waits for them."""
        return []

    def delete(self, row: Any) -> bool:
        """Deletes one row. Returns False if it was gone already."""
        return bool(row.delete()[0])

    def question(self) -> Question:
        if not (rows := list(self.rows().order_by("pk"))):
            raise NothingDone(_("Nothing was deleted, because those rows no longer exist."))
        warnings = self.consequences(rows)
        return Question(
            _("Delete %(count)s %(kind)s?") % self._counted(rows),
            _("Delete"),
            subject={"ids": [row.pk for row in rows], "warnings": warnings},
            items=[self.pages.describe(row) for row in rows],
            notes=[*summaries.waiting_note(self.destinations(rows)), _("This cannot be undone.")],
            warnings=warnings,
            dangerous=True,
        )

    def perform(self, subject: dict[str, Any]) -> HttpResponse | None:
        rows = list(self.rows().filter(pk__in=subject["ids"]))
        own_pages = [self.pages.page_url(row.pk) for row in rows]
        # Deleting clears an instance's primary key, which History needs.
        if deleted := [row for row in rows if self.delete(copy(row))]:
            self.pages.log_deletions(self.request, deleted)  # type: ignore[arg-type]
            messages.success(self.request, _("Deleted %(count)s %(kind)s.") % self._counted(deleted))
        if gone := len(subject["ids"]) - len(deleted):
            messages.warning(self.request, _("Not deleted, as gone already: %(count)s.") % {"count": gone})
        return redirect(self.pages.list_url()) if self.return_url().partition("?")[0] in own_pages else None

    def _counted(self, rows: Sequence[Any]) -> dict[str, object]:
        return {"count": len(rows), "kind": model_ngettext(self.pages.opts, len(rows))}
