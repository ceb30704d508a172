"""Shows what an endpoint would be sent with a template, before that is saved."""

from collections.abc import Mapping
from copy import copy
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from relay.delivery import clock
from relay.delivery.index_hints import using_index
from relay.delivery.integration.channel import Unbuildable
from relay.delivery.queue.enqueue import new_uuids
from relay.endpoints.contracts import EVERY_TYPE, Event
from relay.endpoints.formats.exact_json import indented
from relay.endpoints.models import Endpoint, PublishedEvent
from relay.endpoints.publishing import request_bodies
from relay.endpoints.publishing.audience import Audience
from relay.endpoints.publishing.stored import stored_events
from relay.endpoints.services import event_types, examples
from relay.endpoints.services.callers import Caller
from relay.endpoints.services.permissions import Operation
from relay.endpoints.subscriptions import json_fields
from relay.endpoints.subscriptions.catalogue import TEST_TYPE
from relay.endpoints.subscriptions.matching import TypeMatcher
from relay.endpoints.templating import template
from relay.languages import translate_reason

_RECENT_EVENTS = 50
_MAX_SHOWN = 20_000


class Preview(NamedTuple):
    """The body for one event, or else why none can be built."""

    event_type: str
    is_example: bool
    body: str = ""
    problem: str = ""

    @property
    def caption(self) -> str:
        if self.is_example:
            return _("The body for an example of %(type)s.") % {"type": self.event_type}
        return _("The body for the latest %(type)s event.") % {"type": self.event_type}


def of_template(caller: Caller, endpoint: Endpoint, given: Mapping[str, Any]) -> Preview:
    """Applies the `template` and `events` in `given` to the newest event that fits, or else to an example.

    The endpoint may be unsaved. Nothing is stored or sent.
    """
    caller.authorize(Operation.CHANGE_ENDPOINT if endpoint.pk else Operation.ADD_ENDPOINT)
    draft = copy(caller.endpoint(endpoint.pk) if endpoint.pk else endpoint)
    draft.events = given.get("events") or draft.events or [EVERY_TYPE]
    if "template" in given:
        draft.template_json = json_fields.clean_template(given["template"])
    recent = _recent_event(draft) if caller.may(Operation.READ_BODIES) else None
    event = recent or _example_event(caller, draft)
    try:
        body = request_bodies.build(draft.contract, event, template.load(draft.template_json))
    except Unbuildable as reason:
        return Preview(event.type, not recent, problem=translate_reason(str(reason)))
    text = body.content.decode()
    if len(text) > _MAX_SHOWN:
        return Preview(event.type, not recent, f"{text[:_MAX_SHOWN]}…")
    return Preview(event.type, not recent, indented(text) if draft.template_json else text)


def _recent_event(endpoint: Endpoint) -> Event | None:
    if not endpoint.account:
        return None
    audience = Audience(endpoint)
    events = using_index(PublishedEvent, "event_of_account").filter(account=endpoint.account).order_by("-created_at")
    fitting = [event.pk for event in events.defer("data")[:_RECENT_EVENTS] if audience.may_take(event)]
    for stored in stored_events.load(fitting[:1]):
        if stored_events.has_content(stored):
            return stored_events.as_event(stored, endpoint.account.reference)
    return None


def _example_event(caller: Caller, endpoint: Endpoint) -> Event:
    now, types = clock.now(), TypeMatcher.of(endpoint.events)
    reference = endpoint.account.reference if endpoint.account else None
    event = Event(new_uuids(1, now)[0], TEST_TYPE, endpoint.account_id, reference, now, {"example": True})
    if endpoint.operational or not caller.may(Operation.READ_EVENT_TYPES):
        return event
    for entry in event_types.visible(caller):
        if types.matches(entry.name):
            return event._replace(type=entry.name, data=examples.data_for(entry))
    return event
