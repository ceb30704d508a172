"""The admin pages for the outbox: rows that wait for a worker, and malformed ones that wait for an operator."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from relay.console.frame.actions import Action, NothingDone
from relay.console.frame.deleting import Delete
from relay.console.frame.editing import EditForm
from relay.console.frame.lists import LimitedPaginator, StateFilter
from relay.console.frame.pages import key_in_address
from relay.console.frame.questions import Question
from relay.endpoints.accounts import registry
from relay.endpoints.accounts.labels import account_label
from relay.endpoints.admin import pages
from relay.endpoints.models import Account, OutboxRow
from relay.endpoints.publishing.intake import awaited, outbox
from relay.endpoints.services import outbox_rows
from relay.endpoints.services.outbox_rows import OWNER_FIELDS
from relay.endpoints.services.permissions import Operation
from relay.languages import translate_reason, zoned_time
from relay.operations import parsing
from relay.text import tidy

_SETTINGS = (*OWNER_FIELDS, "type", "occurred_at", "idempotency_key", "event_id", "ordering_key", "channels")
_CONTENT = ("data", "members")


def _label(number: int) -> str:
    return str(OutboxRow(pk=number))


def _of_accounts(accounts: Q) -> Q:
    """Returns the condition that a row names one of these accounts, by its id or by its reference."""
    references = dict(Account.objects.filter(accounts).values_list("pk", "reference"))
    return Q(account_id__in=list(references)) | Q(account_id=None, account_reference__in=list(references.values()))


class OutboxAccountFilter(pages.AccountFilter):
    def queryset(self, request: HttpRequest, queryset: QuerySet[OutboxRow]) -> QuerySet[OutboxRow]:
        return queryset.filter(_of_accounts(pages.id_matches(self.value() or "")))


class MalformedFilter(StateFilter):
    states = {
        "waiting": (gettext_lazy("Waiting"), Q(refused_at=None)),
        "malformed": (gettext_lazy("Malformed"), ~Q(refused_at=None)),
    }


class _TimeField(forms.DateTimeField):
    def to_python(self, value: Any) -> Any:
        if not (isinstance(value, str) and value.strip()):
            return super().to_python(value)
        try:
            return timezone.localtime(parsing.host_time(value))
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


class OutboxForm(pages.GuardedForm):
    # One input for the date and the time, so that the form can tell whether it was edited.
    occurred_at = _TimeField(
        label=gettext_lazy("Occurred at"),
        required=False,
        widget=forms.DateTimeInput({"placeholder": "2026-12-01 09:00:00"}, "%Y-%m-%d %H:%M:%S"),
    )

    class Meta:
        widgets = {"channels": forms.Textarea({"rows": 1})}


class TryAgain(Action):
    name, label, permission = "try_again", gettext_lazy("Take in again"), "endpoints.change_outboxrow"
    in_list = True

    def perform(self, subject: None) -> Any:
        caller = pages.caller_of(self.request)
        if not (count := sum(outbox_rows.try_again(caller, row, {}) for row in self.rows())):
            raise NothingDone(_("Nothing was done, because none of those rows is marked as malformed."))
        done = ngettext(
            "A worker will look at %(count)s row again.", "A worker will look at %(count)s rows again.", count
        )
        messages.success(self.request, done % {"count": count})


class DeleteOutboxRows(Delete):
    permission = "endpoints.delete_outboxrow"

    def consequences(self, rows: Sequence[OutboxRow]) -> list[str]:
        return [_("The event in a deleted row is never sent.")]

    def delete(self, row: OutboxRow) -> bool:
        return outbox_rows.delete(pages.caller_of(self.request), row)


@admin.register(OutboxRow)
class OutboxPages(pages.ServicePages):
    form, change_form_template = OutboxForm, "endpoints/admin/outbox_row.html"
    guarded_fields = dict.fromkeys(OWNER_FIELDS, Operation.READDRESS_OUTBOX_ROW)
    paginator, sortable_by = LimitedPaginator, ()
    list_filter = (OutboxAccountFilter, MalformedFilter)
    search_help_text = gettext_lazy("Id, event type or account")
    action_classes = (TryAgain, DeleteOutboxRows)
    list_display = ("__str__", "owner", "type", "state", "created_at")
    readonly_fields = ("state", "created_at")

    def matching(self, text: str) -> Q:
        text = tidy(text)
        by_id = pages.id_matches(str(parsing.number_in_label(text.partition(" · ")[0], _label) or text))
        return by_id | Q(type=text) | Q(account_reference=text) | _of_accounts(pages.account_matches(text))

    def get_queryset(self, request: HttpRequest) -> QuerySet[OutboxRow]:
        return super().get_queryset(request).defer(*_CONTENT, "occurred_at")

    def get_fields(self, request: HttpRequest, obj: OutboxRow | None = None) -> Any:
        content = _CONTENT if pages.caller_of(request).may(Operation.READ_BODIES) else ()
        return ("state", "created_at", *_SETTINGS, *content)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: OutboxRow | None = None) -> bool:
        """Allows changing only a malformed row, since a worker may take one that waits at any time."""
        return super().has_change_permission(request, obj) and not (obj and not obj.refused_at)

    def describe(self, row: OutboxRow) -> str:
        return f"{row} · {row.type}"

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        is_saving = request.method == "POST" and self.has_change_permission(request)
        if is_saving and not OutboxRow.objects.filter(pk=key_in_address(object_id)).exclude(refused_at=None).exists():
            messages.warning(request, _("Nothing was saved, because the row was handed to a worker or deleted."))
            return redirect(self.list_url())
        return super().change_view(request, object_id, *args, **kwargs)

    def question_before_saving(self, request: HttpRequest, form: EditForm) -> Question | None:
        """Refuses what a worker would. Names a new account, since a mistyped id would reach another customer."""
        outbox.check(form.instance)
        if set(OWNER_FIELDS).isdisjoint(form.changed_data):
            return None
        account = registry.only_one(registry.named_by(form.instance))
        return Question(
            _("Send this row's event to this account?"),
            _("Save and send"),
            subject=account.pk,
            items=[self.describe(form.instance), account_label(account)],
            warnings=[_("The account's endpoints receive the row's data, and a request cannot be taken back.")],
            dangerous=True,
        )

    def report_saved(self, request: HttpRequest, row: OutboxRow, form: EditForm) -> None:
        messages.success(request, _("Saved %(row)s. A worker will look at it again.") % {"row": self.describe(row)})

    def update(self, request: HttpRequest, row: OutboxRow, changes: dict[str, Any]) -> None:
        outbox_rows.try_again(pages.caller_of(request), row, changes)

    def related_links(self, request: HttpRequest, row: OutboxRow) -> list[Any]:
        return pages.account_links(row.account_id) if row.account_id and row.account_id > 0 else []

    @admin.display(description=gettext_lazy("account"))
    def owner(self, row: OutboxRow) -> object:
        return row.account_id or row.account_reference

    @admin.display(description=gettext_lazy("state"))
    def state(self, row: OutboxRow) -> str:
        reason = translate_reason(row.coded_reason or row.reason)
        if row.refused_at and row.awaits:
            shown = {"reason": reason, "time": zoned_time(row.refused_at + awaited.WAIT_FOR)}
            return _("Waiting until %(time)s for its account or type to be created: %(reason)s") % shown
        return _("Malformed: %(reason)s") % {"reason": reason} if row.refused_at else _("Waiting for a worker")
