"""The portal's forms. The rules for an endpoint's settings are those of `subscriptions`."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django import forms
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from relay.endpoints import contracts
from relay.endpoints.contracts import EVERY_TYPE
from relay.endpoints.models import Endpoint, EventType, Scope
from relay.endpoints.portal import tags
from relay.endpoints.services import event_types
from relay.endpoints.services.callers import Caller
from relay.endpoints.services.log import statuses
from relay.endpoints.services.log.queries import Query
from relay.endpoints.services.log.statuses import Status
from relay.endpoints.services.permissions import Operation
from relay.endpoints.subscriptions.credentials.form_fields import CERTIFICATE_FIELDS, EXACT_TEXT, OAUTH_FIELDS
from relay.endpoints.subscriptions.forms import EndpointSettingsForm
from relay.text import tidy

_MORE_OPTIONS = ("headers", "filter", "channels", "throttle_rate", "ordered", "auto_recover", "secret")
# A list of several endpoints costs a query for each.
_MAX_MERGED_ENDPOINTS = 50
# A delivery that will be retried is under both "Failed" and "Waiting", since a customer looks for it in either.
_STATUS_FILTERS = {
    "": (_("All"), frozenset()),
    "succeeded": (_("Delivered"), {Status.SUCCEEDED}),
    "failed": (_("Failed"), {Status.FAILED, Status.RETRYING}),
    "missed": (_("Not recovered"), {Status.FAILED}),
    "pending": (_("Waiting"), statuses.PENDING),
    "cancelled": (_("Cancelled"), {Status.CANCELLED}),
}


class TypeChoice(NamedTuple):
    name: str
    description: str = ""
    deprecated: bool = False


def visible_types(caller: Caller) -> list[EventType]:
    """Returns the catalogue as this link may see it, without the schemas."""
    entries, contract = event_types.visible(caller), contracts.installed().get(caller.own_account.contract)
    if contract and contract.only_catalogue:
        return [entry for entry in entries if entry.name in contract.catalogue]
    return list(entries)


class EndpointForm(EndpointSettingsForm):
    """Offers the event types as tick boxes. Under a contract that signs with an API key, it asks for the key."""

    events = forms.MultipleChoiceField(  # type: ignore[assignment]
        label=_("Event types"), error_messages={"required": _("Choose at least one event type.")}
    )
    api_key = forms.CharField(
        label=_("API key"),
        widget=forms.TextInput(EXACT_TEXT),
        help_text=_("Paste the whole key. It signs the reports to this URL. Each key can have one URL."),
    )

    def __init__(self, *args: Any, endpoint: Endpoint, caller: Caller, api_key: str = "") -> None:
        contract = contracts.named(endpoint.contract)
        chosen = list(endpoint.events or contract.default_types)
        super().__init__(*args, endpoint=endpoint, initial={"events": chosen, "api_key": api_key})
        self.offers_every_type = EVERY_TYPE in (*contract.default_types, *chosen)
        self.type_choices = _type_choices(visible_types(caller), chosen, patterns=not contract.only_catalogue)
        names = [choice.name for choice in self.type_choices] + [EVERY_TYPE] * self.offers_every_type
        self.fields["events"].choices = [(name, name) for name in names]  # type: ignore[attr-defined]
        self.fields["url"].widget.attrs["placeholder"] = "https://example.com/webhooks"
        self.fields["url"].help_text = gettext("Where we POST each event. It must be a public https:// address.")
        if contract.signs_with_api_key:
            self.fields.pop("secret", None)
        if endpoint.pk or not contract.signs_with_api_key:
            del self.fields["api_key"]
        self.fields["url"].disabled = bool(endpoint.pk) and not caller.may(Operation.CHANGE_URL)
        self.fields["filter"].disabled = not caller.may(Operation.READ_BODIES)

    def clean_api_key(self) -> str:
        if not (text := tidy(self.cleaned_data["api_key"])):
            raise forms.ValidationError(self.fields["api_key"].error_messages["required"])
        return text

    def forget_errors_but(self, name: str) -> None:
        """A preview needs only one field, so the others may still be unfinished."""
        for other in self.errors.keys() - {name}:
            del self.errors[other]

    @property
    def more_options(self) -> list[forms.BoundField]:
        return [self[name] for name in _MORE_OPTIONS if name in self.fields]

    @property
    def credentials(self) -> list[forms.BoundField]:
        return [self[name] for name in (*OAUTH_FIELDS, *CERTIFICATE_FIELDS) if name in self.fields]

    @property
    def uses_credentials(self) -> bool:
        return "remove_certificate" in self.fields or any(field.value() or field.errors for field in self.credentials)

    @property
    def uses_more_options(self) -> bool:
        return any(field.value() or field.errors for field in self.more_options)


def _type_choices(entries: Sequence[EventType], chosen: Collection[str], *, patterns: bool) -> list[TypeChoice]:
    """Lists the types, a pattern for each group of them, and whatever else the endpoint subscribes to already."""
    choices = {entry.name: TypeChoice(entry.name, entry.description, entry.deprecated) for entry in entries}
    group_sizes = Counter(name.partition(".")[0] + ".*" for name in choices if "." in name)
    offered = [pattern for pattern, size in group_sizes.items() if size > 1 and patterns]
    for name in {*offered, *chosen} - choices.keys() - {EVERY_TYPE}:
        description = gettext("Every type that starts with “%(start)s”, future ones too.") % {"start": name[:-1]}
        choices[name] = TypeChoice(name, description if name.endswith("*") else "")
    return sorted(choices.values(), key=lambda choice: choice.name.lower())


def _require_recent(time: datetime) -> None:
    if not 2000 <= time.year < 3000:
        raise forms.ValidationError(gettext("Enter a time in the recent past."))


class DeliveryFilter(forms.Form):
    endpoint = forms.ChoiceField(label=_("Endpoint"), required=False)
    status = forms.ChoiceField(
        label=_("Status"), required=False, choices=[(name, label) for name, (label, _set) in _STATUS_FILTERS.items()]
    )
    type = forms.CharField(
        label=_("Event type"),
        required=False,
        max_length=255,
        widget=forms.TextInput(EXACT_TEXT | {"list": "types"}),
    )
    id = forms.CharField(
        label=_("Id or ordering key"), required=False, max_length=300, widget=forms.TextInput(EXACT_TEXT)
    )
    failed_since = forms.DateTimeField(required=False, validators=[_require_recent])
    before = forms.RegexField(r"\A[0-9]{1,17}_[0-9]{1,18}\Z", required=False)

    def __init__(self, data: Any, endpoints: Sequence[Endpoint]) -> None:
        super().__init__(data)
        self.endpoints = {str(endpoint.pk): endpoint for endpoint in endpoints}
        self._can_merge = len(endpoints) <= _MAX_MERGED_ENDPOINTS
        choices = [(key, tags.short_url(each).removeprefix("https://")) for key, each in self.endpoints.items()]
        self.fields["endpoint"].choices = [("", _("All"))] * self._can_merge + choices  # type: ignore[attr-defined]

    def chosen_endpoint(self) -> Endpoint | None:
        return self.endpoints.get(self.cleaned_data.get("endpoint", ""))

    def listed_endpoints(self) -> list[Endpoint]:
        if chosen := self.chosen_endpoint():
            return [chosen]
        return list(self.endpoints.values())[: None if self._can_merge else 1]

    def query(self) -> Query:
        """Returns the filter for a list. Text in `id` that names no delivery or event is taken as an ordering key."""
        _label, wanted = _STATUS_FILTERS[self.cleaned_data["status"]]
        types = [name] if (name := self.cleaned_data["type"]) else []
        return Query(
            wanted, types, failed_since=self.cleaned_data["failed_since"], ordering_key=self.cleaned_data["id"]
        )

    def clean_type(self) -> str:
        name = tidy(self.cleaned_data["type"])
        if not re.fullmatch(r"[\w.:/-]*", name):
            raise forms.ValidationError(gettext("Enter the whole name of one event type, such as order.paid."))
        return name


class RecoverForm(forms.Form):
    since = forms.DateTimeField(
        label=_("Failed since"),
        validators=[_require_recent],
        widget=forms.DateTimeInput({"type": "datetime-local"}, format="%Y-%m-%dT%H:%M"),
    )


class RecoverConfirmation(RecoverForm):
    """What the customer saw when they confirmed a recovery."""

    until = forms.DateTimeField(validators=[_require_recent])
    count = forms.IntegerField(min_value=0)


class KeyForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=100, help_text=_("What the key is for, such as “Production”."))
    may_write = forms.BooleanField(
        label=_("Allow changes"),
        required=False,
        help_text=_("Without this, the key can only read your endpoints and deliveries."),
    )

    def scopes(self) -> list[str]:
        return [Scope.READ, Scope.WRITE] if self.cleaned_data["may_write"] else [Scope.READ]
