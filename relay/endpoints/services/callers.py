"""Who is calling, and which rows they may reach."""

import json
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, Self

from django.contrib.auth.models import User
from django.db import DEFAULT_DB_ALIAS
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from relay.delivery import clock, sql
from relay.endpoints.errors import Forbidden
from relay.endpoints.formats import values
from relay.endpoints.models import Account, ApiKey, Endpoint, PortalAccess, Scope
from relay.endpoints.services.permissions import Capability, Operation
from relay.endpoints.subscriptions import registry
from relay.endpoints.subscriptions.custom_headers import MASK
from relay.transport import mask

_SECRETS = {Capability.VIEW_SECRET, Capability.MANAGE_SECRET}
_IMPLIED = {Capability.MANAGE_SECRET: _SECRETS, Capability.MANAGE_ENDPOINTS: _SECRETS}
CUSTOMER_CAPABILITIES = frozenset(Capability) - {Capability.PUBLISH, Capability.PLATFORM}
ACCOUNT_SCOPES: dict[str, Collection[Capability]] = {
    Scope.READ: {Capability.VIEW},
    Scope.WRITE: {Capability.MANAGE_ENDPOINTS, Capability.SEND, *_SECRETS},
}
_PLATFORM_SCOPES: dict[str, Collection[Capability]] = {
    Scope.PUBLISH: {Capability.PUBLISH},
    Scope.MANAGE: {Capability.PLATFORM, *CUSTOMER_CAPABILITIES},
}
_USER_AND_PASSWORD = re.compile(r"\A(\w+://)[^/?#]*@")
_USE_NOTED_EVERY = timedelta(minutes=1)

EndpointName = int | str
"""An endpoint's id, or its uid."""


@dataclass(frozen=True)
class Caller:
    """The holder of a key or a portal link, an operator, or a command."""

    identity: str
    """Tells callers apart, so that none is given the stored reply of another."""
    front_end: str
    capabilities: frozenset[Capability] = frozenset()
    account: Account | None = None
    """The only account that it reaches. With None it reaches all, and the platform's own endpoints."""
    is_customer: bool = False
    operator: User | None = None
    """An operator's permissions count in place of capabilities."""
    key: ApiKey | None = None
    key_text: str = field(default="", repr=False)
    link: PortalAccess | None = None
    operational: bool = False
    """Whether it reaches only the endpoints for operational webhooks."""

    @classmethod
    def of_key(cls, key: ApiKey, text: str) -> Self:
        # The scopes of the other kind of key count for nothing, even if they are stored.
        of_scope = ACCOUNT_SCOPES if key.account else _PLATFORM_SCOPES
        capabilities = frozenset(each for scope in key.scopes for each in of_scope.get(scope, ()))
        return cls(f"key {key.pk}", "API", capabilities, key.account, bool(key.account), key=key, key_text=text)

    @classmethod
    def of_link(cls, link: PortalAccess, front_end: str = "portal") -> Self | None:
        """Returns None once the link has ended, or its operator may no longer open the portal."""
        capabilities = _with_implied(each for each in CUSTOMER_CAPABILITIES if each in link.capabilities)
        operator = link.operator
        caller = cls(f"portal {link.pk}", front_end, capabilities, link.account, not operator, operator, link=link)
        is_admitted = not operator or (operator.is_staff and caller.may(Operation.OPEN_PORTAL))
        return caller if is_admitted and link.expires_at > clock.now() else None

    @classmethod
    def of_operator(cls, user: Any) -> Self:
        return cls(f"operator {user.pk}", "admin", operator=user)

    @classmethod
    def of_command(cls) -> Self:
        return cls("command", "command", frozenset(Capability))

    def within(self, account: Account) -> Self:
        """Returns this caller, confined to an account. To a customer, another account does not exist."""
        if self.account and self.account.pk != account.pk:
            raise Account.DoesNotExist
        return replace(self, account=account)

    def within_operational(self) -> Self:
        return replace(self.authorize(Operation.MANAGE_OPERATIONAL), account=None, operational=True)

    def may(self, operation: Operation) -> bool:
        if self.operator:
            return bool(operation.permissions) and self.operator.has_perms(operation.permissions)
        return operation.capability in self.capabilities

    def authorize(self, operation: Operation) -> Self:
        """Returns the caller, or raises `Forbidden` and names what it lacks."""
        if not self.may(operation):
            raise Forbidden(self._lacks(operation))
        return self

    @property
    def own_account(self) -> Account:
        if not self.account:
            raise Forbidden("This needs an account's key, not a platform key")
        return self.account

    def endpoints(self) -> QuerySet[Endpoint]:
        """Returns the endpoints within reach, with their credentials. Only the services read these."""
        if self.operational:
            return Endpoint.objects.filter(account=None, operational=True)
        return self.account.endpoints.all() if self.account else Endpoint.objects.select_related("account")

    def endpoint(self, name: EndpointName) -> Endpoint:
        """Finds one of `endpoints`. Another account's looks the same as none."""
        if isinstance(name, str):
            found = registry.find_by_uid(self.account.pk if self.account else None, name.strip())
            name = found.pk if found else 0
        return self.endpoints().get(pk=name)

    def shown_url(self, url: str) -> str:
        """Returns a URL as the caller may see it. To an operator, any part of its path may be a token."""
        if self.may(Operation.READ_CREDENTIALS):
            return url
        if self.operator:
            return mask(url)
        return _USER_AND_PASSWORD.sub(rf"\1{MASK}@", url)

    def _lacks(self, operation: Operation) -> str:
        if self.operator:
            missing = [name for name in operation.permissions if not self.operator.has_perm(name)]
            if not missing:
                return _("No operator may do this")
            return _("You also need these permissions: %(names)s") % {"names": ", ".join(missing)}
        needed = operation.capability
        if self.link and needed in CUSTOMER_CAPABILITIES:
            return _("This portal link lacks the capability %(name)s") % {"name": needed}
        for scope, capabilities in (ACCOUNT_SCOPES if self.is_customer else _PLATFORM_SCOPES).items():
            if needed in capabilities:
                return f"This key lacks the scope {scope}"
        scope = Scope.PUBLISH if needed == Capability.PUBLISH else Scope.MANAGE
        return f"This needs a platform key with the scope {scope}"


def find_key(text: str) -> ApiKey | None:
    """Returns the key with this text, unless it is revoked, and notes that it was used."""
    # Every API request starts here, and the ORM's query would cost as much as publishing an event does.
    query = "SELECT id, account_id, scopes, last_used_at FROM relay_api_key WHERE digest = %s AND revoked_at IS NULL"
    for pk, account_id, scopes, last_used_at in sql.select(query, [values.digest(text)]):
        if not last_used_at or sql.aware(last_used_at) < clock.now() - _USE_NOTED_EVERY:
            ApiKey.objects.filter(pk=pk).update(last_used_at=clock.now())
        return ApiKey.from_db(DEFAULT_DB_ALIAS, ["id", "account_id", "scopes"], [pk, account_id, json.loads(scopes)])
    return None


def _with_implied(granted: Iterable[Capability]) -> frozenset[Capability]:
    return frozenset(each for capability in granted for each in (capability, *_IMPLIED.get(capability, ())))
