"""The admin pages for accounts."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relay.console.display import links
from relay.console.display.links import Link
from relay.console.frame.actions import Action
from relay.console.frame.deleting import Delete
from relay.console.frame.editing import EditForm
from relay.console.frame.questions import Question
from relay.endpoints.accounts.labels import account_label
from relay.endpoints.admin import pages
from relay.endpoints.models import Account
from relay.endpoints.services import accounts
from relay.endpoints.services.links import grant, local_link
from relay.endpoints.services.permissions import Operation
from relay.text import tidy

_FIELDS = ("name", "reference", "email", "language", "contract", "brand", "endpoint_cap", "throttle_rate", "metadata")


class AccountForm(pages.GuardedForm):
    contract = forms.ChoiceField(
        label=gettext_lazy("Contract"),
        choices=pages.contract_choices,
        initial="standard",
        help_text=gettext_lazy("It is fixed while the account has endpoints."),
    )

    class Meta:
        widgets = {"metadata": forms.Textarea({"rows": 3, "placeholder": '{"plan": "pro"}'})}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Their secrets, types and waiting bodies are those of the contract.
        if self.instance.pk and self.instance.endpoints.exists():
            self.fields["contract"].disabled = True


class OpenPortal(Action):
    name, label, permission = "open_portal", gettext_lazy("Open the portal"), "endpoints.view_endpoint"
    on_page = True

    def perform(self, subject: None) -> HttpResponse:
        return redirect(local_link(grant(pages.caller_of(self.request, self.row))))


class DeleteAccounts(Delete):
    permission = "endpoints.delete_account"

    def consequences(self, rows: Sequence[Account]) -> list[str]:
        counts = [accounts.deleted_with(pages.caller_of(self.request, account)) for account in rows]
        warning = _(
            "This also deletes its endpoints (%(endpoints)s) and API keys (%(keys)s), "
            "and erases its events, bodies and waiting deliveries."
        )
        return [warning % {kind: sum(count[kind] for count in counts) for kind in ("endpoints", "keys")}]

    def destinations(self, rows: Sequence[Account]) -> list[str]:
        return [endpoint.destination for account in rows for endpoint in account.endpoints.all()]

    def delete(self, row: Account) -> bool:
        accounts.delete(pages.caller_of(self.request, row))
        return True


@admin.register(Account)
class AccountPages(pages.ServicePages):
    form = AccountForm
    list_filter = ("contract",)
    action_classes = (OpenPortal, DeleteAccounts)
    list_display = ("name", "id", "reference", "contract", "email", "endpoint_count")
    readonly_fields = ("application_id",)
    add_permissions, guarded_fields = Operation.ADD_ACCOUNT.permissions, {"reference": Operation.CHANGE_REFERENCE}
    ordering = ("name",)
    search_help_text = gettext_lazy("Name, e-mail, reference or id")

    def describe(self, row: Account) -> str:
        return account_label(row)

    def get_fields(self, request: HttpRequest, obj: Account | None = None) -> Any:
        return ("application_id", *_FIELDS) if obj else _FIELDS

    def get_queryset(self, request: HttpRequest) -> Any:
        off = Count("endpoints", filter=Q(endpoints__disabled_at__isnull=False))
        return super().get_queryset(request).annotate(endpoint_total=Count("endpoints"), endpoints_off=off)

    def matching(self, text: str) -> Q:
        return pages.account_matches(text) | pages.id_matches(text) | Q(email__icontains=tidy(text))

    def question_before_saving(self, request: HttpRequest, form: EditForm) -> Question | None:
        if not form.instance.pk or "reference" not in form.changed_data:
            return None
        old, new = form.initial["reference"], form.cleaned_data["reference"] or form.instance.application_id
        warning = _(
            "Your app names accounts by reference. "
            "Events and portal links for “%(new)s” will go to this account, and those for “%(old)s” no longer will."
        )
        return Question(
            _("Change this account's reference?"),
            _("Change the reference"),
            subject=[old, new],
            items=[account_label(Account(pk=form.instance.pk, name=form.initial["name"], reference=old))],
            warnings=[warning % {"old": old, "new": new}],
            dangerous=True,
        )

    def create(self, request: HttpRequest, row: Account, form: EditForm) -> None:
        row.pk = accounts.create(pages.caller_of(request), form.cleaned_data).pk
        row.refresh_from_db()

    def update(self, request: HttpRequest, row: Account, changes: dict[str, Any]) -> None:
        accounts.change(pages.caller_of(request, row), changes)

    def related_links(self, request: HttpRequest, row: Account) -> list[Link]:
        found = pages.account_links(row.pk)
        if request.user.has_perm("endpoints.view_dailyusage"):
            found.append(Link(_("Counts by day"), links.to("endpoints_dailyusage_changelist", account=row.pk)))
        for model, label in (("endpoint", _("Add an endpoint")), ("apikey", _("Add an API key"))):
            if request.user.has_perm(f"endpoints.add_{model}"):
                found.append(Link(label, links.to(f"endpoints_{model}_add", account=row.pk)))
        return found

    @admin.display(description=gettext_lazy("id in the platform API"))
    def application_id(self, account: Account) -> str:
        return account.application_id

    @admin.display(description=gettext_lazy("endpoints"), ordering="endpoint_total")
    def endpoint_count(self, account: Any) -> str:
        counts = {"total": account.endpoint_total, "off": account.endpoints_off}
        text = _("%(total)s (%(off)s off)") % counts if account.endpoints_off else account.endpoint_total
        return links.anchor(text, links.to("endpoints_endpoint_changelist", account=account.pk))
