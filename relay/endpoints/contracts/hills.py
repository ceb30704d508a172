"""For a music distributor's receivers. Within `v1`, fields are only ever added."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from relay.delivery.policy import Policy
from relay.endpoints.contracts.base import Contract, Event, SwitchOff, timestamped_signature, waits
from relay.endpoints.formats.exact_json import dumps
from relay.endpoints.formats.values import iso
from relay.reasons import gettext_noop

MAX_BODY_BYTES = 256_000
_ID = re.compile(r"(?:^|_)(?:uu)?ids?\Z|[a-z]I[dD]s?\Z")


def _body(event: Event) -> dict[str, Any]:
    body: dict[str, Any] = {
        "id": event.id,
        "type": event.type,
        "api_version": "v1",
        "occurred_at": iso(event.occurred_at, "seconds"),
        "account_id": _account_id(event),
        "data": event.data,
    }
    if len(dumps(body)) > MAX_BODY_BYTES:
        room = MAX_BODY_BYTES - len(dumps(body | {"data": {"truncated": True}}))
        body["data"] = _fitting(_ids(event.data), room) | {"truncated": True}
    return body


def _account_id(event: Event) -> int | None:
    """Receivers know an account by the app's own id, and expect a number."""
    reference = event.account_reference or ""
    return int(reference) if reference.isascii() and reference.isdecimal() else event.account_id


def _ids(data: Mapping[str, Any]) -> dict[str, Any]:
    kept = {}
    for key, value in data.items():
        if isinstance(value, dict):
            if inner := _ids(value):
                kept[key] = inner
        elif _ID.search(key):
            kept[key] = value
    return kept


def _fitting(ids: Mapping[str, Any], room: int) -> dict[str, Any]:
    """Returns as many of the ids as fit in `room` bytes. The longest entries are left out first."""
    fitting = set()
    for size, key in sorted((len(dumps({key: value})) - 1, key) for key, value in ids.items()):
        if (room := room - size) >= 0:
            fitting.add(key)
    return {key: value for key, value in ids.items() if key in fitting}


HILLS = Contract(
    name="hills",
    body=_body,
    signature=timestamped_signature,
    brand="Hills",
    headers={
        "X-{brand}-Signature": "{signature}",
        "X-{brand}-Event": "{type}",
        "X-{brand}-Delivery": "{id}",
        "X-{brand}-Attempt": "{attempt}",
        "User-Agent": "HILLS-Webhooks/1.0",
    },
    policy=Policy(timedelta(seconds=10), waits(minutes=[1, 5, 30], hours=[2, 12, 12, 12])),
    switch_off=SwitchOff(after_failures=20),
    shows_secret_once=True,
    default_types=(),
    catalogue={
        "release.submitted": gettext_noop("A release was submitted for review."),
        "release.approved": gettext_noop("A release passed its review."),
        "release.changes_requested": gettext_noop("A release needs changes before it can be approved."),
        "release.live": gettext_noop("A release became available in stores."),
        "delivery.store_status_changed": gettext_noop("A release's status at one store changed."),
        "takedown.completed": gettext_noop("A release was removed from stores."),
        "ddex.import.report_ready": gettext_noop("The report on a DDEX import is ready to read."),
        "ddex.import.imported": gettext_noop("The releases in a DDEX import were added."),
        "statement.published": gettext_noop("A royalty statement is ready."),
        "payout.status_changed": gettext_noop("A payout's status changed."),
        "request.status_changed": gettext_noop("A request's status changed."),
        "chat.message": gettext_noop("A chat message arrived."),
    },
)
