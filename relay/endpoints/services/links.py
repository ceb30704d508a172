"""Granting, finding and ending links to an account's portal."""

from collections.abc import Collection, Iterable
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.urls import reverse
from django.utils.crypto import get_random_string

from relay.delivery import clock
from relay.endpoints.errors import Forbidden
from relay.endpoints.formats.values import digest
from relay.endpoints.models import PortalAccess
from relay.endpoints.services import history
from relay.endpoints.services.callers import Caller, find_key
from relay.endpoints.services.permissions import Capability, Operation

TOKEN_PREFIX = "rpt_"
DEFAULT_LIFETIME = timedelta(hours=1)
MAX_LIFETIME = timedelta(days=7)

READ_ONLY = frozenset({Capability.VIEW})
# An API key outlives the link that issued it, so the app has to ask for MANAGE_KEYS.
DEFAULT = frozenset({Capability.VIEW, Capability.MANAGE_ENDPOINTS, Capability.SEND})
CHANGING = frozenset({Capability.MANAGE_SECRET, Capability.SEND, Capability.MANAGE_ENDPOINTS, Capability.MANAGE_KEYS})

# For this long, a link that has ended still says why.
KEPT_AFTER_ENDING = timedelta(days=7)


def grant(
    caller: Caller,
    capabilities: Iterable[Capability] = DEFAULT,
    *,
    lifetime: timedelta = DEFAULT_LIFETIME,
    session_id: str = "",
    feature_flags: Collection[str] = (),
) -> str:
    """Returns a new token, which cannot be read again. An operator's link allows what their permissions do."""
    account = caller.authorize(Operation.OPEN_PORTAL).own_account
    token, now = TOKEN_PREFIX + get_random_string(40), clock.now()
    account.portal_accesses.create(
        digest=digest(token),
        capabilities=[] if caller.operator else sorted(capabilities),
        feature_flags=sorted(feature_flags),
        session_digest=digest(session_id) if session_id else "",
        operator=caller.operator,
        expires_at=now + lifetime,
    )
    history.record(caller, account, "Opened the portal.")
    return token


def link(token: str, origin: str) -> str:
    """Returns the URL that opens the portal. `origin` is used where `RELAY_PORTAL_URL` is not set."""
    return f"{settings.RELAY_PORTAL_URL or origin.rstrip('/')}{local_link(token)}"


def local_link(token: str) -> str:
    """Returns a link with the token in its fragment, which a browser sends neither to the server nor in a Referer."""
    return f"{reverse('portal:endpoints')}#key={token}"


def find(token: str) -> PortalAccess | None:
    """Returns the token's link, even if it has ended."""
    return PortalAccess.objects.select_related("account", "operator").filter(digest=digest(token)).first()


def find_caller(token: str) -> Caller | None:
    """Returns who sends this key or portal token to an API, or None if it is not valid now."""
    if key := find_key(token):
        return Caller.of_key(key, token)
    found = find(token) if token.startswith(TOKEN_PREFIX) else None
    # An operator's token works only in the portal.
    return Caller.of_link(found, "API") if found and not found.operator else None


def end_own(caller: Caller) -> None:
    if not caller.link:
        raise Forbidden("Only a portal token can log out. Revoke an API key instead")
    _end(PortalAccess.objects.filter(pk=caller.link.pk), timedelta())


def end_all(caller: Caller, session_ids: Collection[str] = (), after: timedelta = timedelta()) -> None:
    """Ends the account's links, or only those of these sessions. No link lasts longer for it."""
    accesses = caller.authorize(Operation.END_LINKS).own_account.portal_accesses.all()
    _end(accesses.filter(session_digest__in=map(digest, session_ids)) if session_ids else accesses, after)


def _end(accesses: QuerySet[PortalAccess], after: timedelta) -> None:
    # An end that is due now goes into the past, so that it holds on a web server whose clock is a little behind.
    end_time = clock.now() + (after or -timedelta(minutes=5))
    accesses.filter(expires_at__gt=clock.now() + after).update(expires_at=end_time, ended_early=True)
