"""Carries out the stored parts of large fan-outs. A step is one transaction, so a crash loses and repeats nothing."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from django.db.models import Q

from relay.delivery import clock, sql
from relay.delivery.index_hints import locked_by_key
from relay.delivery.models import Delivery
from relay.delivery.queue.enqueue import new_uuids
from relay.delivery.records import bodies
from relay.endpoints.contracts import Event, Member
from relay.endpoints.errors import UnknownAccount
from relay.endpoints.models import SOURCE, FanOutPart, PublishedEvent
from relay.endpoints.publishing import fan_out, fan_out_plan, usage
from relay.endpoints.publishing.fan_out import Addressed, StoredBody, Target
from relay.endpoints.publishing.fan_out_plan import STEP_WEIGHT
from relay.endpoints.publishing.stored import stored_events
from relay.endpoints.publishing.subscribers import Subscribers


@sql.transaction
def take_step(account_id: int) -> int:
    """Creates the deliveries of the account's next parts, and returns how many parts it worked on."""
    parts = _lock_next_parts(account_id)
    step = _Step(account_id, parts)
    done = []
    for part in parts:
        if not step.add(part):
            break
        done.append(part.pk)
    step.save()
    sql.delete("relay_fan_out", "id", done)
    return len(parts)


def _lock_next_parts(account_id: int) -> list[FanOutPart]:
    """Locks the parts for one step. Every worker starts at the first, so a second waits and the order is kept."""
    in_order = FanOutPart.objects.filter(account_id=account_id).order_by("pk")
    weights = dict(in_order.values_list("pk", "weight")[:STEP_WEIGHT])
    ids = list(weights)[: fan_out_plan.count_for_one_step(list(weights.values()))]
    return list(locked_by_key(FanOutPart, ids).defer("members"))


class _Step:
    """Collects the deliveries of some parts with `add`, and stores them with `save`."""

    def __init__(self, account_id: int, parts: Sequence[FanOutPart]) -> None:
        self._account_id = account_id
        self._subscribers = Subscribers([account_id])
        self._stored = {each.pk: each for each in stored_events.load(list({part.event_id for part in parts}))}
        self._to_send: list[Addressed] = []
        self._weight = 0
        self._unfinished: tuple[FanOutPart, Addressed] | None = None

    def add(self, part: FanOutPart) -> bool:
        """Adds the part's deliveries to the step. False means that the step is full, and the part is not done."""
        if self._weight >= STEP_WEIGHT:  # endpoints have gained templates since the parts were weighed
            return False
        events = [addressed for addressed in self._events(part) if addressed.targets]
        size = len(self._stored[part.event_id].data or b"") if events else 0
        weights = [weight for each in events for weight in fan_out_plan.delivery_weights(each.targets, size)]
        self._weight += sum(weights)
        if len(events) == 1 and (count := fan_out_plan.count_for_one_step(weights)) < len(weights):
            first_slice = events[0]._replace(targets=events[0].targets[:count])
            self._to_send.append(first_slice)
            self._unfinished = (part, first_slice)
            return False
        self._to_send += events
        return True

    def save(self) -> None:
        to_send = list(map(fan_out.with_bodies, self._to_send))
        keys = {stored.uuid: pk for pk, stored in self._stored.items()}
        keys |= fan_out.insert_events([each for each in to_send if each.event.id not in keys])
        fan_out.create_deliveries(to_send, keys)
        usage.record([], self._to_send)
        if self._unfinished:
            # The event is stored by now, even if it is a derived one, so the rest of the part only has to send it.
            part, sent = self._unfinished
            FanOutPart.objects.filter(pk=part.pk).update(
                event=keys[sent.event.id], derived=None, after_endpoint=sent.targets[-1].endpoint
            )

    def _events(self, part: FanOutPart) -> list[Addressed]:
        """Returns nothing if the account or the event's content has been deleted."""
        stored = self._stored.get(part.event_id)
        if not stored or stored.data is None:
            return []
        try:
            reference = self._subscribers.account(self._account_id).reference
        except UnknownAccount:
            return []
        event = stored_events.as_event(stored, reference)._replace(
            members=_StoredMembers(stored.parent_id or stored.pk)
        )
        details = stored_events.details(stored)
        if part.derived is None:
            stored_body = _latest_body(stored.pk) if part.after_endpoint else None
            return [Addressed(event, self._targets(part, event, details.channels), details, stored_body=stored_body)]
        derived = fan_out_plan.unpack(event, part.derived)
        uuids = new_uuids(len(derived), clock.now())
        events = [each._replace(id=uuid) for each, uuid in zip(derived, uuids, strict=True)]
        details = details.for_derived_event(stored.pk)
        return [Addressed(each, self._targets(part, each, details.channels), details) for each in events]

    def _targets(self, part: FanOutPart, event: Event, channels: Sequence[str]) -> list[Target]:
        targets = self._subscribers.targets(event, channels)
        return sorted(target for target in targets if part.after_endpoint < target.endpoint <= part.last_endpoint)


def _latest_body(event_key: int) -> StoredBody | None:
    """Returns the body of the event's newest delivery, which an earlier step has created."""
    latest = Delivery.objects.filter(source=SOURCE, reference=event_key).order_by("-pk").values_list("pk", flat=True)
    for delivery, content in bodies.read(list(latest[:1])).items():
        return StoredBody(bodies.key_of(delivery), content)
    return None


class _StoredMembers(Sequence[Member]):
    """An event's members, read on first use. Few contracts use them in a body, and there can be tens of thousands."""

    def __init__(self, event_key: int) -> None:
        self._event_key = event_key

    @cached_property
    def _members(self) -> list[Member]:
        events = PublishedEvent.objects.filter(Q(pk=self._event_key) | Q(parent_id=self._event_key))
        parts = FanOutPart.objects.filter(event__in=events, members__isnull=False)
        packed = parts.values_list("members", flat=True).first()
        return fan_out_plan.unpack_members(bytes(packed)) if packed else []

    def __len__(self) -> int:
        return len(self._members)

    def __getitem__(self, index: Any) -> Any:
        return self._members[index]
