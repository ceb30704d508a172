"""Fetches and keeps OAuth access tokens. Requests that need a token at the same time share one fetch."""

import json
import re
import threading
from base64 import b64encode
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from time import monotonic
from typing import Any
from urllib.parse import quote_plus, urlencode

from relay.reasons import Reason, gettext_noop
from relay.transport.credentials import Credentials, OAuthClient
from relay.transport.result import Failure, Result, TransportError

Post = Callable[[Mapping[str, str], bytes], Result]
"""Sends these headers and this body to the token server. The result holds the reply's whole body."""

_DEFAULT_LIFE_SECONDS = 3600
_LONGEST_LIFE_SECONDS = 86_400
_MARGIN_SHARE, _LONGEST_MARGIN_SECONDS = 0.1, 60
# A receiver that refuses every token must not cause a fetch for each delivery.
_REPLACEMENT_KEPT_SECONDS = 10
_TOKEN = re.compile(r"[!-~]+")
# Only these words of a token server are passed on, since others might quote the secret.
_ERRORS = (
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
)


@dataclass(eq=False, repr=False)
class Token:
    """An access token. Its times follow the monotonic clock."""

    value: str
    use_until: float
    replace_after: float = 0
    """Before this, a 401 does not lead to another fetch."""


class Tokens:
    """The tokens of one worker. It is safe to share between threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[Credentials, Token] = {}
        self._fetches: dict[Credentials, Future[Token]] = {}

    def kept(self, credentials: Credentials) -> Token | None:
        """Returns the token if it can be used without a fetch."""
        token = self._kept.get(credentials)
        return token if token and monotonic() < token.use_until else None

    def get(self, credentials: Credentials, post: Post, deadline: float, refused: Token | None = None) -> Token:
        """Returns a token, or raises `TransportError`. `refused` is one that the receiver has answered with 401."""
        with self._lock:
            token = self.kept(credentials)
            if token and (token is not refused or monotonic() < token.replace_after):
                return token
            is_first = credentials not in self._fetches
            fetch = self._fetches.setdefault(credentials, Future())
            self._kept.pop(credentials, None)
        if is_first:
            self._fetch(credentials, post, fetch, is_replacement=refused is not None)
        try:
            return fetch.result(max(deadline - monotonic(), 0))
        except TimeoutError:
            raise _failed(gettext_noop("did not answer in time")) from None

    def _fetch(self, credentials: Credentials, post: Post, fetch: Future[Token], *, is_replacement: bool) -> None:
        assert credentials.oauth
        try:
            token = _token_in(post(*_request(credentials.oauth)))
        except Exception as error:  # the waiting requests must hear of it, whatever it is
            fetch.set_exception(error)
        else:
            if is_replacement:
                token.replace_after = monotonic() + _REPLACEMENT_KEPT_SECONDS
            self._keep(credentials, token)
            fetch.set_result(token)
        finally:
            with self._lock:
                del self._fetches[credentials]

    def _keep(self, credentials: Credentials, token: Token) -> None:
        now = monotonic()
        with self._lock:
            self._kept = {whose: each for whose, each in self._kept.items() if now < each.use_until}
            self._kept[credentials] = token


def _request(client: OAuthClient) -> tuple[dict[str, str], bytes]:
    basic = b64encode(f"{quote_plus(client.client_id)}:{quote_plus(client.client_secret)}".encode()).decode()
    headers = {
        "Authorization": f"Basic {basic}",
        "Content-Type": "application/x-www-form-urlencoded",
        "Accept": "application/json",
    }
    form = {"grant_type": "client_credentials"}
    if client.scopes:
        form["scope"] = " ".join(client.scopes)
    return headers, urlencode(form).encode()


def _token_in(result: Result) -> Token:
    if result.failure is Failure.LOCAL:
        raise TransportError(Failure.LOCAL, result.detail)
    if result.status is None:
        raise _failed(gettext_noop("gave no answer. %(detail)s"), detail=result.detail)
    reply = _json_object(result.reply)
    if result.status // 100 != 2:
        error = f" ({reply['error']})" if reply.get("error") in _ERRORS else ""
        raise _failed(gettext_noop("answered %(answer)s"), answer=f"{result.status}{error}")
    value = reply.get("access_token")
    if not isinstance(value, str) or not _TOKEN.fullmatch(value):
        raise _failed(gettext_noop("gave no usable access_token"))
    if str(reply.get("token_type") or "bearer").lower() != "bearer":
        raise _failed(gettext_noop("gave a token whose type is not Bearer"))
    life = _life_seconds(reply.get("expires_in"))
    return Token(value, monotonic() + life - min(life * _MARGIN_SHARE, _LONGEST_MARGIN_SECONDS))


def _json_object(body: bytes) -> dict[str, Any]:
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _life_seconds(expires_in: Any) -> int:
    """Reads `expires_in`, which is optional, and which some servers write as text."""
    try:
        return min(max(int(expires_in), 0), _LONGEST_LIFE_SECONDS)
    except (TypeError, ValueError, OverflowError):
        return _DEFAULT_LIFE_SECONDS


def _failed(what: str, **values: object) -> TransportError:
    """Its text says what the token server did. The caller puts the server's name before it."""
    return TransportError(Failure.TOKEN, Reason(what, **values))
