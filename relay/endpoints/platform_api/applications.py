"""Applications, which are our accounts."""

from typing import Any, Self

from django.conf import settings
from ninja import Query
from pydantic import Field

from relay.endpoints import contracts
from relay.endpoints.accounts import registry
from relay.endpoints.errors import Conflict, Invalid
from relay.endpoints.models import Account
from relay.endpoints.platform_api import lists
from relay.endpoints.platform_api.schemas import (
    In,
    ListOut,
    PlatformRoutes,
    StringMap,
    uid_from_path,
    use_current_name,
    without_nulls,
)
from relay.endpoints.rest.routing import Request, Result
from relay.endpoints.rest.schemas import OrNull, Out, TimeOut
from relay.endpoints.services import accounts
from relay.endpoints.services.permissions import Operation

router = PlatformRoutes(tags=["Applications"])

_ONE = "/app/{app}"
_CLEARED_BY_PUT = {"throttle_rate": None, "metadata": None}


class ApplicationPatch(In):
    name: str | None = None
    uid: str | None = Field(None, min_length=1, description="Your app's own id for it: the account's `reference`.")
    throttle_rate: int | None = Field(None, description="Requests a second, for each endpoint with no rate of its own.")
    rate_limit: int | None = Field(None, json_schema_extra={"deprecated": True})
    metadata: StringMap | None = None
    contract: str | None = Field(None, description="By default, `RELAY_PLATFORM_CONTRACT`.", examples=["svix"])
    email: str | None = Field(None, description="Told when an endpoint switches itself off.")
    language: str | None = Field(None, description="Of those e-mails.", examples=["en"])
    brand: str | None = Field(None, description="Replaces the contract's brand in header names.")
    endpoint_cap: int | None = Field(None, description="How many endpoints it may have. By default, 20.")

    def account_fields(self) -> dict[str, Any]:
        fields = self.given()
        use_current_name(fields, "rate_limit", "throttle_rate")
        if "uid" in fields:
            fields["reference"] = fields.pop("uid")
        return without_nulls(fields, "name", "contract", "endpoint_cap")


class ApplicationIn(ApplicationPatch):
    name: str = Field(examples=["Acme"])

    def new_account_fields(self) -> dict[str, Any]:
        if self.contract is None and settings.RELAY_PLATFORM_CONTRACT not in contracts.installed():
            raise Conflict("The relay's setting RELAY_PLATFORM_CONTRACT names no contract")
        return {"contract": settings.RELAY_PLATFORM_CONTRACT} | self.account_fields()


class ApplicationOut(Out):
    id: str
    uid: str | None
    name: str
    throttle_rate: int | None
    rate_limit: int | None
    metadata: dict[str, str]
    created_at: TimeOut
    updated_at: TimeOut
    account_id: int = Field(description="Its id in `POST /v1/events` and the outbox.")
    contract: str
    email: OrNull[str]
    language: OrNull[str]
    brand: OrNull[str]
    endpoint_cap: int

    @classmethod
    def of(cls, account: Account) -> Self:
        return cls.read(
            account,
            id=account.application_id,
            rate_limit=account.throttle_rate,
            metadata=account.metadata or {},
            updated_at=account.updated_at or account.created_at,
            account_id=account.pk,
        )


class ApplicationQuery(lists.PageQuery):
    order: lists.Order = "ascending"
    exclude_apps_with_no_endpoints: bool = False
    exclude_apps_with_disabled_endpoints: bool = Field(False, description="Those whose endpoints are all disabled.")
    exclude_apps_with_svix_play_endpoints: bool = Field(False, description="Only `false` is supported.")


@router.operation("GET", "/app", Operation.LIST_ACCOUNTS, {200: ListOut[ApplicationOut]})
def list_applications(request: Request, query: Query[ApplicationQuery]) -> ListOut[ApplicationOut]:
    if query.exclude_apps_with_svix_play_endpoints:
        raise Invalid("exclude_apps_with_svix_play_endpoints", "is not supported")
    page = accounts.page(
        request.caller,
        query.cursor,
        ascending=query.order == "ascending",
        without_empty=query.exclude_apps_with_no_endpoints,
        without_disabled=query.exclude_apps_with_disabled_endpoints,
    )
    return lists.reply(page, [ApplicationOut.of(account) for account in page.rows])


@router.operation("POST", "/app", Operation.ADD_ACCOUNT, {201: ApplicationOut, 200: ApplicationOut})
def create_application(request: Request, body: ApplicationIn, get_if_exists: bool = False) -> Result:
    """Creates an application. A `uid` that is taken is 409 or, with `get_if_exists`, 200 and that application."""
    if get_if_exists:
        account, created = accounts.get_or_create(request.caller, body.new_account_fields())
    else:
        account, created = accounts.create(request.caller, body.new_account_fields()), True
    request.caller = request.caller.within(account)  # so that deleting the account erases the stored reply
    return Result(ApplicationOut.of(account), 201 if created else 200)


@router.operation("GET", _ONE, Operation.READ_ACCOUNT, {200: ApplicationOut})
def get_application(request: Request) -> ApplicationOut:
    return ApplicationOut.of(accounts.get(request.caller))


@router.operation("PUT", _ONE, Operation.CHANGE_ACCOUNT, {200: ApplicationOut, 201: ApplicationOut}, finds_app=False)
def put_application(request: Request, app: str, body: ApplicationIn) -> Result:
    """Creates the application, or replaces its `name`, `throttleRate` and `metadata`. Other absent fields stay."""
    if enter_or_create(request, app, body):
        return Result(ApplicationOut.of(request.caller.own_account), 201)
    fields = _CLEARED_BY_PUT | without_nulls(body.account_fields(), "reference")
    return Result(ApplicationOut.of(accounts.change(request.caller, fields)), 200)


@router.operation("PATCH", _ONE, Operation.CHANGE_ACCOUNT, {200: ApplicationOut})
def patch_application(request: Request, body: ApplicationPatch) -> ApplicationOut:
    """Changes the given fields. Null clears one that can be empty."""
    return ApplicationOut.of(accounts.change(request.caller, body.account_fields()))


@router.operation("DELETE", _ONE, Operation.DELETE_ACCOUNT, {204: None})
def delete_application(request: Request) -> None:
    """Deletes the application. Its keys and endpoints stop at once, and workers erase its data within minutes."""
    accounts.delete(request.caller)


def enter_or_create(request: Request, app: str, new: ApplicationIn | None) -> bool:
    """Confines the request's caller to the application that the path names. Returns True if it had to be created."""
    try:
        request.caller = accounts.enter(request.caller, app)
    except Account.DoesNotExist:
        if new is None or registry.id_in_application_id(app):
            raise
    else:
        return False
    fields = new.new_account_fields() | {"reference": uid_from_path(app, new.uid)}
    account, created = accounts.get_or_create(request.caller, fields)  # another request may just have created it
    request.caller = request.caller.within(account)
    return created
