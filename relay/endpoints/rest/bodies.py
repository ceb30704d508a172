"""Reading the bodies of requests."""

import zlib
from gzip import GzipFile
from io import BytesIO
from typing import Any

from django.http import HttpRequest
from ninja.parser import Parser

from relay.endpoints.errors import Invalid, TooLarge
from relay.endpoints.formats import exact_json
from relay.endpoints.subscriptions import json_fields

MIB = 1024 * 1024
_MAX_DISCARDED = 16 * MIB
_PIECE = 64 * 1024


def read(request: HttpRequest, max_bytes: int = MIB) -> None:
    """Reads the request's body, or refuses it having held little more than the limit."""
    declared = request.META.get("CONTENT_LENGTH") or ""
    # Django takes a chunked body for an empty one, but gunicorn marks where it ends.
    chunked = not declared and request.META.get("wsgi.input_terminated")
    stream = request.META["wsgi.input"] if chunked else request
    size = int(declared) if declared.isdecimal() and len(declared) < 20 else 0
    try:
        raw = stream.read(max_bytes + 1) if size <= max_bytes else b""
        if max(size, len(raw)) > max_bytes:
            # A client that is still sending would see a reset connection, and never the reply.
            for _ in range(_MAX_DISCARDED // _PIECE if size <= _MAX_DISCARDED else 0):
                stream.read(_PIECE)
            raise _too_large(max_bytes)
    except OSError:
        raise Invalid("body", "broke off before its end") from None
    request._body = _unpacked(raw, request.META.get("HTTP_CONTENT_ENCODING", ""), max_bytes) or b"{}"


def _unpacked(raw: bytes, encoding: str, max_bytes: int) -> bytes:
    encoding = encoding.strip().lower()
    if not raw or encoding in ("", "identity"):
        return raw
    if encoding not in ("gzip", "x-gzip"):
        raise Invalid("Content-Encoding", "must be gzip, or be left out")
    try:
        unpacked = GzipFile(fileobj=BytesIO(raw)).read(max_bytes + 1)
    except (OSError, EOFError, zlib.error):
        raise Invalid("body", "is not valid gzip, which its Content-Encoding names") from None
    if len(unpacked) > max_bytes:
        raise _too_large(max_bytes)
    return unpacked


def _too_large(max_bytes: int) -> TooLarge:
    return TooLarge(f"body: a request can have at most {max_bytes // MIB} MiB ({max_bytes:,} bytes)")


def parse(request: HttpRequest) -> dict[str, Any]:
    """Returns the request's JSON object, or raises `Invalid`."""
    body = exact_json.loads(request.body, "body", envelope=True)
    if body == []:  # PHP writes an empty object as []
        return {}
    if not isinstance(body, dict):
        raise Invalid("body", "must be a JSON object", "invalid_json")
    json_fields.check_request(body, request.body)
    return body


class ExactParser(Parser):
    def parse_body(self, request: HttpRequest) -> dict[str, Any]:
        return parse(request)
