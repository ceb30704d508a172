"""The admin's form for an endpoint: the settings that the portal has too, and whose endpoint it is."""

from typing import Any

from django import forms
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relay.endpoints import contracts
from relay.endpoints.admin.pages import OwnedForm, as_form_error, contract_choices
from relay.endpoints.models import Account, Endpoint
from relay.endpoints.subscriptions import registry
from relay.endpoints.subscriptions.forms import EndpointSettingsForm


class EndpointForm(OwnedForm, EndpointSettingsForm):
    operational = forms.BooleanField(
        label=gettext_lazy("For operational webhooks"),
        required=False,
        help_text=gettext_lazy("It gets news of the customers' endpoints, in place of their events."),
    )
    own_contract = forms.ChoiceField(
        label=gettext_lazy("Contract"),
        choices=lambda: [("", _("The account's")), *contract_choices()],
        required=False,
        help_text=gettext_lazy("Choose one only for a platform endpoint."),
    )

    def __init__(self, *args: Any, instance: Endpoint | None = None, **kwargs: Any) -> None:
        instance = instance or Endpoint()
        super().__init__(*args, instance=instance, endpoint=instance, **kwargs)
        if instance.pk:
            del self.fields["own_contract"], self.fields["operational"]
        for field in self.fields.values():
            if isinstance(field, forms.CharField):
                field.widget.attrs["class"] = "vLargeTextField"

    def clean_account(self) -> Account | None:
        if self["operational"].data:
            if self.cleaned_data["account"]:
                raise forms.ValidationError(_("An endpoint for operational webhooks has no account."))
            return None
        if account := super().clean_account():
            with as_form_error():
                registry.check_room(account)
                signs_with_key = contracts.named(account.contract).signs_with_api_key
            if signs_with_key and not self["secret"].data:
                raise forms.ValidationError(
                    _("Its endpoints are signed with an API key. Enter that as the existing secret, or use the API.")
                )
        return account

    def clean_own_contract(self) -> str:
        name: str = self.cleaned_data["own_contract"]
        if "account" in self.errors:
            return ""
        if self["operational"].data:
            if name not in ("", contracts.SVIX.name):
                raise forms.ValidationError(_("Operational webhooks always use the contract svix."))
            return contracts.SVIX.name
        account = self.cleaned_data["account"]
        if account and name not in ("", account.contract):
            problem = _("An account's endpoint uses the account's contract, %(contract)s.")
            raise forms.ValidationError(problem % {"contract": account.contract})
        return "" if account else name or contracts.STANDARD.name

    def clean(self) -> dict[str, Any]:
        if not self.endpoint.pk:
            if {"account", "own_contract"} & self.errors.keys():
                return self.cleaned_data  # the checks of the settings depend on the contract
            self.endpoint.account = self.cleaned_data["account"]
            self.endpoint.own_contract = self.cleaned_data["own_contract"]
            self.endpoint.operational = self.cleaned_data["operational"]
        return EndpointSettingsForm.clean(self)

    def _post_clean(self) -> None:
        """Hands `given` on with the row. A model form would copy the typed text onto it, which is not stored."""
        self.instance.given = self.given
