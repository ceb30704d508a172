"""Links to the portal: granting them, and ending them."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

from relay.endpoints.errors import Invalid
from relay.endpoints.platform_api import applications
from relay.endpoints.platform_api.applications import ApplicationIn
from relay.endpoints.platform_api.schemas import In, PlatformRoutes
from relay.endpoints.rest.routing import Request
from relay.endpoints.rest.schemas import Out
from relay.endpoints.services import links
from relay.endpoints.services.callers import CUSTOMER_CAPABILITIES
from relay.endpoints.services.permissions import Capability, Operation

router = PlatformRoutes(tags=["Portal"])

_MAX_SECONDS = int(links.MAX_LIFETIME.total_seconds())
_MAX_DELAY_SECONDS = int(timedelta(days=28).total_seconds())

Label = Annotated[str, Field(min_length=1, max_length=256, pattern=r"^[^\x00-\x1f]*$")]


class PortalAccessIn(In):
    application: ApplicationIn | None = Field(None, description="Created if the application does not exist.")
    read_only: bool | None = Field(None, description="The same as the capability `ViewBase` alone.")
    capabilities: list[Annotated[Capability, Field(strict=False)]] | None = Field(
        None, max_length=20, description="`ViewBase` is required. By default, all but `ManageApiKeys`."
    )
    feature_flags: list[Label] | None = Field(
        None,
        max_length=100,
        description="Shows the event types that have one of these flags. The flag `ManageApiKeys` adds that "
        "capability, for clients whose list of capabilities is fixed.",
    )
    expiry: int | None = Field(None, ge=1, le=_MAX_SECONDS, description="In seconds. By default, an hour.")
    session_id: Label | None = Field(None, description="Lets `expire-all` end only the links of this session.")

    def granted(self) -> frozenset[Capability]:
        usual = links.READ_ONLY if self.read_only else links.DEFAULT
        granted = usual if self.capabilities is None else frozenset(self.capabilities)
        if Capability.VIEW not in granted:
            raise Invalid("capabilities", f"must include {Capability.VIEW}")
        if not granted <= CUSTOMER_CAPABILITIES:
            raise Invalid("capabilities", f"can hold only {', '.join(sorted(CUSTOMER_CAPABILITIES))}")
        if self.read_only and not granted.isdisjoint(links.CHANGING):
            raise Invalid("capabilities", "cannot allow changes when readOnly is true")
        if Capability.MANAGE_KEYS in (self.feature_flags or ()) and not self.read_only:
            return granted | {Capability.MANAGE_KEYS}
        return granted


class PortalAccessOut(Out):
    url: str = Field(description="Send the customer there, or use it as an iframe's `src`.")
    token: str = Field(description="It is also a key to this API, for that application.")


class ExpireIn(In):
    expiry: int | None = Field(None, ge=0, le=_MAX_DELAY_SECONDS, description="In how many seconds. By default, now.")
    session_ids: list[Label] | None = Field(None, max_length=1000, description="By default, every link ends.")


@router.operation(
    "POST", "/auth/app-portal-access/{app}", Operation.OPEN_PORTAL, {200: PortalAccessOut}, finds_app=False
)
def grant_portal_access(request: Request, app: str, body: PortalAccessIn) -> PortalAccessOut:
    """Returns a link that opens the application's portal with no password."""
    capabilities = body.granted()
    applications.enter_or_create(request, app, body.application)
    token = links.grant(
        request.caller,
        capabilities,
        lifetime=timedelta(seconds=body.expiry) if body.expiry else links.DEFAULT_LIFETIME,
        session_id=body.session_id or "",
        feature_flags=body.feature_flags or (),
    )
    return PortalAccessOut(url=links.link(token, request.build_absolute_uri("/")), token=token)


@router.operation("POST", "/auth/app/{app}/expire-all", Operation.END_LINKS, {204: None})
def expire_all_portal_links(request: Request, body: ExpireIn) -> None:
    """Ends the application's portal links. Its API keys stay valid."""
    links.end_all(request.caller, body.session_ids or (), timedelta(seconds=body.expiry or 0))


@router.operation("POST", "/auth/logout", None, {204: None})
def log_out(request: Request) -> None:
    """Ends the portal token that makes this request."""
    links.end_own(request.caller)
