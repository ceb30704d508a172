"""Tells a customer what to do about each cause of failure."""

from django.utils.translation import gettext_lazy as _

from relay.delivery.causes import Cause
from relay.transport import Failure

_ADVICE: dict[str, object] = {
    Failure.BAD_URL: _("We cannot send to this URL. Edit the endpoint, and enter a public https:// address."),
    Failure.FORBIDDEN_ADDRESS: _("The host name leads to a private address. Point it at a public one."),
    Failure.DNS: _("The host name was not found. Check its spelling, its DNS records, and that the domain is active."),
    Failure.CONNECT: _("Nothing accepted our connection. Check that your server runs and that no firewall blocks us."),
    Failure.CERTIFICATE: _(
        "Check that your certificate has not expired, is for this host name, and is served with its full chain."
    ),
    Failure.TLS: _(
        "Check that your server speaks HTTPS with TLS 1.2 or later. If it wants a client certificate, give one."
    ),
    Failure.CIPHER: _(
        "Your server accepts none of our cipher suites. Enable TLS 1.3, or TLS 1.2 with ECDHE and AES-GCM, "
        "and check that it has a certificate for this host name."
    ),
    Failure.CLIENT_CERTIFICATE: _(
        "Your server wants a client certificate that it trusts. Edit the endpoint, and give one that has not expired."
    ),
    Failure.TOKEN: _(
        "Your token server gave us no token. Check the endpoint's OAuth settings, and that server's logs."
    ),
    Failure.TIMEOUT: _("Your server did not answer in time. Answer 200 first, and do the work in the background."),
    Failure.RESET: _("Your server closed the connection without answering. Look for a crash in its logs."),
    Failure.BAD_REPLY: _("The reply was not valid HTTP. Check what is listening at this address."),
    Cause.NOT_FOUND: _("Your server does not know this path. Check the URL, and that its route accepts POST."),
    Cause.UNAUTHORIZED: _(
        "Your server refused the request. Check that it has the current secret, "
        "and that no login, CSRF check or firewall stands in front of the route."
    ),
    Cause.UNAVAILABLE: _("Your server said that it is overloaded or under maintenance. A rate limit may help."),
    Cause.SERVER_ERROR: _("Your code, or a proxy in front of it, failed. Look at its reply and its logs."),
    Cause.REDIRECT: _(
        "We do not follow redirects. Enter the final URL: often a trailing slash or “www.” is all that differs."
    ),
    Cause.REJECTED: _("Only a status from 200 to 299 counts as success. Look at your server's reply."),
    Cause.SWITCHED_OFF: _("The endpoint was switched off when this was due. Resend it once the endpoint is on."),
}
_BAD_CONTENT = _(
    "Your server did not accept the request's content. Look at its reply, and check that it verifies the signature "
    "on the raw bytes, with the current secret."
)
# These statuses all have the cause REJECTED.
_ADVICE_BY_STATUS: dict[int | None, object] = {
    400: _BAD_CONTENT,
    405: _("Your server does not accept POST at this URL. Check its route."),
    410: _("Your server said that this URL is gone for good. Restore its route, or enter another URL."),
    413: _("The payload is larger than your server allows. Raise its limit on request bodies, and its proxy's."),
    415: _("Your server does not accept JSON at this URL. Let it accept the content type application/json."),
    422: _BAD_CONTENT,
    429: _("Your server asked us to slow down. Edit the endpoint, and set a rate limit that it can keep up with."),
}
_OUR_FAULT = _("The fault was on our side. Resend it, and contact support if that fails too.")


def for_cause(value: str, http_status: int | None = None) -> str:
    """Returns the advice. A cause that has none here falls back on its explanation, if it is the receiver's doing."""
    if value not in Cause.values:
        return ""
    cause = Cause(value)
    if cause is Cause.REJECTED and http_status in _ADVICE_BY_STATUS:
        return str(_ADVICE_BY_STATUS[http_status])
    return str(_ADVICE.get(cause) or (cause.explanation if cause.error_code else _OUR_FAULT))


def label(value: str) -> str:
    """Names a cause for a customer."""
    if value == Cause.REJECTED:  # the admin's "Other status" makes sense only in a list of causes
        return str(_("Refused by your server"))
    return str(Cause(value).label) if value in Cause.values else value
