"""Accepts or refuses events one by one, and then stores them together."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from relay.delivery import clock, sql
from relay.delivery.queue.enqueue import new_uuids
from relay.delivery.records.bodies import LARGEST_BODY
from relay.endpoints.contracts import Event
from relay.endpoints.errors import Invalid, Refusal, TooLarge, UnknownType
from relay.endpoints.formats import raw_payloads
from relay.endpoints.formats.values import quoted
from relay.endpoints.models import ListedMessage
from relay.endpoints.publishing import fan_out, fan_out_plan, request_bodies, rules, usage
from relay.endpoints.publishing.drafts import Draft
from relay.endpoints.publishing.fan_out import Addressed, Target
from relay.endpoints.publishing.fan_out_plan import STEP_WEIGHT, Part, Plan, delivery_weights, weight_of
from relay.endpoints.publishing.repeats import Repeats
from relay.endpoints.publishing.stored import listings
from relay.endpoints.publishing.stored.stored_events import Details
from relay.endpoints.publishing.subscribers import AccountRow, Subscribers
from relay.endpoints.subscriptions.catalogue import well_formed
from relay.reasons import Reason, gettext_noop

# Past this weight, a batch leaves the deliveries of its remaining events to workers.
_MAX_WEIGHT = 20 * STEP_WEIGHT


class _Accepted(NamedTuple):
    published: Addressed
    derived: Sequence[Addressed] = ()
    plan: Plan | None = None
    """If set, workers create all of the event's deliveries."""


