"""The filter above the delivery log."""

from contextlib import suppress
from typing import Any

from django import forms
from django.db import DatabaseError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relay.console.display import links
from relay.console.display.states import STATE_LABELS
from relay.console.frame.filters import (
    Filter,
    ParsedField,
    cause_field,
    choice_field,
    end_time_field,
    parse_source_row,
    source_field,
    source_in_label,
    time_field,
)
from relay.delivery.integration.registry import active_integrations
from relay.delivery.models import Delivery, State
from relay.operations import delivery_search, parsing
from relay.operations.delivery_search import HELD, RETRYING, DeliveryQuery
from relay.text import tidy

_TITLES = {
    State.FAILED.value: gettext_lazy("Failed deliveries"),
    State.PENDING.value: gettext_lazy("Waiting deliveries"),
    RETRYING: gettext_lazy("Deliveries that are retrying"),
    HELD: gettext_lazy("Held deliveries"),
    State.DELIVERED.value: gettext_lazy("Deliveries that arrived"),
    State.SKIPPED.value: gettext_lazy("Skipped deliveries"),
    State.CANCELLED.value: gettext_lazy("Cancelled deliveries"),
}


def _parse_search(text: str) -> dict[str, Any]:
    """Returns the fields of a `DeliveryQuery` for an id, a destination, a source row, a customer or a URL."""
    destinations = parsing.destinations(text) if parsing.destination_numbers(text) else ()
    # An app's own id of an event can look like a destination, as 12 does.
    if not Delivery.objects.filter(destination__in=destinations).exists() and (ids := delivery_search.with_id(text)):
        return {"ids": ids}
    if destinations:
        return {"destinations": destinations}
    if source := source_in_label(text):
        return {"source": source, "row": parse_source_row(text)}
    return {"destinations": _destinations_matching(text)}


def _destinations_matching(text: str) -> tuple[str, ...]:
    matches = []
    for integration in active_integrations():
        with suppress(DatabaseError):  # the list must open while the host's database is down
            matches.append(integration.destinations_matching(text))
    if names := tuple(name for own in matches for name in own or ()):
        return names
    # A query with no destinations would find everyone's deliveries.
    if any(own is not None for own in matches):
        raise ValueError(_("“%(text)s” has no destinations.") % {"text": text[:80]})
    message = _("“%(text)s” is not the id of a delivery or an event, a customer, a URL, or a name like %(examples)s.")
    raise ValueError(message % {"text": text[:80], "examples": parsing.destination_examples()})


def _parse_event_type(text: str) -> str:
    """Reads an event type. The list prints that of a packed delivery with its number of events: tag × 3."""
    return tidy(text).partition(" × ")[0]


class DeliveryFilter(Filter):
    q = ParsedField(_parse_search, gettext_lazy("Destination, customer, URL or id"))
    state = choice_field(gettext_lazy("State"), lambda: [(state, STATE_LABELS[state]) for state in _TITLES])
    cause = cause_field()
    source = source_field()
    row = ParsedField(parse_source_row, gettext_lazy("Source row"))
    event_type = ParsedField(_parse_event_type, gettext_lazy("Event type"))
    ordering_key = ParsedField(str, gettext_lazy("Ordering key"))
    since = time_field(gettext_lazy("From"))
    until = end_time_field()
    replay = ParsedField(parsing.number, gettext_lazy("Replay"), widget=forms.HiddenInput)
    thorough = forms.BooleanField(required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["q"].widget.attrs["placeholder"] = parsing.destination_examples()

    def query(self) -> DeliveryQuery:
        chosen = self.chosen(
            "row", "state", "source", "cause", "event_type", "ordering_key", "replay", "since", "until"
        )
        return DeliveryQuery(**(self.cleaned_data["q"] or {}) | chosen)

    def title(self) -> str:
        if job := self.cleaned_data["replay"]:
            return _("Waiting deliveries of replay %(id)s") % {"id": job}
        return str(_TITLES.get(self.cleaned_data["state"]) or _("Deliveries"))

    def replay_link(self) -> str:
        """Returns the address of the replay of all that this list shows, if a replay can select just those."""
        query = self.query()
        if query.state != State.FAILED or query.ids or query.event_type or query.ordering_key or query.row is not None:
            return ""
        if query.destinations and not parsing.destination_numbers(self.data["q"]):  # it names a customer
            return ""
        chosen = self.chosen("source", "cause", "until")
        since = query.since or "2000-01-01"
        return links.to("relay_replayjob_new", destination=self.data.get("q"), since=since, **chosen)
