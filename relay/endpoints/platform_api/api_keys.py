"""An application's API keys. The protocol has no such routes; they are ours."""

from typing import Self

from ninja import Query
from pydantic import Field

from relay.endpoints.models import ApiKey
from relay.endpoints.platform_api import ids, lists
from relay.endpoints.platform_api.schemas import In, ListOut, PlatformRoutes, Strings
from relay.endpoints.rest.routing import Request
from relay.endpoints.rest.schemas import Out, TimeOut
from relay.endpoints.services import api_keys, paging
from relay.endpoints.services.permissions import Operation

router = PlatformRoutes(tags=["API keys"])


class KeyIn(In):
    name: str | None = Field(None, description="What it is used for.")
    scopes: Strings | None = Field(
        None, description="By default, both.", examples=[["webhooks:read", "webhooks:write"]]
    )
    key: str | None = Field(None, description="A key that the customer already has. By default, a new one is made.")


class KeyOut(Out):
    id: str
    name: str
    scopes: list[str]
    start: str = Field(description="Its first characters.")
    created_at: TimeOut
    last_used_at: TimeOut | None = Field(description="To the minute. Null if no use is on record.")

    @classmethod
    def of(cls, key: ApiKey, /, **more: str) -> Self:
        return cls.read(key, id=ids.KEY.write(key.pk), **more)


class NewKeyOut(KeyOut):
    key: str = Field(description="Shown only in this reply.")


@router.operation("GET", "/app/{app}/key", Operation.READ_KEYS, {200: ListOut[KeyOut]})
def list_keys(request: Request, query: Query[lists.PageQuery]) -> ListOut[KeyOut]:
    """Lists the keys that are not revoked, oldest first."""
    page = paging.of_table(api_keys.active(request.caller), query.cursor)
    return lists.reply(page, [KeyOut.of(key) for key in page.rows])


@router.operation("POST", "/app/{app}/key", Operation.ISSUE_KEY, {201: NewKeyOut})
def issue_key(request: Request, body: KeyIn) -> NewKeyOut:
    """Issues a new key, or imports one that the customer already has."""
    issued = api_keys.issue(request.caller, body.name or "", body.scopes, body.key)
    return NewKeyOut.of(issued.key, key=issued.text)


@router.operation("DELETE", "/app/{app}/key/{key}", Operation.CHANGE_KEY, {204: None})
def revoke_key(request: Request, key: str) -> None:
    """Revokes the key. An endpoint that is signed with it is switched off."""
    api_keys.revoke(request.caller, ids.KEY.read(key))