class Batch:
    """Collects events with `add` and stores them with `save`. The caller holds one transaction around all of it."""

    def __init__(self, drafts: Sequence[Draft], *, in_callers_transaction: bool = False) -> None:
        self.weight = 0
        """The work that `save` will have to do, as `fan_out_plan` measures it."""
        self._now = clock.now()
        self._uuids = iter(new_uuids(len(drafts), self._now))
        self._in_callers_transaction = in_callers_transaction
        self._subscribers = Subscribers([draft.account for draft in drafts])
        self._types = _catalogue_entries([draft.type for draft in drafts])
        self._repeats = Repeats(self._with_accounts([draft for draft in drafts if draft.key_digest or draft.uid]))
        self._accepted: list[_Accepted] = []
        self._listed: list[ListedMessage] = []
        self._fanning_out: set[int] = set()

    def add(self, draft: Draft) -> str:
        """Returns the event's id. If it raises, as for a `Refusal`, nothing of this draft will be stored."""
        account = self._subscribers.account(draft.account)
        event_type = self._event_type(draft.type, draft.any_type)
        details = Details(
            channels=draft.channels,
            content_expires_at=self._now + draft.keep_for if draft.keep_for else None,
            ordering_key=draft.ordering_key,
            tags=draft.tags,
            uid=draft.uid,
            key_digest=draft.key_digest,
            content_digest=draft.content_digest(account.id, event_type),
        )
        if first_event := self._repeats.first_event(account.id, details):
            return first_event
        occurred_at = draft.occurred_at or draft.written_at or self._now
        uuid = next(self._uuids)
        event = Event(uuid, event_type, account.id, account.reference, occurred_at, draft.data, draft.members)
        request_bodies.check_raw_payload(account.contract, event)
        result = rules.apply(account.contract, event)
        if not result.sends_event:
            details = details._replace(withheld=True)
        self._accepted.append(self._address(account, event, details, result))
        self._repeats.remember(account.id, details, event.id)
        if result.listed:
            self._listed.append(result.listed)
        return event.id

    def save(self) -> None:
        """Stores the accepted events, with their deliveries or the plans to create them."""
        keys = fan_out.insert_events([accepted.published for accepted in self._accepted])
        in_order: list[Addressed] = []
        plans = []
        for published, derived, plan in self._accepted:
            key = keys[published.event.id]
            in_order.append(published)
            in_order += [each._replace(details=published.details.for_derived_event(key)) for each in derived]
            if plan and published.event.account_id:
                plans.append((published.event.account_id, key, plan))
        keys |= fan_out.insert_events([each for each in in_order if each.event.id not in keys])
        fan_out.create_deliveries(in_order, keys)
        fan_out_plan.insert(plans)
        listings.store(self._listed)
        usage.record([accepted.published.event for accepted in self._accepted], in_order)

    def _address(self, account: AccountRow, event: Event, details: Details, result: rules.RulesResult) -> _Accepted:
        """Finds who gets the event, and decides whether this batch or a worker creates the deliveries."""
        if len(payload := raw_payloads.to_bytes(event.data)) > LARGEST_BODY:
            raise TooLarge(f"The contract's rules made the event's data larger than {LARGEST_BODY:,} bytes")
        targets = self._targets(event, details) if result.sends_event else []
        published = Addressed(event, targets, details, payload)
        deliveries_weight = sum(delivery_weights(targets, len(payload)))
        own_weight = weight_of(deliveries_weight, len(payload))
        derived, derived_parts = self._wanted_derived(account, event, len(payload), result.derived)
        derived_weight = sum(part.weight for part in derived_parts)

        is_large = deliveries_weight + derived_weight > STEP_WEIGHT or self.weight >= _MAX_WEIGHT
        # An event must not overtake an earlier one of its account, which may have the same ordering key.
        must_wait = account.is_fanning_out or account.id in self._fanning_out
        if (targets or derived) and (is_large or must_wait):
            parts = [Part(own_weight, None), *derived_parts] if targets else derived_parts
            plan = Plan(parts, self._subscribers.newest_endpoint(account.id), fan_out_plan.pack_members(event.members))
            self._fanning_out.add(account.id)
            self.weight += weight_of(len(parts), len(payload))
            return _Accepted(published._replace(targets=()), plan=plan)
        accepted = _Accepted(fan_out.with_bodies(published), self._address_derived(derived, details))
        self.weight += own_weight + derived_weight
        return accepted

    def _wanted_derived(
        self, account: AccountRow, event: Event, size: int, derived: Sequence[Event]
    ) -> tuple[list[Event], list[Part]]:
        """Returns the derived events whose type has a subscriber, and the same events cut into parts."""
        if not derived:
            return [], []
        weights = {
            name: sum(delivery_weights(self._subscribers.targets_of_type(account.id, name), size))
            for name in {each.type for each in derived}
        }
        wanted = [each for each in derived if weights[each.type]]
        return wanted, fan_out_plan.cut_derived(event, size, wanted, weights)

    def _address_derived(self, derived: Sequence[Event], details: Details) -> list[Addressed]:
        if not derived:
            return []
        return [
            fan_out.with_bodies(Addressed(event._replace(id=uuid), targets, payload=raw_payloads.to_bytes(event.data)))
            for event, uuid in zip(derived, new_uuids(len(derived), self._now), strict=True)
            if (targets := self._targets(event, details))
        ]

    def _targets(self, event: Event, details: Details) -> list[Target]:
        targets = self._subscribers.targets(event, details.channels)
        if self._in_callers_transaction:
            # Recording a failure locks totals that workers need, for as long as the transaction lasts.
            # So deliveries to endpoints that are off are queued, and a worker ends them.
            return [target._replace(off_reason="") for target in targets]
        return targets

    def _event_type(self, given: Any, any_type: bool) -> str:
        """Returns the type as the catalogue spells it."""
        is_clean = isinstance(given, str) and given in self._types
        name = given if is_clean else well_formed(given, "type")
        if name.lower() not in self._types and not any_type:
            problem = Reason(gettext_noop("%(name)s is not in the catalogue of event types"), name=quoted(name))
            raise UnknownType("type", problem)
        spelling, archived = self._types.get(name.lower(), (name, False))
        if archived:
            problem = Reason(gettext_noop("%(name)s is archived, so it takes no new events"), name=quoted(spelling))
            raise Invalid("type", problem)
        return str(spelling)

    def _with_accounts(self, drafts: Sequence[Draft]) -> list[tuple[int, Draft]]:
        found = []
        for draft in drafts:
            with suppress(Refusal):  # `add` raises it again
                found.append((self._subscribers.account(draft.account).id, draft))
        return found


def _catalogue_entries(types: Sequence[Any]) -> dict[str, tuple[str, bool]]:
    """Returns the catalogue's spelling of these types, and whether each is archived, by its name in lower case."""
    names = []
    for given in {each for each in types if isinstance(each, str)}:
        with suppress(Refusal):  # `add` raises it again
            names.append(well_formed(given, "type").lower())
    query = f"SELECT name, archived FROM relay_event_type WHERE LOWER(name) IN ({sql.marks(names) or 'NULL'})"
    return {name.lower(): (name, archived) for name, archived in sql.select(query, names)}
