"""Applications, which are our accounts."""

from typing import Any, Self

from django.conf import settings
from django.db.models import Exists, OuterRef
from ninja import Query
from pydantic import Field

from relay.endpoints import contracts
from relay.endpoints.accounts import registry
from relay.endpoints.errors import Conflict, Invalid
from relay.endpoints.models import Account, Endpoint
from relay.endpoints.platform_api import auth, paging
from relay.endpoints.platform_api.auth import MANAGE, READ, Request
from relay.endpoints.platform_api.routing import Result, Routes
from relay.endpoints.platform_api.schemas import (
    In,
    ListOut,
    Out,
    StringMap,
    TimeOut,
    Uid,
    uid_from_path,
    use_current_name,
    without_nulls,
)
from relay.endpoints.services import erasure

router = Routes(tags=["Applications"])

_CLEARED_BY_PUT = {"throttle_rate": None, "metadata": None}


class ApplicationPatch(In):
    name: str | None = None
    uid: Uid | None = Field(None, description="Your app's own id for it: the account's `reference`.")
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
        return {"reference": None, "contract": settings.RELAY_PLATFORM_CONTRACT} | self.account_fields()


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
    email: str | None
    language: str | None
    brand: str | None
    endpoint_cap: int

    @classmethod
    def of(cls, account: Account) -> Self:
        return cls(
            id=account.application_id,
            uid=None if account.reference == account.application_id else account.reference,
            name=account.name,
            throttle_rate=account.throttle_rate,
            rate_limit=account.throttle_rate,
            metadata=account.metadata or {},
            created_at=account.created_at,
            updated_at=account.updated_at or account.created_at,
            account_id=account.pk,
            contract=account.contract,
            email=account.email or None,
            language=account.language or None,
            brand=account.brand or None,
            endpoint_cap=account.endpoint_cap,
        )


class ApplicationQuery(paging.PageQuery):
    order: paging.Order = "ascending"
    exclude_apps_with_no_endpoints: bool = False
    exclude_apps_with_disabled_endpoints: bool = Field(False, description="Those whose endpoints are all disabled.")
    exclude_apps_with_svix_play_endpoints: bool = Field(False, description="Only `false` is supported.")


@router.operation("GET", "/app", MANAGE, {200: ListOut[ApplicationOut]})
def list_applications(request: Request, query: Query[ApplicationQuery]) -> ListOut[ApplicationOut]:
    if query.exclude_apps_with_svix_play_endpoints:
        raise Invalid("exclude_apps_with_svix_play_endpoints", "is not supported")
    accounts = Account.objects.all()
    endpoints = Endpoint.objects.filter(account=OuterRef("pk"))
    if query.exclude_apps_with_no_endpoints:
        accounts = accounts.filter(Exists(endpoints))
    if query.exclude_apps_with_disabled_endpoints:
        accounts = accounts.filter(~Exists(endpoints) | Exists(endpoints.filter(disabled_at=None)))
    page = paging.by_column(accounts, query, query.order)
    return page.reply([ApplicationOut.of(account) for account in page.rows])


@router.operation("POST", "/app", MANAGE, {201: ApplicationOut, 200: ApplicationOut})
def create_application(request: Request, body: ApplicationIn, get_if_exists: bool = False) -> Result:
    """Creates an application. A `uid` that is taken is 409 or, with `get_if_exists`, 200 and that application."""
    if get_if_exists:
        account, created = registry.get_or_create(body.new_account_fields())
    else:
        account, created = registry.create(body.new_account_fields()), True
    return Result(ApplicationOut.of(account), account, 201 if created else 200)


@router.operation("GET", "/app/{app}", READ, {200: ApplicationOut})
def get_application(request: Request, app: str) -> ApplicationOut:
    return ApplicationOut.of(auth.application(request, app))


@router.operation("PUT", "/app/{app}", MANAGE, {200: ApplicationOut, 201: ApplicationOut})
def put_application(request: Request, app: str, body: ApplicationIn) -> Result:
    """Creates the application, or replaces its `name`, `throttleRate` and `metadata`. Other absent fields stay."""
    try:
        account = auth.application(request, app)
    except Account.DoesNotExist:
        account, created = create_at_path(app, body)
        if created:
            return Result(ApplicationOut.of(account), status=201)
    registry.change(account, _CLEARED_BY_PUT | without_nulls(body.account_fields(), "reference"))
    return Result(ApplicationOut.of(account))


@router.operation("PATCH", "/app/{app}", MANAGE, {200: ApplicationOut})
def patch_application(request: Request, app: str, body: ApplicationPatch) -> ApplicationOut:
    """Changes the given fields. Null clears one that can be empty."""
    account = auth.application(request, app)
    registry.change(account, body.account_fields())
    return ApplicationOut.of(account)


@router.operation("DELETE", "/app/{app}", MANAGE, {204: None})
def delete_application(request: Request, app: str) -> None:
    """Deletes the application. Its keys and endpoints stop at once, and workers erase its data within minutes."""
    erasure.delete_account(auth.application(request, app))


def create_at_path(app: str, body: ApplicationIn) -> tuple[Account, bool]:
    """Creates the application that a path names, unless another request just has. True means that it is new."""
    if registry.id_in_application_id(app):
        raise Account.DoesNotExist
    return registry.get_or_create(body.new_account_fields() | {"reference": uid_from_path(app, body.uid)})
