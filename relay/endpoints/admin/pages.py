"""What this integration adds to the admin's base: its refusals, and rows that belong to an account."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar

from django import forms
from django.contrib.admin import SimpleListFilter, display
from django.contrib.admin.widgets import AutocompleteSelect
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relay.console.display import links
from relay.console.display.links import Link
from relay.console.frame.editing import EditablePages, EditForm
from relay.console.frame.responses import require_permission
from relay.endpoints import contracts
from relay.endpoints.accounts.labels import account_label, id_in_account_label
from relay.endpoints.errors import Refusal
from relay.endpoints.models import Account
from relay.endpoints.services.callers import Caller
from relay.endpoints.services.permissions import Operation
from relay.operations import parsing
from relay.text import tidy


def account_matches(text: str, prefix: str = "") -> Q:
    """Returns the condition that an account has this label, name or reference. `prefix` leads to the account."""
    if number := id_in_account_label(text):
        return Q((f"{prefix}pk", number))
    if prefix and tidy(text).casefold() in (_("Platform").casefold(), tidy(account_link(None)).casefold()):
        return Q((f"{prefix}isnull", True))
    found = Q(pk__in=[])
    for spelling in {text.strip(), tidy(text)} - {""}:
        found |= Q((f"{prefix}name__icontains", spelling)) | Q((f"{prefix}reference__iexact", spelling))
    return found


def id_matches(text: str, field: str = "pk") -> Q:
    try:
        return Q((field, parsing.number(text)))
    except ValueError:
        return Q(pk__in=[])


def account_link(account: Account | None) -> str:
    if account is None:
        return _("Platform (all accounts)")
    return links.anchor(account_label(account), links.to("endpoints_account_change", account.pk))


def account_links(account_id: int) -> list[Link]:
    """Returns links to the lists of what an account has."""
    return [
        Link(_("The account's endpoints"), links.to("endpoints_endpoint_changelist", account=account_id)),
        Link(_("The account's keys"), links.to("endpoints_apikey_changelist", account=account_id)),
        Link(_("The account's events"), links.to("endpoints_publishedevent_changelist", account=account_id)),
        Link(_("The account's deliveries"), links.deliveries(q=f"account {account_id}")),
    ]


def contract_choices() -> list[tuple[str, str]]:
    return [(name, name) for name in contracts.installed()]


def refusal_message(refusal: Refusal) -> str:
    return f"{refusal.sentence.rstrip('.')}."


@contextmanager
def as_form_error() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise forms.ValidationError(refusal_message(refusal)) from None


def caller_of(request: HttpRequest, account: Account | None = None) -> Caller:
    caller = Caller.of_operator(request.user)
    return caller.within(account) if account else caller


class GuardedForm(EditForm):
    locked: Collection[str] = ()
    """The fields that this operator may not change."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in self.fields.keys() & self.locked:
            self.fields[name].disabled = True
            self.fields[name].help_text = _("Changing this can give access to bodies, so it needs “Can view body”.")


class ServicePages(EditablePages):
    """Pages that save through the services, which write History themselves. A refusal shows beside its field."""

    refusals = (Refusal,)
    add_permissions: ClassVar[Collection[str]] = ()
    guarded_fields: ClassVar[Mapping[str, Operation]] = {}
    """The operation that changing each of these fields needs. The form is a `GuardedForm`."""

    def explain_refusal(self, refusal: Any) -> tuple[str | None, str]:
        return refusal.field, refusal_message(refusal)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form_class, caller = super().get_form(request, obj, change, **kwargs), caller_of(request)
        form_class.locked = [name for name, needed in self.guarded_fields.items() if obj and not caller.may(needed)]
        return form_class

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        for permission in self.add_permissions:
            require_permission(request, permission)
        return super().add_view(request, *args, **kwargs)

    def _log_nothing(self, *args: Any) -> Any:
        return None

    log_addition = log_change = log_deletions = _log_nothing  # type: ignore[assignment]


class AccountFilter(SimpleListFilter):
    """Narrows a list to the account that a link names. There are too many accounts to offer them all."""

    title, parameter_name = gettext_lazy("Account"), "account"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        if not (chosen := self.value()):
            return []
        account = Account.objects.filter(id_matches(chosen)).first()
        return [(chosen, account_label(account) if account else chosen)]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(id_matches(self.value() or "", "account_id"))


class OwnedForm(GuardedForm):
    """The form of a row that belongs to an account, or to the platform if that box is ticked."""

    platform = forms.BooleanField(label=gettext_lazy("For the platform, not for one account"), required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            del self.fields["platform"]

    def clean_account(self) -> Account | None:
        account: Account | None = self.cleaned_data["account"]
        for_platform = self["platform"].data
        if not account and not for_platform:
            raise forms.ValidationError(_("Choose an account, or tick the box for the platform."))
        if account and for_platform:
            raise forms.ValidationError(_("Choose an account or the platform, not both."))
        return account


class _AccountSelect(AutocompleteSelect):
    def optgroups(self, name: str, value: Any, attrs: Any = None) -> Any:
        """Leaves out values that are no id. Django looks up whatever was sent, even after the form has refused it."""
        return super().optgroups(name, [each for each in value if each.isdecimal() and len(each) < 19], attrs)


class _AccountField(forms.ModelChoiceField):  # type: ignore[type-arg]
    def label_from_instance(self, obj: Account) -> str:
        return account_label(obj)


class OwnedPages(ServicePages):
    """Pages of rows that belong to an account, or else to the platform."""

    autocomplete_fields = ("account",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).select_related("account")

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        widget = _AccountSelect(db_field, self.admin_site)
        return super().formfield_for_foreignkey(
            db_field, request, widget=widget, form_class=_AccountField, help_text=""
        )

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        """Takes only the account from the address, so that no link can tick the box for the platform."""
        list_filter = QueryDict(request.GET.get("_changelist_filters", ""))
        return {"account": request.GET.get("account") or list_filter.get("account")}

    @display(description=gettext_lazy("account"), ordering="account__name")
    def owner(self, row: Any) -> str:
        return account_link(row.account)
