"""The customers' side of the demo: an HTTPS server that checks signatures without any of the relay's code."""

import hmac
import ssl
import time
from base64 import b64decode, b64encode
from collections import Counter
from dataclasses import dataclass, replace
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import SimpleQueue
from typing import Any

TEST_BODY = b'{"events":[]}'
_TOLERANCE_SECONDS = 300


@dataclass(frozen=True)
class Hook:
    """One customer's URL."""

    owner: str
    channel: str
    secret: str = ""
    refusals: tuple[int, ...] = ()
    """Its answers to a delivery's first attempts. After those it accepts the delivery."""
    down: int | None = None
    """Its answer to everything, until it is repaired."""
    stops_retries: bool = False
    """Whether its answers ask for no further attempt."""

    def status_after(self, earlier_attempts: int) -> int:
        if self.down:
            return self.down
        return self.refusals[earlier_attempts] if earlier_attempts < len(self.refusals) else 200


@dataclass(frozen=True)
class Arrival:
    hook: Hook
    delivery_id: str
    body: bytes
    verified: bool
    attempt: int
    status: int


class Receiver(ThreadingHTTPServer):
    def __init__(self, certificate: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.hooks: dict[str, Hook] = {}
        self.arrivals: SimpleQueue[Arrival] = SimpleQueue()
        self._attempts: Counter[str] = Counter()

    def url(self, path: str) -> str:
        return f"https://127.0.0.1:{self.server_port}{path}"

    def repair(self, owner: str) -> None:
        self.hooks |= {path: replace(hook, down=None) for path, hook in self.hooks.items() if hook.owner == owner}

    def answer(self, path: str, headers: Message, body: bytes) -> int:
        if path not in self.hooks:
            return 404
        if body == TEST_BODY:  # the visitor plays a customer who has fixed their server, and asks for a test
            self.repair(self.hooks[path].owner)
        hook = self.hooks[path]
        brand = {"standard": "webhook", "svix": "svix"}.get(hook.channel)
        delivery_id = headers.get(f"{brand}-id" if brand else "X-Lme-Delivery-Id", "")
        verified = _verify_standard(hook, headers, body, brand) if brand else _verify_lme(hook, headers, body)
        earlier = self._attempts[delivery_id]
        self._attempts[delivery_id] += 1
        status = 401 if hook.secret and not verified else hook.status_after(earlier)
        self.arrivals.put(Arrival(hook, delivery_id, body, verified, earlier + 1, status))
        return status

    def handle_error(self, *_: Any) -> None:
        """Prints nothing, since it is normal that a sender hangs up."""


class _Handler(BaseHTTPRequestHandler):
    server: Receiver
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(self.server.answer(self.path, self.headers, body))
        if self.path in self.server.hooks and self.server.hooks[self.path].stops_retries:
            self.send_header("webhook-delivery", "abort-message")
        self.send_header("Content-Length", "0")
        self.end_headers()


def _verify_lme(hook: Hook, headers: Message, body: bytes) -> bool:
    expected = hmac.digest(hook.secret.encode(), body, "sha256").hex()
    fresh = abs(time.time() - int(headers.get("X-Lme-Timestamp", 0)) / 1000) < _TOLERANCE_SECONDS
    return fresh and hmac.compare_digest(expected, headers.get("X-Lme-Signature", ""))


def _verify_standard(hook: Hook, headers: Message, body: bytes, brand: str) -> bool:
    key, timestamp = b64decode(hook.secret.removeprefix("whsec_")), headers[f"{brand}-timestamp"]
    message_id = headers[f"{brand}-id"]
    digest = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    expected, fresh = f"v1,{b64encode(digest).decode()}", abs(time.time() - int(timestamp)) < _TOLERANCE_SECONDS
    return fresh and any(hmac.compare_digest(expected, given) for given in headers[f"{brand}-signature"].split())
