"""The form for an endpoint's settings, which the admin and the portal share."""

from collections.abc import Callable
from copy import copy
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from relay.endpoints.errors import Invalid, Refusal
from relay.endpoints.formats.exact_json import indented
from relay.endpoints.models import Endpoint
from relay.endpoints.subscriptions import custom_headers, fields, filters, json_fields, registry
from relay.endpoints.subscriptions.credentials.form_fields import (
    EXACT_TEXT,
    FIELD_OF_REFUSAL,
    CredentialFields,
    initial_credentials,
)
from relay.endpoints.templating.presets import PRESETS
from relay.forms.changed_fields import ChangedFieldsMixin
from relay.text import tidy


def _whole_number(text: str) -> int | str | None:
    """Reads a typed number. Other text is passed on, for the field's check to refuse."""
    digits = tidy(text)
    return int(digits) if digits.isdecimal() and len(digits) < 10 else digits or None


_PARSERS: dict[str, Callable[[str], Any]] = {
    "events": lambda text: fields.split_list(text, "events"),
    "channels": lambda text: fields.split_list(text, "channels"),
    "filter": filters.from_text,
    "template": lambda text: json_fields.from_text(text, "template"),
    "headers": custom_headers.from_text,
    "throttle_rate": _whole_number,
    "secret": lambda text: text or None,
}


def _parse_field(name: str, typed: Any) -> Any:
    """Turns what was typed into a field into the value that the registry takes."""
    return _PARSERS[name](typed) if name in _PARSERS and isinstance(typed, str) else typed


def initial_values(endpoint: Endpoint) -> dict[str, Any]:
    """Returns an endpoint's settings as the form shows them."""
    return {
        "url": endpoint.url,
        "description": endpoint.description,
        "events": "\n".join(endpoint.events or ()),
        "channels": ", ".join(endpoint.channels),
        "filter": endpoint.filter_json,
        "template": indented(endpoint.template_json),
        "headers": custom_headers.to_text(custom_headers.masked(endpoint.encrypted_headers)),
        "throttle_rate": endpoint.throttle_rate,
        "ordered": endpoint.ordered,
        "auto_recover": endpoint.auto_recover,
        **initial_credentials(endpoint),
    }


class EndpointSettingsForm(ChangedFieldsMixin, CredentialFields):
    """An endpoint's settings. Once it is valid, pass `given` to `registry.create` or `registry.update`.

    For a new endpoint, give an unsaved one that has its account. A subclass may remove fields, or replace a text
    field with one that gives the registry's value itself.
    """

    url = forms.CharField(label="URL", widget=forms.TextInput(EXACT_TEXT | {"inputmode": "url"}))
    description = forms.CharField(label=_("Description"), required=False)
    events = forms.CharField(
        label=_("Event types"),
        required=False,
        widget=forms.Textarea(EXACT_TEXT | {"rows": 4}),
        help_text=_("One on each line. order.* is every type that starts with “order.”, and * is every type."),
    )
    channels = forms.CharField(
        label=_("Channels"),
        required=False,
        widget=forms.TextInput(EXACT_TEXT),
        help_text=_("If you name any, it gets only the events that were published to one of them."),
    )
    filter = forms.CharField(
        label=_("Filter"),
        required=False,
        widget=forms.Textarea(EXACT_TEXT | {"rows": 3, "placeholder": '{"currency": ["JPY"], "total": {"min": 100}}'}),
        help_text=_("Conditions on the event's data, as JSON. It gets only the events that meet all of them."),
    )
    preset = forms.ChoiceField(
        label=_("Chat service"),
        required=False,
        choices=[("", "—"), *((name, preset.label) for name, preset in PRESETS.items())],
        help_text=_("Choose one if the URL is its incoming webhook. Its template replaces the one below."),
    )
    template = forms.CharField(
        label=_("Template"),
        required=False,
        widget=forms.Textarea(EXACT_TEXT | {"rows": 6, "placeholder": '{"text": "Order {{data.id}}: {{type}}"}'}),
        help_text=_(
            "JSON that is sent in place of the usual body. It can hold {{id}}, {{type}}, {{timestamp}} and paths like "
            "{{data.total}}. In a chat message, add |slack, |discord or |html, as in {{data.note|slack}}, so that "
            "data cannot mention anyone."
        ),
    )
    headers = forms.CharField(
        label=_("Headers"),
        required=False,
        widget=forms.Textarea(EXACT_TEXT | {"rows": 3, "placeholder": "Authorization: Bearer …"}),
        help_text=_("Sent with every request, one on each line. Leave ••• as it is to keep a hidden value."),
    )
    throttle_rate = forms.CharField(
        label=_("Rate limit"),
        required=False,
        widget=forms.TextInput({"inputmode": "numeric"}),
        help_text=_("Requests a second. If empty, the account's limit applies, if it has one."),
    )
    ordered = forms.BooleanField(
        label=_("Send in order"),
        required=False,
        help_text=_("One request at a time, oldest first. A delivery that is failing delays the later ones."),
    )
    auto_recover = forms.BooleanField(
        label=_("Recover automatically"),
        required=False,
        help_text=_("Once the receiver answers again, what failed in the last 3 days is sent again, oldest first."),
    )
    secret = forms.CharField(
        label=_("Existing secret"),
        required=False,
        widget=forms.TextInput(EXACT_TEXT),
        help_text=_("Only if the receiver has a secret already. If empty, a new one is made."),
    )

    def __init__(self, *args: Any, endpoint: Endpoint, **kwargs: Any) -> None:
        self.endpoint = endpoint
        self.given: dict[str, Any] = {}
        kwargs["initial"] = initial_values(endpoint) | (kwargs.get("initial") or {})
        super().__init__(*args, **kwargs)
        if preset := PRESETS.get(self.data.get("preset", "")):
            typed: Any = copy(self.data)
            typed["template"], typed["preset"] = preset.text, ""
            self.data = typed
        if endpoint.pk:
            self.fields.pop("secret", None)  # rolling it is an action of its own
        if not endpoint.encrypted_certificate:
            self.fields.pop("remove_certificate", None)

    def clean(self) -> dict[str, Any]:
        names = self.changed_data if self.endpoint.pk else self.fields
        for name in [name for name in names if name in registry.FIELDS and name in self.cleaned_data]:
            try:
                self.given[name] = self._parse(name)
                registry.check(self.endpoint, {name: self.given[name]})
            except Refusal as refusal:
                self.add_refusal(refusal)
        if not self.errors:
            self._clean_credentials()
        return self.cleaned_data

    def _clean_credentials(self) -> None:
        try:
            self.given |= self.typed_credentials(self.given.get("url", self.endpoint.url))
            if self.given.keys() & {"oauth", "client_certificate"} or self.endpoint.encrypted_oauth:
                registry.check_together(self.endpoint, self.given)
        except Refusal as refusal:
            self.add_refusal(refusal)

    def add_refusal(self, refusal: Refusal) -> None:
        """Shows a refusal beside its field, or else above the form."""
        name = FIELD_OF_REFUSAL.get(refusal.field, refusal.field)
        field = name if name in self.fields else None
        if field or refusal.sentence not in self.non_field_errors():
            self.add_error(field, refusal.sentence)

    def _parse(self, name: str) -> Any:
        value = _parse_field(name, self.cleaned_data[name])
        if name == "events" and self.endpoint.pk and not value:
            # No types would mean the contract's default, which may be every type.
            raise Invalid(name, str(_("must name at least one event type")))
        return value
