import random
import socket
import time
from contextlib import suppress
from itertools import cycle

_PORTS = cycle(random.SystemRandom().sample(range(10_000, 32_000), 22_000))


def wait_until(condition, seconds=30, every=0.03):
    """Returns the condition's first true value."""
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > give_up:
            raise TimeoutError(f"gave up after {seconds} s")
        time.sleep(every)
    return value


def unused_port():
    """Returns a port that this process has not been given yet, below those that outgoing connections take."""
    while True:
        port = next(_PORTS)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
