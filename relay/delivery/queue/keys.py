"""How ordering keys are stored in the queue.

A request can hold a thousand keys, and a row for each would cost more than sending it. So a set of keys is one value.
"""

import struct
from collections.abc import Collection
from hashlib import blake2b


def digest(destination: str, key: str = "") -> int:
    """Returns the number under which a destination's key is indexed. All of its key sets share the empty key."""
    return int.from_bytes(blake2b(f"{destination} {key}".encode(), digest_size=8).digest(), signed=True)


def columns(destination: str, key: str, key_set: Collection[int]) -> tuple[int | None, bytes | None]:
    """Returns a queue row's `key_digest` and `key_set`."""
    if key_set:
        return digest(destination), pack(key_set)
    return digest(destination, key) if key else None, None


def pack(key_set: Collection[int]) -> bytes:
    return struct.pack(f"<{len(key_set)}Q", *key_set)


def unpack(packed: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(packed) // 8}Q", packed)
