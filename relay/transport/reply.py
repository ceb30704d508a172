"""Reads a reply's status and headers."""

import http.client
import re

# A success whose body has a stated length, on a connection that stays open. No other header matters to us then.
_PLAIN_SUCCESS = re.compile(
    rb"HTTP/1\.1 (?P<status>20[0-3]) [^\r\n]*\r\n"
    rb"%(others)bcontent-length: (?P<length>\d{1,9})\r\n%(others)b\r\n"
    % {
        b"others": rb"(?:connection: keep-alive\r\n"
        rb"|(?!connection|content-length|transfer-encoding|retry-after|webhook-delivery)[\w-]+:[^\r\n]*\r\n){0,45}+"
    },
    re.IGNORECASE,
)


class Reply(http.client.HTTPResponse):
    def begin(self) -> None:
        """Parses the usual reply with one pattern. http.client's parser costs a quarter of a POST's CPU time."""
        if not (match := _PLAIN_SUCCESS.match(self.fp.peek())):
            super().begin()
            return
        self.fp.read(match.end())
        self.version, self.reason = 11, ""
        self.code = self.status = int(match["status"])
        self.headers = self.msg = http.client.HTTPMessage()
        self.length, self.chunked, self.will_close = int(match["length"]), False, False
        if not self.length:
            self.close()  # nothing is left to read, so the client can hand the connection back at once

    def _read_status(self) -> tuple[str, int, str]:
        # http.client skips only 100, and would take `103 Early Hints` for the answer.
        version, status, reason = super()._read_status()  # type: ignore[misc]
        return version, 100 if 102 <= status < 200 else status, reason
