"""Tells the engine where an endpoint's deliveries go, how fast, and with which headers."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from math import inf
from typing import NamedTuple

from django.conf import settings

from relay.delivery import sql
from relay.delivery.integration.routes import Hold, Message, Route, Verdict
from relay.endpoints import contracts, encryption
from relay.endpoints.contracts import Contract, Signing
from relay.endpoints.errors import Refusal
from relay.endpoints.subscriptions import custom_headers, signing_secrets, switches
from relay.endpoints.subscriptions.catalogue import TEST_TYPE
from relay.endpoints.subscriptions.credentials import stored_credentials
from relay.reasons import gettext_noop
from relay.transport import Credentials

_RECHECK = timedelta(minutes=1)
_UNREADABLE_SECRET = gettext_noop(
    "No key in RELAY_ENCRYPTION_KEYS opens the endpoint's secret. Restore the key, or roll the secret"
)
_UNREADABLE_HEADERS = gettext_noop(
    "No key in RELAY_ENCRYPTION_KEYS opens the endpoint's headers. Restore the key, or set them again"
)
_UNREADABLE_CREDENTIALS = gettext_noop(
    "No key in RELAY_ENCRYPTION_KEYS opens the endpoint's OAuth settings or client certificate. "
    "Restore the key, or set them again"
)
_UNUSABLE_SECRET = gettext_noop("The endpoint's contract needs a secret in base64. Roll the secret")


class _Settings(NamedTuple):
    """An endpoint's row, with what it takes from its account."""

    id: int
    disabled_reason: str
    url: str
    contract: str
    brand: str | None
    secret: str
    old_secrets: str
    encrypted_headers: str
    rate_limit: int | None
    failure_count: int
    ordered: bool
    auto_recover: bool
    encrypted_oauth: str
    encrypted_certificate: str


_SELECT_SETTINGS = """
    SELECT e.id, e.disabled_reason, e.url, COALESCE(a.contract, e.own_contract), a.brand, e.secret, e.old_secrets,
        e.encrypted_headers, COALESCE(e.throttle_rate, a.throttle_rate), e.failure_count, e.ordered,
        e.auto_recover, e.encrypted_oauth, e.encrypted_certificate
    FROM relay_endpoint e LEFT JOIN relay_account a ON a.id = e.account_id
"""


@dataclass(frozen=True, repr=False)
class _Signer:
    """Builds the headers of each attempt: the customer's own, and the contract's."""

    contract: Contract
    brand: str
    secrets: Sequence[tuple[str, float]]
    """Each secret, with the Unix time until which it signs."""
    own_headers: Mapping[str, str]

    def __call__(self, message: Message) -> dict[str, str]:
        timestamp = int(message.at.timestamp())
        request_id = (self.contract.sends_event_id and message.event_id) or message.delivery_id
        signatures = [
            self.contract.signature(Signing(request_id, timestamp, message.body, secret))
            for secret, until in self.secrets
            if timestamp < until
        ]
        fields = {
            "signature": " ".join(signatures),
            "id": request_id,
            "timestamp": timestamp,
            "type": message.event_type,
            "attempt": message.attempt,
        }
        headers = dict(self.own_headers)
        for name, value in self.contract.headers.items():
            headers[name.format(brand=self.brand)] = value.format_map(fields)
        return headers


def resolve(endpoints: Collection[int]) -> dict[int, Verdict]:
    """Returns a verdict for each endpoint, in one query."""
    rows = map(_Settings._make, sql.select(f"{_SELECT_SETTINGS} WHERE e.id IN ({sql.numbers(endpoints)})"))
    found = {row.id: _verdict(row) for row in rows}
    return {pk: found.get(pk, switches.DELETED) for pk in endpoints}


def _verdict(endpoint: _Settings) -> Verdict:
    if endpoint.disabled_reason:
        return switches.switched_off(endpoint.disabled_reason)
    try:
        contract = contracts.named(endpoint.contract)
        brand = endpoint.brand or contract.brand
        signer = _Signer(contract, brand, _secrets(endpoint, contract), _own_headers(endpoint, contract, brand))
        to_show = _credentials(endpoint)
    except Refusal as refusal:
        return Hold(str(refusal), _RECHECK)
    return Route(
        endpoint.url,
        signer,
        contract.policy,
        rate_limit=endpoint.rate_limit,
        failure_limit=contract.switch_off.after_failures,
        failures=endpoint.failure_count,
        allow_http=settings.RELAY_ALLOW_HTTP,
        credentials=to_show,
        logged_url=endpoint.url,
        test_type=TEST_TYPE,
        ordered=bool(endpoint.ordered),
        catches_up=bool(endpoint.auto_recover),
    )


def _secrets(endpoint: _Settings, contract: Contract) -> list[tuple[str, float]]:
    if not (current := encryption.decrypt(endpoint.secret)):
        raise Refusal(_UNREADABLE_SECRET)
    if not signing_secrets.is_usable(current, contract):
        raise Refusal(_UNUSABLE_SECRET)
    secrets = [(current, inf)]
    for stored, until in json.loads(endpoint.old_secrets):
        if (old := encryption.decrypt(stored)) and signing_secrets.is_usable(old, contract):
            secrets.append((old, until))
    return secrets


def _own_headers(endpoint: _Settings, contract: Contract, brand: str) -> dict[str, str]:
    if not endpoint.encrypted_headers:
        return {}
    if (headers := custom_headers.decrypt(endpoint.encrypted_headers)) is None:
        raise Refusal(_UNREADABLE_HEADERS)
    # They were checked when they were saved, but a new brand may have reserved one of the names since.
    reserved = custom_headers.reserved_names(contract, brand)
    return {name: value for name, value in headers.items() if custom_headers.normal_name(name) not in reserved}


def _credentials(endpoint: _Settings) -> Credentials | None:
    stored = (endpoint.encrypted_oauth, endpoint.encrypted_certificate)
    if not any(stored):
        return None
    if not all(encryption.decrypt(text) for text in stored if text):
        raise Refusal(_UNREADABLE_CREDENTIALS)
    certificate = endpoint.encrypted_certificate and encryption.decrypt(endpoint.encrypted_certificate)
    return Credentials(str(endpoint.id), stored_credentials.decrypt_oauth(endpoint.encrypted_oauth), certificate or "")
