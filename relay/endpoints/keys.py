"""API keys. Only a digest is stored, which is enough for text this random."""

import secrets
import string
from collections.abc import Collection

from relay.delivery import clock, sql
from relay.endpoints import switches
from relay.endpoints.models import Account, ApiKey, Endpoint, Scope
from relay.endpoints.values import digest

ACCOUNT_SCOPES = (Scope.READ, Scope.WRITE)
PLATFORM_SCOPES = (Scope.PUBLISH,)


def random_text(length: int) -> str:
    return "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(length))


def issue(account: Account | None, scopes: Collection[str] = (), name: str = "") -> tuple[ApiKey, str]:
    """Returns the key and its text, which cannot be had again. With no account it is a platform key."""
    text = f"{'rak' if account else 'rpk'}_{random_text(40)}"
    scopes = sorted(map(str, scopes or (ACCOUNT_SCOPES if account else PLATFORM_SCOPES)))
    return ApiKey.objects.create(account=account, name=name, scopes=scopes, start=text[:10], digest=digest(text)), text


def find(text: str) -> ApiKey | None:
    return ApiKey.objects.select_related("account").filter(digest=digest(text), revoked_at=None).first()


@sql.transaction
def revoke(key: ApiKey) -> bool:
    """False if it was revoked already."""
    revoked = ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=clock.now())
    for endpoint in Endpoint.objects.filter(api_key=key).values_list("pk", flat=True):
        switches.switch_off(endpoint, "Its API key was revoked")
    return bool(revoked)
