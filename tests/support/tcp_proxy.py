"""A loopback TCP proxy in front of a database server, so that one database can be cut off alone."""

import select
import socket
import socketserver
import threading
import time
from contextlib import suppress


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        proxy, target = self.server, self.server.target
        with suppress(OSError), socket.create_connection(("127.0.0.1", target)) as far:
            other = {self.request: far, far: self.request}
            for end in other:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while proxy.state != "cut":
                if proxy.state == "silent" or target in proxy.silent_targets:
                    time.sleep(0.05)
                    continue
                for end in select.select(list(other), [], [], 0.05)[0]:
                    if target in proxy.silent_targets:
                        break
                    if not (data := end.recv(65536)):
                        return
                    time.sleep(proxy.delay if end is self.request else 0)
                    other[end].sendall(proxy.rewrite(data))


class TcpProxy(socketserver.ThreadingTCPServer):
    """Forwards each new connection to the port `target`.

    `state` is "up", "cut" (connections close) or "silent" (they hang). `rewrite` may change what passes.
    Connections to one of `silent_targets` hang, and `delay` is the seconds that each statement takes to arrive.
    """

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, target, rewrite=bytes):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target, self.port, self.state = target, self.server_address[1], "up"
        self.rewrite, self.silent_targets, self.delay = rewrite, set(), 0
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.state = "cut"
        self.shutdown()
        self.server_close()
