"""Sends one POST, within a time limit and only to permitted addresses."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from email.message import Message
from functools import partial
from time import monotonic
from typing import Any

from requests import PreparedRequest
from requests.adapters import HTTPAdapter
from urllib3 import HTTPResponse

from relay.reasons import gettext_noop
from relay.transport import shortages
from relay.transport.connection import Connector
from relay.transport.credentials import Credentials, origin_of
from relay.transport.exchange import Exchange, current
from relay.transport.failures import explain
from relay.transport.headers import for_request
from relay.transport.oauth import Token, Tokens
from relay.transport.pool import SharedPool
from relay.transport.proxy import Proxy
from relay.transport.result import Failure, Result, TransportError
from relay.transport.rules import Rules
from relay.transport.tls import Tls
from relay.transport.urls import Origin

REPLY_BYTES = 1024
_BODY_BYTES = 64 * 1024
_BODY_SECONDS = 0.25
_LONGEST_CHARSET = 40  # Python remembers every name that it is asked for
_MAY_BE_THE_PROXY = (Failure.CONNECT, Failure.TLS, Failure.TIMEOUT, Failure.RESET, Failure.BAD_REPLY)
_APPS_SCRIPT = gettext_noop("Google Apps Script answers 302 after it has run the script, so the script may have run")


class _Adapter(HTTPAdapter):
    """Sends through our pool, without a `Session`, which would share cookies and read `.netrc` and proxy variables."""

    def __init__(self, pool: SharedPool) -> None:
        super().__init__()
        self._pool = pool

    def get_connection_with_tls_context(self, *args: Any, **kwargs: Any) -> Any:
        return self._pool

    def cert_verify(self, *args: Any, **kwargs: Any) -> None:
        """Does nothing, since `Tls` verifies. The inherited method would reload the CA bundle for every connection."""

    def request_url(self, *args: Any, **kwargs: Any) -> str:
        """Returns a placeholder, since the connection writes the target as the customer spelled it."""
        return "/"

    def build_response(self, req: Any, resp: Any) -> Any:
        """Returns urllib3's own response. Wrapping it would cost CPU time for cookies and encodings that we ignore."""
        return resp


