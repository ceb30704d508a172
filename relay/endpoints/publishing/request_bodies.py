"""Builds what is sent for an event."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from relay.delivery.integration.channel import Unbuildable
from relay.endpoints import contracts
from relay.endpoints.contracts import Event
from relay.endpoints.errors import Invalid, Refusal
from relay.endpoints.formats import raw_payloads
from relay.endpoints.formats.exact_json import Verbatim, dumps
from relay.endpoints.formats.raw_payloads import RawPayload
from relay.endpoints.formats.values import iso
from relay.endpoints.templating.template import Template
from relay.reasons import Reason, gettext_noop

# A user's own contract may change the data in place, so its body is always written anew.
_LEAVE_DATA_ALONE = (contracts.STANDARD.body, contracts.SVIX.body, contracts.HILLS.body)


class Body(NamedTuple):
    """The bytes of a request, and their content type unless that is JSON's."""

    content: bytes
    content_type: str = ""


def build(contract: str, event: Event, template: Template | None = None, payload: bytes | None = None) -> Body:
    """Builds the body of an event under a contract and an endpoint's template, or raises `Unbuildable`.

    `payload` is the event's data as it is stored. It saves writing that JSON a second time.
    """
    try:
        return _build(contract, event, template, payload)
    except Unbuildable:
        raise
    except Refusal as refusal:
        raise Unbuildable(str(refusal).encode(errors="backslashreplace").decode()) from None
    except (Exception, SystemExit) as error:  # a contract may be the user's own code
        code = gettext_noop("The body of the contract %(contract)s raised %(error)s")
        raise Unbuildable(Reason(code, contract=contract, error=type(error).__name__)) from None


def check_raw_payload(contract: str, event: Event) -> None:
    """Refuses a raw payload that is not a JSON object, unless the contract sends it as it is."""
    if _is_opaque(event):
        try:
            build(contract, event)
        except Unbuildable:
            problem = f"must be a JSON object, since the contract {contract} builds its own body from it"
            raise Invalid("transformations_params.raw_payload", problem) from None


def _build(contract: str, event: Event, template: Template | None, payload: bytes | None) -> Body:
    body_of = contracts.named(contract).body
    body = body_of(event)
    if template:
        return Body(template.render(_template_fields(event, body)))
    if isinstance(body, RawPayload):
        return Body(body.content, "" if body.content_type == raw_payloads.JSON else body.content_type)
    if _is_opaque(event):
        code = gettext_noop("Its raw payload is not a JSON object, which the contract %(contract)s needs")
        raise Unbuildable(Reason(code, contract=contract))
    if payload and body_of in _LEAVE_DATA_ALONE and not isinstance(event.data, RawPayload):
        if body is event.data:
            return Body(payload)
        body = {key: Verbatim(payload.decode()) if member is event.data else member for key, member in body.items()}
    return Body(dumps(body, "body"))


def _template_fields(event: Event, body: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "id": event.id,
        "type": event.type,
        "timestamp": iso(event.occurred_at),
        "account": event.account_reference,
        "data": _data_in(body, event),
    }


def _data_in(body: Mapping[str, Any], event: Event) -> Any:
    """Returns as much of the event's data as the contract's body holds. A template must not reveal the rest."""
    if body is event.data or any(member is event.data for member in body.values()):
        return raw_payloads.value_of(event.data)
    is_envelope = isinstance(body.get("data"), Mapping) and body["data"] is not event.data.get("data")
    return body["data"] if is_envelope else body


def _is_opaque(event: Event) -> bool:
    return isinstance(event.data, RawPayload) and not event.data.is_object
