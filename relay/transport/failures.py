"""Names the cause behind an exception. Exception texts are never passed on, since they quote the URL."""

import http.client
import os
import re
import ssl
from collections.abc import Iterator
from time import monotonic

from relay.reasons import Reason, gettext_noop
from relay.transport.exchange import Exchange
from relay.transport.proxy import TunnelError
from relay.transport.result import Failure, Result, TransportError
from relay.transport.shortages import shortage_in

# A socket's timer and our clock may round differently.
_CLOCK_SLACK = 0.002
_ABOUT_OUR_CERTIFICATE = re.compile(r"ALERT_(UNKNOWN_CA|\w*CERTIFICATE)")

_TIMED_OUT = gettext_noop("The time limit ran out %(phase)s")
_BAD_CERTIFICATE = gettext_noop("The certificate was refused: %(error)s")
_NO_HANDSHAKE = gettext_noop("The TLS handshake failed: %(error)s")
_REFUSED_AS_CLIENT = gettext_noop("The server refused us as a client: %(error)s")
_NOT_HTTP = gettext_noop("The reply is not valid HTTP (%(error)s)")
_NOT_CONNECTED = gettext_noop("%(error)s %(phase)s")
_BROKE_OFF = gettext_noop("The reply broke off or is not valid HTTP (%(error)s)")
_CLOSED = gettext_noop("The connection was closed %(phase)s")


def explain(error: BaseException, exchange: Exchange) -> Result:
    """Returns the result of an exchange that ended in an exception."""
    failure, detail = _classify(list(_chain(error)), exchange)
    return Result(failure=failure, detail=detail)


def _classify(chain: list[BaseException], exchange: Exchange) -> tuple[Failure, str]:
    if isinstance(chain[0], TransportError):
        return chain[0].failure, str(chain[0])
    if shortage := next(filter(None, map(shortage_in, chain)), None):
        return Failure.LOCAL, shortage
    phase = Reason(exchange.phase)
    # Exception types mislead: a timeout while sending arrives as a ConnectionError.
    if monotonic() >= exchange.deadline - _CLOCK_SLACK:
        return Failure.TIMEOUT, Reason(_TIMED_OUT, phase=phase)
    for error in chain:
        if isinstance(error, TunnelError):
            return Failure.CONNECT, str(error)
        if isinstance(error, ssl.SSLCertVerificationError):
            return Failure.CERTIFICATE, Reason(_BAD_CERTIFICATE, error=error.verify_message)
        if isinstance(error, ssl.SSLError) and _ended_handshake(error, exchange):
            if _ABOUT_OUR_CERTIFICATE.search(str(error.reason)):
                return Failure.CLIENT_CERTIFICATE, Reason(_REFUSED_AS_CLIENT, error=error.reason)
            return Failure.TLS, Reason(_NO_HANDSHAKE, error=error.reason or "connection closed")
        if isinstance(error, http.client.HTTPException) and exchange.received:
            return Failure.BAD_REPLY, Reason(_NOT_HTTP, error=type(error).__name__)
        if isinstance(error, OSError) and error.errno and not exchange.connected:
            return Failure.CONNECT, Reason(_NOT_CONNECTED, error=os.strerror(error.errno), phase=phase)
    if not exchange.connected:
        return Failure.CONNECT, Reason(_NOT_CONNECTED, error=type(chain[-1]).__name__, phase=phase)
    if exchange.received:
        return Failure.BAD_REPLY, Reason(_BROKE_OFF, error=type(chain[-1]).__name__)
    return Failure.RESET, Reason(_CLOSED, phase=phase)


def _ended_handshake(error: ssl.SSLError, exchange: Exchange) -> bool:
    """Returns whether the handshake failed. In TLS 1.3, a server may refuse it after we have begun to send."""
    return not exchange.connected or ("ALERT" in str(error.reason) and not exchange.reused and not exchange.received)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        # urllib3 hands some on as an argument only.
        wrapped = next((argument for argument in error.args if isinstance(argument, BaseException)), None)
        error = error.__cause__ or error.__context__ or wrapped
