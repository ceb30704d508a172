"""An HTTPS receiver on loopback that records requests and answers as a test tells it to."""

import hmac
import json
import socket
import socketserver
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.client import HTTPMessage, parse_headers


@dataclass
class Request:
    target: str
    headers: HTTPMessage
    body: bytes
    socket: ssl.SSLSocket
    at: float

    @property
    def delivery_id(self):
        return self.headers["X-Lme-Delivery-Id"]

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def tag_ids(self):
        return [tag for event in self.json["events"] for tag in event["tag_ids"]]

    def is_signed_with(self, secret, prefix=b""):
        return self.headers["X-Lme-Signature"] == hmac.digest(secret.encode(), prefix + self.body, "sha256").hex()

    def reply(self, status, headers=None, body=b""):
        lines = "".join(
            f"{name}: {value}\r\n" for name, value in {"Content-Length": len(body), **(headers or {})}.items()
        )
        self.socket.sendall(f"HTTP/1.1 {status} Status\r\n{lines}\r\n".encode() + body)


def hang(request):
    request.socket.recv(1)


def reset(request):
    request.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1\0\0\0\0\0\0\0")
    request.socket.close()


def drip(request):
    request.socket.sendall(b"HTTP/1.1 200 OK\r\nX-Drip: ")
    while True:
        request.socket.sendall(b".")
        time.sleep(0.1)


class TokenServer:
    """An answer that gives the tokens token-1, token-2 and so on."""

    def __init__(self, **reply):
        self.reply, self.count = {"token_type": "Bearer", "expires_in": 3600, **reply}, 0

    def __call__(self, request):
        self.count += 1
        request.reply(200, body=json.dumps({"access_token": f"token-{self.count}", **self.reply}).encode())


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        receiver = self.server
        receiver.connections += 1
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # A sender that hangs up is what many tests are about.
        with suppress(OSError, ValueError), receiver.context.wrap_socket(self.request, server_side=True) as tls:
            while request := self._read(tls):
                receiver.requests.append(request)
                answer = receiver.answers.get(request.target, receiver.default)
                answer(request) if callable(answer) else request.reply(answer)

    def _read(self, tls):
        with tls.makefile("rb") as stream:
            line, headers = stream.readline(), parse_headers(stream)
            length = int(headers.get("Content-Length", -1))
            if length >= 0 and len(body := stream.read(length)) == length:
                return Request(line.split(b" ")[1].decode(), headers, body, tls, time.time())
        return None


class Receiver(socketserver.ThreadingTCPServer):
    """Records requests. `answers` maps a target to a status, or to a function that is given the request."""

    daemon_threads = True
    request_queue_size = 4096

    def __init__(self, authority, names=("127.0.0.1", "localhost")):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port = self.server_address[1]
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(*names).configure_cert(self.context)
        self.answers, self.default = {}, 200
        self.requests, self.connections = [], 0
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def url(self, target="/"):
        return f"https://127.0.0.1:{self.port}{target}"

    def require_client_certificate(self, authority):
        authority.configure_trust(self.context)
        self.context.verify_mode = ssl.CERT_REQUIRED

    def to(self, target):
        return [request for request in self.requests if request.target == target]

    def close(self):
        self.shutdown()
        self.server_close()
