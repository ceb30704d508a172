"""Where requests may go. Saving a URL and sending to it use the same rules."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from ipaddress import ip_address

from relay.transport import dns, urls
from relay.transport.addresses import Address, Network, forbidden_reason
from relay.transport.result import Failure, TransportError


class Refused(ValueError):
    """A URL that the relay would not send to. The message says why, without quoting its path."""


@dataclass(frozen=True)
class Rules:
    ports: Collection[int] = (443,)
    networks: Collection[Network] = ()

    def parse(self, text: str) -> urls.Url:
        url = urls.parse(text)
        if url.port not in self.ports:
            allowed = " or ".join(map(str, self.ports))
            raise TransportError(Failure.BAD_URL, f"The URL must use port {allowed}, not {url.port}")
        return url

    def permitted(self, addresses: Iterable[Address]) -> list[Address]:
        """Those of a host's addresses that may be dialled. There is at least one."""
        reasons = {address: forbidden_reason(address, self.networks) for address in addresses}
        if permitted := [address for address, reason in reasons.items() if reason is None]:
            return permitted
        address, reason = next(iter(reasons.items()))
        raise TransportError(Failure.FORBIDDEN_ADDRESS, f"{address} is not a public address ({reason})")

    def check(self, text: str, *, look_up_seconds: float = 2) -> None:
        """Raises `Refused` for a URL that could not be sent to. It connects to nothing.

        A name that does not resolve in time passes: its DNS may not be set up yet, and every send checks again.
        With `look_up_seconds=0`, names are not looked up.
        """
        try:
            host = self.parse(text).host
            if host.rstrip(".").rpartition(".")[2] == "localhost":  # RFC 6761
                self.permitted([ip_address("127.0.0.1"), ip_address("::1")])
            else:
                self.permitted(dns.look_up(host, look_up_seconds))
        except TransportError as error:
            if error.failure in (Failure.BAD_URL, Failure.FORBIDDEN_ADDRESS):
                raise Refused(str(error)) from None
