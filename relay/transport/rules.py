"""Where requests may go. Saving a URL and sending to it use the same rules."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from ipaddress import ip_address

from relay.reasons import gettext_noop
from relay.transport import dns, urls
from relay.transport.addresses import Address, Network, forbidden_reason
from relay.transport.result import Failure, TransportError


class Refused(ValueError):
    """A URL that the relay would not send to. The message says why, without quoting its path."""


@dataclass(frozen=True)
class Rules:
    """The ports that URLs may use, and the private networks that they may reach beside public addresses."""

    ports: Collection[int] = (443,)
    networks: Collection[Network] = ()

    def parse(self, text: str, *, allow_http: bool = False) -> urls.Url:
        """Returns the parts of a URL whose scheme and port are allowed. Plain http may use port 80 too."""
        url = urls.parse(text)
        if url.scheme == "http" and not allow_http:
            raise TransportError(Failure.BAD_URL, gettext_noop("The URL must start with https://"))
        if url.port not in self.ports and (url.scheme, url.port) != ("http", 80):
            allowed = self.ports if url.scheme == "https" else sorted({80, *self.ports})
            template = gettext_noop("The URL must use port %(allowed)s, not %(port)s")
            raise TransportError(Failure.BAD_URL, template, allowed=" or ".join(map(str, allowed)), port=url.port)
        return url

    def permitted(self, addresses: Iterable[Address], scheme: str = "https") -> list[Address]:
        """Returns those of a host's addresses that may be connected to. There is at least one."""
        if scheme == "http":
            return self._in_allowed_networks(list(addresses))
        reasons = {address: forbidden_reason(address, self.networks) for address in addresses}
        if permitted := [address for address, reason in reasons.items() if reason is None]:
            return permitted
        address, reason = next(iter(reasons.items()))
        template = gettext_noop("%(address)s is not a public address (%(reason)s)")
        raise TransportError(Failure.FORBIDDEN_ADDRESS, template, address=address, reason=reason)

    def _in_allowed_networks(self, addresses: list[Address]) -> list[Address]:
        if inside := [address for address in addresses if any(address in network for network in self.networks)]:
            return inside
        template = gettext_noop("%(address)s is outside the networks where http:// is allowed. Use https://")
        raise TransportError(Failure.FORBIDDEN_ADDRESS, template, address=addresses[0])

    def check(self, text: str, *, look_up_seconds: float = 2, allow_http: bool = False) -> None:
        """Raises `Refused` for a URL that could not be sent to. It connects to nothing.

        A name that does not resolve in time passes: its DNS may not be set up yet, and every send checks again.
        With `look_up_seconds=0`, names are not looked up. `allow_http` permits plain http, within `networks` only.
        """
        try:
            url = self.parse(text, allow_http=allow_http)
            if url.host.rstrip(".").rpartition(".")[2] == "localhost":  # RFC 6761
                self.permitted([ip_address("127.0.0.1"), ip_address("::1")], url.scheme)
            else:
                self.permitted(dns.look_up(url.host, look_up_seconds), url.scheme)
        except TransportError as error:
            if error.failure in (Failure.BAD_URL, Failure.FORBIDDEN_ADDRESS):
                raise Refused(str(error)) from None
