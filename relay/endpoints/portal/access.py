"""Grants, finds and ends access to an account's portal, and says what each link allows."""

from collections.abc import Collection, Iterable
from datetime import timedelta
from enum import StrEnum

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.urls import reverse
from django.utils.crypto import get_random_string

from relay.delivery import clock
from relay.endpoints.formats.values import digest
from relay.endpoints.models import Account, PortalAccess

TOKEN_PREFIX = "rpt_"
DEFAULT_LIFETIME = timedelta(hours=1)
MAX_LIFETIME = timedelta(days=7)

# For this long, a link that has ended still says why.
_KEPT_AFTER_ENDING = timedelta(days=7)


class Capability(StrEnum):
    """What a link allows. The first six are those of Svix's protocol."""

    VIEW = "ViewBase"
    VIEW_SECRET = "ViewEndpointSecret"
    MANAGE_SECRET = "ManageEndpointSecret"
    TRANSFORMATIONS = "ManageTransformations"
    """The relay has no transformations, so this allows nothing."""
    SEND = "CreateAttempts"
    MANAGE_ENDPOINTS = "ManageEndpoint"
    MANAGE_KEYS = "ManageApiKeys"
    VIEW_BODIES = "ViewBodies"
    """This and the next come with `VIEW`. Only an operator can lack them."""
    VIEW_URLS = "ViewUrls"


READ_ONLY = frozenset({Capability.VIEW})
# An API key outlives the link that issued it, so the app has to ask for MANAGE_KEYS.
DEFAULT = frozenset({Capability.VIEW, Capability.MANAGE_ENDPOINTS, Capability.SEND})
CHANGING = frozenset({Capability.MANAGE_SECRET, Capability.SEND, Capability.MANAGE_ENDPOINTS, Capability.MANAGE_KEYS})

_IMPLIED = {
    Capability.VIEW: {Capability.VIEW_BODIES, Capability.VIEW_URLS},
    Capability.MANAGE_SECRET: {Capability.VIEW_SECRET},
    Capability.MANAGE_ENDPOINTS: {Capability.VIEW_SECRET, Capability.MANAGE_SECRET},
}
# No permission shows a secret, since the admin never shows one again either.
OPERATOR_PERMISSIONS = {
    Capability.VIEW: (
        "endpoints.view_account",
        "endpoints.view_endpoint",
        "endpoints.view_eventtype",
        "delivery.view_delivery",
    ),
    Capability.VIEW_BODIES: ("delivery.view_body",),
    Capability.VIEW_URLS: ("endpoints.change_endpoint",),
    Capability.SEND: ("endpoints.change_endpoint", "delivery.replay_delivery"),
    Capability.MANAGE_ENDPOINTS: ("endpoints.add_endpoint", "endpoints.change_endpoint", "endpoints.delete_endpoint"),
    # An account's key reads bodies and changes endpoints through the API.
    Capability.MANAGE_KEYS: (
        "endpoints.add_apikey",
        "endpoints.change_apikey",
        "endpoints.change_endpoint",
        "delivery.view_body",
    ),
}


def grant(
    account: Account,
    capabilities: Iterable[Capability] = DEFAULT,
    *,
    lifetime: timedelta = DEFAULT_LIFETIME,
    session_id: str = "",
    feature_flags: Collection[str] = (),
    operator: User | None = None,
) -> str:
    """Returns a new token for the account's portal. It cannot be read again."""
    token, now = TOKEN_PREFIX + get_random_string(40), clock.now()
    account.portal_accesses.filter(expires_at__lt=now - _KEPT_AFTER_ENDING).delete()
    account.portal_accesses.create(
        digest=digest(token),
        capabilities=sorted(capabilities),
        feature_flags=sorted(feature_flags),
        session_digest=digest(session_id) if session_id else "",
        operator=operator,
        expires_at=now + lifetime,
    )
    return token


def link(token: str, origin: str) -> str:
    """Returns the URL that opens the portal. `origin` is used where `RELAY_PORTAL_URL` is not set."""
    return f"{settings.RELAY_PORTAL_URL or origin.rstrip('/')}{local_link(token)}"


def local_link(token: str) -> str:
    """Returns a link with the token in its fragment, which a browser sends neither to the server nor in a Referer."""
    return f"{reverse('portal:endpoints')}#key={token}"


def find(token: str) -> PortalAccess | None:
    """Returns the token's access, even if it has ended."""
    return PortalAccess.objects.select_related("account", "operator").filter(digest=digest(token)).first()


def allowed(access: PortalAccess) -> frozenset[Capability]:
    """Returns what the link allows now, which is nothing once it has ended."""
    if access.expires_at <= clock.now():
        return frozenset()
    if access.operator:
        return allowed_to_operator(access.operator)
    granted = {Capability(name) for name in access.capabilities}
    return frozenset(granted.union(*(_IMPLIED.get(capability, ()) for capability in granted)))


def allowed_to_operator(operator: User) -> frozenset[Capability]:
    found = frozenset(capability for capability, needed in OPERATOR_PERMISSIONS.items() if operator.has_perms(needed))
    return found if operator.is_staff and Capability.VIEW in found else frozenset()


def end(access: PortalAccess) -> None:
    _end(PortalAccess.objects.filter(pk=access.pk), timedelta())


def end_all(account: Account, session_ids: Collection[str] = (), after: timedelta = timedelta()) -> None:
    """Ends the account's links, or only those of these sessions. No link lasts longer for it."""
    accesses = account.portal_accesses.all()
    _end(accesses.filter(session_digest__in=map(digest, session_ids)) if session_ids else accesses, after)


def _end(accesses: QuerySet[PortalAccess], after: timedelta) -> None:
    # An end that is due now goes into the past, so that it holds on a web server whose clock is a little behind.
    end_time = clock.now() + (after or -timedelta(minutes=5))
    accesses.filter(expires_at__gt=clock.now() + after).update(expires_at=end_time, ended_early=True)
