"""The yardstick: 32 threads call `HTTPAdapter.send` on kept-alive connections. It prints requests a second."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

from requests import Request
from requests.adapters import HTTPAdapter

THREADS = 32
BODY = '{"destination":"U0","events":[],"padding":"'.ljust(598, "x") + '"}'


def sender(url, ca_file):
    adapter = HTTPAdapter()
    request = Request("POST", url, {"Content-Type": "application/json"}, data=BODY.encode()).prepare()

    def send(count=1):
        for _ in range(count):
            response = adapter.send(request, timeout=15, verify=ca_file)
            assert (response.status_code, response.content) == (200, b"")

    send()
    return send


def main(url, ca_file, count):
    each = int(count) // THREADS
    senders = [sender(url, ca_file) for _ in range(THREADS)]
    started = time.perf_counter()
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(lambda send: send(each), senders))
    print(each * THREADS / (time.perf_counter() - started))


if __name__ == "__main__":
    main(*sys.argv[1:])
