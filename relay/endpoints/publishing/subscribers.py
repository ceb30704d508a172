"""The accounts that some events name, and the endpoints that may receive those events."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from relay.delivery import sql
from relay.endpoints.accounts import registry
from relay.endpoints.contracts import Event
from relay.endpoints.errors import UnknownAccount
from relay.endpoints.formats import raw_payloads
from relay.endpoints.formats.values import quoted
from relay.endpoints.models import Account
from relay.endpoints.publishing.drafts import Reference
from relay.endpoints.publishing.fan_out import Target
from relay.endpoints.subscriptions import matching
from relay.endpoints.subscriptions.matching import Subscription
from relay.endpoints.templating import template
from relay.reasons import Reason, gettext_noop

_ENDPOINT_COLUMNS = (
    "e.id, e.disabled_reason, e.template_json, e.account_id IS NULL, e.events, e.channels, e.filter_json"
)
_ACCOUNTS_AND_ENDPOINTS = f"""
    SELECT a.id, a.reference, a.contract, EXISTS (SELECT 1 FROM relay_fan_out f WHERE f.account_id = a.id),
        {_ENDPOINT_COLUMNS}
    FROM relay_account a LEFT JOIN relay_endpoint e ON e.account_id = a.id WHERE {{accounts}}
    UNION ALL
    SELECT NULL, NULL, e.own_contract, 0, {_ENDPOINT_COLUMNS} FROM relay_endpoint e
    WHERE e.account_id IS NULL AND NOT e.operational
"""


class AccountRow(NamedTuple):
    """What publishing needs to know of an account."""

    id: int
    reference: str
    contract: str
    is_fanning_out: bool
    """Whether workers have yet to create deliveries for an earlier event of the account."""


class Subscriber(NamedTuple):
    """An endpoint, and which events it gets."""

    target: Target
    subscription: Subscription


def operational() -> list[Subscriber]:
    """Returns the endpoints for operational webhooks."""
    rows = sql.select(
        f"SELECT e.own_contract, {_ENDPOINT_COLUMNS} FROM relay_endpoint e WHERE e.account_id IS NULL AND e.operational"
    )
    return [_subscriber(*row) for row in rows]


def _subscriber(
    contract: str, endpoint_id: int, off_reason: str, template_json: str, is_platforms: int, *subscribed: str
) -> Subscriber:
    target = Target(endpoint_id, contract, off_reason, template.load(template_json), bool(is_platforms))
    return Subscriber(target, matching.subscription(contract, *subscribed))


class Subscribers:
    """Reads these accounts, their endpoints and the platform's endpoints, in one query."""

    def __init__(self, accounts: Collection[int | Reference]) -> None:
        self._accounts: dict[int, AccountRow] = {}
        self._by_reference: dict[str, set[int]] = defaultdict(set)
        self._endpoints: dict[int | None, list[Subscriber]] = defaultdict(list)
        ids = {account for account in accounts if isinstance(account, int)}
        references = list({account.text for account in accounts if isinstance(account, Reference)})
        condition = f"a.id IN ({sql.numbers(ids)})"
        if references:
            condition += f" OR a.reference IN ({sql.marks(references)})"
        for row in sql.select(_ACCOUNTS_AND_ENDPOINTS.format(accounts=condition), references):
            account_id, reference, contract, is_fanning_out, *endpoint = row
            if account_id is not None:
                self._accounts[account_id] = AccountRow(account_id, reference, contract, bool(is_fanning_out))
                self._by_reference[reference].add(account_id)
            if endpoint[0] is not None:
                self._endpoints[account_id].append(_subscriber(contract, *endpoint))

    def account(self, name: int | Reference) -> AccountRow:
        """Raises `UnknownAccount` if there is no such account, and `Conflict` if several share the reference."""
        if isinstance(name, int):
            if name not in self._accounts:
                raise UnknownAccount("account_id", Reason(gettext_noop("there is no account %(id)s"), id=name))
            return self._accounts[name]
        ids = sorted(self._by_reference[name.text])
        if not ids:
            problem = Reason(gettext_noop("no account has the reference %(reference)s"), reference=quoted(name.text))
            raise UnknownAccount(name.field, problem)
        if len(ids) > 1:
            registry.only_one([Account(pk=pk, reference=name.text) for pk in ids], name.field)
        return self._accounts[ids[0]]

    def targets(self, event: Event, channels: Collection[str]) -> list[Target]:
        """Returns the endpoints that get the event."""
        data = raw_payloads.value_of(event.data)
        return [
            target
            for target, subscription in self._of(event.account_id)
            if subscription.matches(event.type, channels, data)
        ]

    def targets_of_type(self, account_id: int, event_type: str) -> list[Target]:
        """Returns the endpoints that subscribe to a type, whatever their channels and filters."""
        return [target for target, subscription in self._of(account_id) if subscription.types.matches(event_type)]

    def newest_endpoint(self, account_id: int) -> int:
        return max(target.endpoint for target, _ in self._of(account_id))

    def _of(self, account_id: int | None) -> list[Subscriber]:
        return self._endpoints[account_id] + self._endpoints[None]
