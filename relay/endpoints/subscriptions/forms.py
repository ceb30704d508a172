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
from relay.endpoints.templating.presets import PRESETS
from relay.forms.changed_fields import ChangedFieldsMixin
from relay.text import tidy

_CODE = {"spellcheck": "false", "autocomplete": "off", "autocapitalize": "off"}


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


def parse_field(name: str, typed: Any) -> Any:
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
    }


class EndpointSettingsForm(ChangedFieldsMixin, forms.Form):
    """An endpoint's settings. Once it is valid, pass `given` to `registry.create` or `registry.update`.

    For a new endpoint, give an unsaved one that has its account. A subclass may remove fields, or replace a text
    field with one that gives the registry's value itself.
    """

    url = forms.CharField(label="URL", widget=forms.TextInput(_CODE | {"inputmode": "url"}))
    description = forms.CharField(label=_("Description"), required=False)
    events = forms.CharField(
        label=_("Event types"),
        required=False,
        widget=forms.Textarea(_CODE | {"rows": 4}),
        help_text=_("One on each line. order.* is every type that starts with “order.”, and * is every type."),
    )
    channels = forms.CharField(
        label=_("Channels"),
        required=False,
        widget=forms.TextInput(_CODE),
        help_text=_("If you name any, it gets only the events that were published to one of them."),
    )
    filter = forms.CharField(
        label=_("Filter"),
        required=False,
        widget=forms.Textarea(_CODE | {"rows": 3, "placeholder": '{"currency": ["JPY"], "total": {"min": 100}}'}),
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
        widget=forms.Textarea(_CODE | {"rows": 6, "placeholder": '{"text": "Order {{data.id}}: {{type}}"}'}),
        help_text=_(
            "JSON that is sent in place of the usual body. It can hold {{id}}, {{type}}, {{timestamp}} and paths like "
            "{{data.total}}. In a chat message, add |slack, |discord or |html, as in {{data.note|slack}}, so that "
            "data cannot mention anyone."
        ),
    )
    headers = forms.CharField(
        label=_("Headers"),
        required=False,
        widget=forms.Textarea(_CODE | {"rows": 3, "placeholder": "Authorization: Bearer …"}),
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
    secret = forms.CharField(
        label=_("Existing secret"),
        required=False,
        widget=forms.TextInput(_CODE),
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

    def clean(self) -> dict[str, Any]:
        names = self.changed_data if self.endpoint.pk else self.fields
        for name in [name for name in names if name in registry.FIELDS and name in self.cleaned_data]:
            try:
                self.given[name] = self._parse(name)
                registry.check(self.endpoint, {name: self.given[name]})
            except Refusal as refusal:
                self.add_refusal(refusal)
        return self.cleaned_data

    def add_refusal(self, refusal: Refusal) -> None:
        """Shows a refusal beside its field, or else above the form."""
        field = refusal.field if refusal.field in self.fields else None
        if field or refusal.sentence not in self.non_field_errors():
            self.add_error(field, refusal.sentence)

    def _parse(self, name: str) -> Any:
        value = parse_field(name, self.cleaned_data[name])
        if name == "events" and self.endpoint.pk and not value:
            # No types would mean the contract's default, which may be every type.
            raise Invalid(name, str(_("must name at least one event type")))
        return value
