"""Causes and error codes in plain words."""

from relay.delivery.causes import Cause

CAUSES: dict[str, str] = {
    Cause.BAD_URL: "The URL is not one that the relay sends to. The customer must correct it.",
    Cause.FORBIDDEN_ADDRESS: "The host name leads to a private or reserved address, which the relay never dials.",
    Cause.DNS: "The host name did not resolve. It may be misspelt, or its domain may have lapsed.",
    Cause.CONNECT: "Nothing accepted the connection. The server is down, or a firewall turns the relay away.",
    Cause.CERTIFICATE: "The certificate has expired, is for another name, or comes from no trusted authority.",
    Cause.TLS: "The TLS handshake failed. The server may offer only outdated versions, or plain HTTP.",
    Cause.TIMEOUT: "Our time limit ran out before an answer came. The receiver may have got the request all the same.",
    Cause.RESET: "The receiver closed the connection without answering.",
    Cause.BAD_REPLY: "What came back was not HTTP.",
    Cause.NOT_FOUND: "The server is there, but knows no such path. The URL is wrong, or the receiver has moved.",
    Cause.UNAUTHORIZED: "The receiver refused us. It may hold an old secret, or want credentials that the URL lacks.",
    Cause.UNAVAILABLE: "The receiver said that it is overloaded or under maintenance.",
    Cause.SERVER_ERROR: "The receiver's own code, or a proxy before it, failed.",
    Cause.REDIRECT: "The receiver answered with a redirect, which is never followed. Its URL must be the final one.",
    Cause.REJECTED: "The receiver answered with a status that is not a success.",
    Cause.UNBUILDABLE: "No valid request could be made, so nothing was sent. Mend the cause, then take it in again.",
    Cause.HELD_TOO_LONG: "It was held for 30 days, and never sent. Mend the cause, then replay it.",
    Cause.INTERRUPTED: "Workers died ten times while they held it. The receiver is not at fault.",
    Cause.SWITCHED_OFF: "Its destination was switched off, or no longer to be served, when its turn came.",
}

CODES = {
    "CONNECT_FAILED": "No connection was made: DNS, a refusal, TLS, or an unusable or forbidden URL.",
    "TIMEOUT": "Our time limit ran out. The 408 is ours: the receiver did not answer.",
    "NOT_FOUND": "The receiver knows no such path.",
    "UNAUTHORIZED": "The receiver refused the signature or the credentials.",
    "UNAVAILABLE": "The receiver is overloaded or under maintenance.",
    "SERVER_ERROR": "The receiver's own code, or a proxy before it, failed.",
    "OTHER": "The connection was closed, or the reply was garbled.",
}


def of_error(code: str, http_status: int | None) -> str:
    if code != "OTHER" or http_status is None:
        return CODES.get(code, "The relay does not write this code.")
    if http_status == 408:
        return "The receiver itself answered 408. This is not our timeout."
    return CAUSES[Cause.REDIRECT if http_status // 100 == 3 else Cause.REJECTED]
