"""What a contract is made of."""

import base64
import hmac
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from numbers import Real
from typing import Any, NamedTuple

from relay.delivery.policy import Policy

EVERY_TYPE = "*"


class Member(NamedTuple):
    """A member of a chat channel, as the publisher gave it."""

    user_id: Any
    kind: str
    muted: bool


class Event(NamedTuple):
    """What a contract is told of an event. Only the test of a platform endpoint has no account."""

    id: str
    type: str
    account_id: int | None
    account_reference: str | None
    occurred_at: datetime
    data: Mapping[str, Any]
    members: Sequence[Member] = ()


class Signing(NamedTuple):
    """What a contract is told of an attempt."""

    delivery_id: str
    """The id that the request carries as `{id}`."""
    timestamp: int
    body: bytes
    secret: str


class Listing(NamedTuple):
    """An entry in an account's list of messages."""

    message_id: str
    tracking_id: str | None
    delivered: bool
    at: datetime
    content: Mapping[str, Any]


@dataclass(frozen=True)
class SwitchOff:
    """When an endpoint switches itself off. By default it never does."""

    on_statuses: frozenset[int] = frozenset()
    after_failures: int | None = None
    after_failing_for: timedelta | None = None


@dataclass(frozen=True, kw_only=True)
class Contract:
    """All that a receiver sees: the body, signature and headers of a request, and when it is tried again."""

    name: str
    body: Callable[[Event], Mapping[str, Any]]
    signature: Callable[[Signing], str]
    headers: Mapping[str, str]
    """A name may hold `{brand}`. A value may hold `{signature}`, `{id}`, `{timestamp}`, `{type}` and `{attempt}`."""
    policy: Policy
    brand: str = ""

    switch_off: SwitchOff = SwitchOff()
    secret_overlap: timedelta = timedelta()
    """For this long after a roll, `{signature}` also holds the old secret's, after a space."""
    signs_with_api_key: bool = False
    shows_secret_once: bool = False
    """A customer sees the secret only when it is made or rolled."""
    visible_keys: Collection[str] | None = None
    """The only keys of the data that a customer may filter on, if the body leaves others out."""
    secret_is_base64: bool = False
    """The signing key is the secret's base64, decoded, so an imported secret must have that form."""
    sends_event_id: bool = False
    """`{id}` is the event's id, where it is otherwise the delivery's."""

    catalogue: Mapping[str, str] = field(default_factory=dict)
    default_types: Sequence[str] = (EVERY_TYPE,)
    """With none, an endpoint must name its types."""
    only_catalogue: bool = False
    warnings: Mapping[str, str] = field(default_factory=dict)
    """What to tell those who subscribe to a type."""

    rules: Callable[[Event], Sequence[Event]] = lambda event: (event,)
    """Gives the events to send for one that is published, or raises `Invalid`. New ones get ids of their own."""
    listing: Callable[[Event], Listing | None] = lambda event: None

    def __post_init__(self) -> None:
        """Checks the contract at start-up, so that a mistake cannot break the worker that every account shares."""
        for name, value in self.headers.items():
            try:
                name.format(brand="")
                value.format(signature="", id="", timestamp=0, type="", attempt=1)
            except LookupError as error:
                raise ValueError(f"the header {name} has the unknown placeholder {error}") from None
        policy, rule = self.policy, self.switch_off
        _require(timedelta, "policy.timeout", [policy.timeout])
        _require(timedelta, "policy.waits", policy.waits)
        _require(timedelta, "secret_overlap", [self.secret_overlap])
        _require(timedelta, "switch_off.after_failing_for", filter(None, [rule.after_failing_for]))
        _require(Real, "policy.jitter", [policy.jitter])
        _require(Real, "policy.final_statuses", policy.final_statuses)
        _require(Real, "switch_off.on_statuses", rule.on_statuses)
        _require(Real, "switch_off.after_failures", filter(None, [rule.after_failures]))


def _require(kind: type, name: str, values: object) -> None:
    if not isinstance(values, Iterable) or not all(isinstance(value, kind) for value in values):
        raise TypeError(f"{name} takes {'timedeltas' if kind is timedelta else 'numbers'}")


def timestamped_signature(signing: Signing) -> str:
    """Returns `t=<seconds>,v1=<hex>`, over `<seconds>.<body>`."""
    signed = f"{signing.timestamp}.".encode() + signing.body
    return f"t={signing.timestamp},v1={hmac.digest(signing.secret.encode(), signed, 'sha256').hex()}"


def base64_key(secret: str) -> bytes:
    """Decodes what follows `whsec_`. Raises `ValueError` if that is not base64."""
    encoded = secret.removeprefix("whsec_").rstrip("=")
    return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)


def standard_signature(signing: Signing) -> str:
    """Returns `v1,<base64>`, over `<id>.<seconds>.<body>`, as the Standard Webhooks specification says."""
    signed = f"{signing.delivery_id}.{signing.timestamp}.".encode() + signing.body
    return f"v1,{base64.b64encode(hmac.digest(base64_key(signing.secret), signed, 'sha256')).decode()}"


def waits(
    *, seconds: Sequence[int] = (), minutes: Sequence[int] = (), hours: Sequence[int] = ()
) -> tuple[timedelta, ...]:
    """Returns the waits between attempts: first those in seconds, then in minutes, then in hours."""
    units = {"seconds": seconds, "minutes": minutes, "hours": hours}
    return tuple(timedelta(**{unit: count}) for unit, counts in units.items() for count in counts)
