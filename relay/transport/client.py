"""Sends one POST, within a time limit and only to permitted addresses."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from email.message import Message
from time import monotonic
from typing import Any

from requests import PreparedRequest
from requests.adapters import HTTPAdapter
from urllib3 import HTTPResponse

from relay.transport import shortages
from relay.transport.connection import Connector
from relay.transport.exchange import Exchange, current
from relay.transport.failures import explain
from relay.transport.headers import for_request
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
_APPS_SCRIPT = "Google Apps Script answers 302 after it has run the script, so the script may have run"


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

    def origin(self, url: str) -> Origin | None:
        """Returns what requests to this URL share connections by, or None if the URL is unusable."""
        try:
            return self.rules.parse(url, allow_http=True).origin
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
    ) -> Result:
        """Sends one request, and never raises.

        `timeout` covers everything from the look-up to the end of the reply's headers.
        `on_connected` is called once the request has a connection, whether new or kept.
        `allow_http` permits plain http, within the rules' networks only.
        """
        request = PreparedRequest()
        try:
            parsed = self.rules.parse(url, allow_http=allow_http)
            request.method, request.body = "POST", body
            request.headers = for_request(parsed, headers, body)  # type: ignore[assignment]
        except TransportError as error:
            return Result(failure=error.failure, detail=str(error))
        except (OSError, MemoryError) as error:  # the first international name loads a table from disk
            return Result(failure=Failure.LOCAL, detail=shortages.shortage_in(error) or "A file cannot be read")
        exchange = Exchange(parsed, monotonic() + timeout.total_seconds(), on_connected)
        result = self._exchange(request, exchange)
        if result.failure is Failure.RESET and exchange.reused:
            # The receiver closed a kept connection just as we used it, which is no failure of theirs.
            result = self._exchange(request, Exchange(parsed, exchange.deadline, may_reuse=False))
        return self._after_failure(result) if result.failure else result

    def _exchange(self, request: PreparedRequest, exchange: Exchange) -> Result:
        current.exchange = exchange
        try:
            response: Any = self._adapter.send(request, stream=True, timeout=exchange.remaining())
        except Exception as error:  # not all that requests raises is a RequestException
            return explain(error, exchange)
        reply = _in_utf8(_read_body(response, exchange), response)
        detail = _APPS_SCRIPT if response.status == 302 and exchange.url.host == "script.google.com" else ""
        webhook_delivery = response.headers.get("webhook-delivery", "").strip().lower()
        return Result(response.status, None, detail, response.headers.get("Retry-After"), webhook_delivery, reply)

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
        while response.status >= 300 and len(start) < REPLY_BYTES:
            if not (piece := response.read1(REPLY_BYTES - len(start), decode_content=False)):
                break
            start += piece
        if response.status >= 200:  # after a 101 the connection no longer speaks HTTP
            response.read(_BODY_BYTES, decode_content=False)
    # Once the body has ended, the connection is back in the pool and this leaves it alone.
    response.close()
    return start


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
