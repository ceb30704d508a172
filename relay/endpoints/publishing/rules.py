"""Runs a contract's rules on an event. A contract may be a user's own code, so nothing that it returns is trusted."""

import logging
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import islice
from typing import Any, NamedTuple

from relay.endpoints import contracts
from relay.endpoints.contracts import Event, Listing
from relay.endpoints.errors import Conflict, Refusal
from relay.endpoints.models import ListedMessage
from relay.endpoints.publishing.stored import listings
from relay.endpoints.subscriptions.catalogue import well_formed

logger = logging.getLogger(__name__)

MAX_DERIVED_EVENTS = 200_000


class RulesResult(NamedTuple):
    """What the rules made of one published event."""

    sends_event: bool
    derived: list[Event]
    """Further events to send, such as a notification for each member."""
    listed: ListedMessage | None


class _ContractMistake(Exception):
    """A contract returned something that it must not. The message says what."""


def apply(contract_name: str, event: Event) -> RulesResult:
    """Raises a `Refusal` if the rules refuse the event, and one with the code `contract_error` if they fail."""
    contract = contracts.named(contract_name)
    try:
        returned = contract.rules(event)
        if isinstance(returned, Event | Mapping | str) or not hasattr(returned, "__iter__"):
            raise _ContractMistake(f"returned {type(returned).__name__}, not a list of events")
        to_send = list(islice(returned, MAX_DERIVED_EVENTS + 1))
        derived = [each for each in to_send if each is not event]
        _check_derived(derived, event)
        return RulesResult(len(derived) < len(to_send), derived, _listed(event, contract.listing(event)))
    except Refusal:
        raise
    except _ContractMistake as mistake:
        raise Conflict(f"The rules of the contract {contract_name} {mistake}", "contract_error") from None
    except (Exception, SystemExit) as error:
        logger.exception("The rules of the contract %s failed", contract_name)
        problem = f"The rules of the contract {contract_name} raised {type(error).__name__}"
        raise Conflict(problem, "contract_error") from None


def _check_derived(derived: list[Any], event: Event) -> None:
    if len(derived) > MAX_DERIVED_EVENTS:
        raise _ContractMistake(f"returned more than {MAX_DERIVED_EVENTS:,} events")
    for each in derived:
        if not isinstance(each, Event):
            raise _ContractMistake(f"returned a list with {type(each).__name__} in it, not Event")
        if each.account_id != event.account_id:
            raise _ContractMistake("returned an event of another account")
        if type(each.data) is not dict and not isinstance(each.data, Mapping):
            raise _ContractMistake("returned an event whose data is not a dict")
        if each.occurred_at is not event.occurred_at:
            _check_time(each.occurred_at, "an event whose occurred_at")
    for event_type in {each.type for each in derived}:
        if not _is_event_type(event_type):
            raise _ContractMistake("returned an event whose type is not up to 100 letters, digits and . _ - : /")


def _is_event_type(given: Any) -> bool:
    try:
        return bool(well_formed(given, "type") == given)
    except Refusal:
        return False


def _check_time(given: Any, subject: str) -> None:
    if not isinstance(given, datetime) or not 1000 <= given.astimezone(UTC).year < 9999:
        raise _ContractMistake(f"returned {subject} is not a datetime in a year from 1000 to 9998")


def _listed(event: Event, listing: Any) -> ListedMessage | None:
    if not listing:
        return None
    if not isinstance(listing, Listing) or not isinstance(listing.content, Mapping):
        raise _ContractMistake("returned a listing that is not a Listing with a dict as its content")
    _check_time(listing.at, "a listing whose time")
    assert event.account_id
    return listings.build(event.account_id, listing)
