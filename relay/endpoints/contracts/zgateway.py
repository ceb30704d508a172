"""For a messaging gateway's delivery reports."""

import hmac
from datetime import datetime, timedelta
from typing import Any

from relay.delivery.policy import Policy
from relay.endpoints.contracts.base import Contract, Event, Listing, Signing, waits
from relay.endpoints.errors import Invalid
from relay.endpoints.formats.values import iso, utc_time
from relay.reasons import gettext_noop

_STATUSES = {"message.delivered": "SUCCESS", "message.failed": "FAILED"}
_COPIED = ("message_id", "client_req_id", "from", "to", "tracking_id")
_LONGEST_VALUE = 1000
_WARNING = gettext_noop(
    "Older receivers never look at `status`, and would take a message.failed report for a delivery."
)


def _body(event: Event) -> dict[str, Any]:
    report = {
        "message_id": event.data.get("message_id", event.id),
        "client_req_id": event.data.get("client_req_id"),
        "from": event.data.get("from"),
        "to": event.data.get("to"),
        "status": _STATUSES.get(event.type, "SUCCESS"),
        "delivered_at": iso(_delivered_at(event), "milliseconds"),
        "tracking_id": event.data.get("tracking_id"),
    }
    # Nothing else would tell a test from a report.
    return report if event.type in _STATUSES else report | {"type": event.type}


def _delivered_at(event: Event) -> datetime:
    given = event.data.get("delivered_at")
    return event.occurred_at if given is None else utc_time(given, "data.delivered_at")


def _signature(signing: Signing) -> str:
    return hmac.digest(signing.secret.encode(), signing.body, "sha256").hex()


def _rules(event: Event) -> list[Event]:
    if status := _STATUSES.get(event.type):
        if event.data.get("message_id") in (None, ""):
            raise Invalid("data.message_id", f"is required for {event.type}")
        for key in _COPIED:
            if isinstance(value := event.data.get(key), dict | list | bool) or len(str(value)) > _LONGEST_VALUE:
                raise Invalid(f"data.{key}", f"must be a string of up to {_LONGEST_VALUE} characters, a number or null")
        if str(event.data.get("status") or status).strip().upper() != status:
            raise Invalid("data.status", f"must be {status} for {event.type}, or be left out")
    return [event]


def _listing(event: Event) -> Listing | None:
    if event.type not in _STATUSES:
        return None
    report = _body(event)
    tracking_id = None if report["client_req_id"] is None else str(report["client_req_id"])
    return Listing(str(report["message_id"]), tracking_id, report["status"] == "SUCCESS", _delivered_at(event), report)


ZGATEWAY = Contract(
    name="zgateway",
    body=_body,
    signature=_signature,
    brand="Zgateway",
    headers={"X-{brand}-Signature": "{signature}", "X-{brand}-Delivery": "{id}"},
    policy=Policy(timedelta(seconds=30), waits(seconds=[1, 5, 30], minutes=[2, 10])),
    signs_with_api_key=True,
    shows_secret_once=True,
    visible_keys=("message_id", "client_req_id", "from", "to", "status", "delivered_at", "tracking_id"),
    default_types=("message.delivered",),
    catalogue={
        "message.delivered": gettext_noop("A message reached its recipient."),
        "message.failed": gettext_noop(
            "A message could not be delivered. Older receivers never look at `status`, "
            "and would take a message.failed report for a delivery."
        ),
    },
    only_catalogue=True,
    warnings={"message.failed": _WARNING},
    rules=_rules,
    listing=_listing,
)
