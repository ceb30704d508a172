"""The sample customer whose endpoint fails and heals itself, and the operational webhooks that tell the app of it."""

import json
from collections.abc import Sequence
from dataclasses import replace

from relay.demo.account import SampleAccount
from relay.demo.formatting import Outcome
from relay.demo.receiver import Arrival, Hook, Receiver

NAME, LISTENER = "Sample Clinic", "Your app"

_APP, _TYPE = "/app/sample-clinic", "booking.made"
_MISSED, _LIVE = 1, 2


def install(receiver: Receiver, app: SampleAccount) -> None:
    listener = "/operational-webhook/endpoint"
    _add_endpoint(receiver, app, listener, Hook(LISTENER, "svix"), eventTypes=["message.attempt.exhausted"])
    app.call("POST", "/app", {"name": NAME, "uid": _APP.removeprefix("/app/")})
    # Its refusal asks for no retry, or the demo would have to wait a day for the last attempt.
    clinic = Hook(NAME, "svix", down=503, stops_retries=True)
    _add_endpoint(receiver, app, f"{_APP}/endpoint", clinic, autoRecover=True)


def start(app: SampleAccount) -> None:
    _publish(app, _MISSED)


def on_arrival(arrival: Arrival, receiver: Receiver, app: SampleAccount) -> None:
    """Repairs the clinic's receiver and sends it a new event, once the app has heard of the failure."""
    if arrival.hook.owner == LISTENER:
        receiver.repair(NAME)
        _publish(app, _LIVE)


def has_ended(arrivals: Sequence[Arrival]) -> bool:
    return len(_bookings(arrivals)) >= 2


def outcome(arrivals: Sequence[Arrival]) -> Outcome:
    heard = sum(arrival.hook.owner == LISTENER and arrival.verified for arrival in arrivals)
    text = f"{heard} operational webhook told of its failure, and the endpoint then recovered by itself"
    return Outcome(NAME, text, heard == 1 and sorted(_bookings(arrivals)) == [_MISSED, _LIVE])


def _add_endpoint(receiver: Receiver, app: SampleAccount, path: str, hook: Hook, **fields: object) -> None:
    target = f"/hook-{len(receiver.hooks)}"
    created = app.call("POST", path, {"url": receiver.url(target), **fields})
    receiver.hooks[target] = replace(hook, secret=app.call("GET", f"{path}/{created['id']}/secret")["key"])


def _publish(app: SampleAccount, booking: int) -> None:
    app.call("POST", f"{_APP}/msg", {"eventType": _TYPE, "payload": {"type": _TYPE, "data": {"booking": booking}}})


def _bookings(arrivals: Sequence[Arrival]) -> list[int]:
    accepted = [arrival for arrival in arrivals if arrival.hook.owner == NAME and arrival.status == 200]
    return [json.loads(arrival.body)["data"]["booking"] for arrival in accepted]
