"""Builds what is sent for an event."""

from typing import NamedTuple

from relay.delivery.integration.channel import Unbuildable
from relay.endpoints import contracts
from relay.endpoints.contracts import Event
from relay.endpoints.errors import Invalid, Refusal
from relay.endpoints.formats import raw_payloads
from relay.endpoints.formats.exact_json import dumps
from relay.endpoints.formats.raw_payloads import RawPayload
from relay.reasons import Reason, gettext_noop


class Body(NamedTuple):
    """The bytes of a request, and their content type unless that is JSON's."""

    content: bytes
    content_type: str = ""


def build(contract: str, event: Event) -> Body:
    """Builds the body of an event under a contract, or raises `Unbuildable`."""
    try:
        body = contracts.named(contract).body(event)
        if isinstance(body, RawPayload):
            return Body(body.content, "" if body.content_type == raw_payloads.JSON else body.content_type)
        if not _is_opaque(event):
            return Body(dumps(body, "body"))
    except Refusal as refusal:
        raise Unbuildable(str(refusal).encode(errors="backslashreplace").decode()) from None
    except (Exception, SystemExit) as error:  # a contract may be the user's own code
        code = gettext_noop("The body of the contract %(contract)s raised %(error)s")
        raise Unbuildable(Reason(code, contract=contract, error=type(error).__name__)) from None
    code = gettext_noop("Its raw payload is not a JSON object, which the contract %(contract)s needs")
    raise Unbuildable(Reason(code, contract=contract))


def check_raw_payload(contract: str, event: Event) -> None:
    """Refuses a raw payload that is not a JSON object, unless the contract sends it as it is."""
    if _is_opaque(event):
        try:
            build(contract, event)
        except Unbuildable:
            problem = f"must be a JSON object, since the contract {contract} builds its own body from it"
            raise Invalid("transformations_params.raw_payload", problem) from None


def _is_opaque(event: Event) -> bool:
    return isinstance(event.data, RawPayload) and not event.data.is_object