class Client:
    """Sends requests. It is safe to share between threads."""

    def __init__(self, rules: Rules, ca_bundle: str | None = None, *, proxy_url: str | None = None) -> None:
        self.rules = rules
        self._proxy = Proxy(proxy_url) if proxy_url else None
        self.pool = SharedPool(Connector(rules, Tls(ca_bundle), self._proxy))
        self._adapter = _Adapter(self.pool)
        self._tokens = Tokens()

    def origin(self, url: str, credentials: Credentials | None = None) -> Origin | None:
        """Returns what requests to this URL share connections by, or None if the URL is unusable."""
        try:
            return origin_of(self.rules.parse(url, allow_http=True), credentials)
        except (TransportError, OSError):
            return None

    def post(
        self,
        url: str,
        headers: Mapping[str, str],
        body: bytes,
        timeout: timedelta,
        on_connected: Callable[[], None] | None = None,
        *,
        allow_http: bool = False,
        credentials: Credentials | None = None,
        keeps_reply: bool = False,
    ) -> Result:
        """Sends one request, and never raises.

        `timeout` covers everything from the look-up to the end of the reply's headers, and the fetch of a token.
        `on_connected` is called once the request has a connection, whether new or kept, or waits for a token instead.
        `allow_http` permits plain http, within the rules' networks only.
        `keeps_reply` returns the start of the reply's body after a success too.
        """
        deadline = monotonic() + timeout.total_seconds()
        try:
            exchange = Exchange(self.rules.parse(url, allow_http=allow_http), deadline, on_connected, credentials)
            exchange.keeps_reply = keeps_reply
            if credentials and credentials.oauth:
                return self._post_with_token(exchange, headers, body, allow_http)
            return self._post(exchange, headers, body)
        except TransportError as error:
            return Result(failure=error.failure, detail=str(error))
        except (OSError, MemoryError) as error:  # the first international name loads a table from disk
            detail = shortages.shortage_in(error) or gettext_noop("A file cannot be read")
            return Result(failure=Failure.LOCAL, detail=detail)

    def _post_with_token(self, exchange: Exchange, headers: Mapping[str, str], body: bytes, allow_http: bool) -> Result:
        """Sends the request with a token. After a 401 it sends it once more, if there is another token."""

        def post_with(token: Token) -> Result:
            return self._post(replace(exchange), {**headers, "Authorization": f"Bearer {token.value}"}, body)

        assert exchange.credentials
        token = self._tokens.kept(exchange.credentials) or self._new_token(exchange, allow_http)
        result = post_with(token)
        if result.status == 401 and (new_token := self._new_token(exchange, allow_http, refused=token)) is not token:
            return post_with(new_token)
        return result

    def _new_token(self, waiting: Exchange, allow_http: bool, refused: Token | None = None) -> Token:
        """Fetches a token for a request. Raises a `TransportError` that names the token server."""
        credentials = waiting.credentials
        assert credentials
        assert credentials.oauth
        # Other destinations may share the receiver's host, and must not wait for this token server.
        self.pool.end_reservation()
        if waiting.on_connected:
            waiting.on_connected()
        try:
            url = self.rules.parse(credentials.oauth.token_url, allow_http=allow_http)
        except TransportError as error:
            code = gettext_noop("The token server's URL is unusable. %(error)s")
            raise TransportError(Failure.TOKEN, code, error=str(error)) from None
        # The client certificate is for the receiver's host alone.
        shown = credentials if url.origin == waiting.url.origin else None
        fetch = Exchange(url, waiting.deadline, credentials=shown, wants_body=True)
        try:
            return self._tokens.get(credentials, partial(self._post, fetch), waiting.deadline, refused)
        except TransportError as error:
            if error.failure is Failure.LOCAL:
                raise
            code = gettext_noop("The token server %(host)s %(did)s")
            raise TransportError(Failure.TOKEN, code, host=url.authority, did=str(error)) from None

    def _post(self, exchange: Exchange, headers: Mapping[str, str], body: bytes) -> Result:
        request = PreparedRequest()
        request.method, request.body = "POST", body
        request.headers = for_request(exchange.url, headers, body)  # type: ignore[assignment]
        result = self._exchange(request, exchange)
        if result.failure is Failure.RESET and exchange.reused:
            # The receiver closed a kept connection just as we used it, which is no failure of theirs.
            result = self._exchange(request, exchange.on_new_connection())
        return self._after_failure(result) if result.failure else result

    def _exchange(self, request: PreparedRequest, exchange: Exchange) -> Result:
        current.exchange = exchange
        try:
            response: Any = self._adapter.send(request, stream=True, timeout=exchange.remaining())
            reply = _read_whole_body(response) if exchange.wants_body else _read_body(response, exchange)
        except Exception as error:  # not all that requests raises is a RequestException
            return explain(error, exchange)
        detail = _APPS_SCRIPT if response.status == 302 and exchange.url.host == "script.google.com" else ""
        retry_after = response.headers.get("Retry-After")
        webhook_delivery = response.headers.get("webhook-delivery", "").strip().lower()
        return Result(response.status, None, detail, retry_after, webhook_delivery, _in_utf8(reply, response))

    def _after_failure(self, result: Result) -> Result:
        """Frees files if they have run out, and blames the proxy for a failure if it is down."""
        if result.detail == shortages.NO_FILES:
            self.pool.close_idle(0)
        if self._proxy and result.failure in _MAY_BE_THE_PROXY and (fault := self._proxy.fault()):
            return Result(failure=Failure.LOCAL, detail=fault)
        return result


def _read_body(response: HTTPResponse, exchange: Exchange) -> bytes:
    """Returns the start of a failure's body. A short body is read to its end, so that its connection can be kept.

    A long or slow body costs the connection, and what has arrived by then is all that is returned.
    """
    if response.isclosed():
        response.release_conn()
        return b""
    exchange.deadline = min(exchange.deadline, monotonic() + _BODY_SECONDS)
    start = b""
    with suppress(Exception):  # the status stands, whatever follows it
        while (response.status >= 300 or exchange.keeps_reply) and len(start) < REPLY_BYTES:
            if not (piece := response.read1(REPLY_BYTES - len(start), decode_content=False)):
                break
            start += piece
        if response.status >= 200:  # after a 101 the connection no longer speaks HTTP
            response.read(_BODY_BYTES, decode_content=False)
    # Once the body has ended, the connection is back in the pool and this leaves it alone.
    response.close()
    return start


def _read_whole_body(response: HTTPResponse) -> bytes:
    """Returns a body that the caller needs, or as much of it as we ever read."""
    try:
        return response.read(_BODY_BYTES, decode_content=False)
    finally:
        response.close()


def _in_utf8(body: bytes, response: HTTPResponse) -> bytes:
    """Converts a body from the charset that the reply names. With none that Python knows, it stays as it is."""
    if not body:
        return body
    content_type = Message()
    content_type["Content-Type"] = response.headers.get("Content-Type", "")
    try:
        charset = content_type.get_content_charset("")[:_LONGEST_CHARSET]
        return body.decode(charset, "replace").encode(errors="replace")
    except (LookupError, ValueError):
        return body
