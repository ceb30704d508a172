"""What a destination shows to its receiver, beside a signature: an OAuth token, a client certificate, or both."""

from dataclasses import dataclass, field

from relay.transport.urls import Origin, Url


@dataclass(frozen=True)
class OAuthClient:
    """The parts of a client-credentials grant (RFC 6749, section 4.4)."""

    token_url: str = field(repr=False)
    client_id: str
    client_secret: str = field(repr=False)
    scopes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Credentials:
    """One destination's credentials. Its tokens, and the connections made with its certificate, serve no other."""

    owner: str
    oauth: OAuthClient | None = None
    certificate: str = field(default="", repr=False)
    """PEM: the chain, and then its key."""


def origin_of(url: Url, credentials: Credentials | None) -> Origin:
    """Returns what requests share connections by."""
    if credentials and credentials.certificate:
        return *url.origin, credentials.owner, credentials.certificate
    return url.origin
