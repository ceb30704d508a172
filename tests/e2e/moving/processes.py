"""The relay's processes, for tests in which the database moves under them."""

import requests

from tests.support.waiting import unused_port, wait_until

_HURRIED = """
import sys
from datetime import timedelta
from relayproject import cli
cli.load_settings()
import django
django.setup()
from relay.delivery.health import stalls
from relay.delivery.worker import heartbeat, leases, progress, sessions
stalls.STALLED_AFTER = timedelta(seconds=1)
heartbeat.INTERVAL = progress.INTERVAL = timedelta(seconds=0.2)
sessions.PING_SECONDS = 0.2
sys.argv = ["manage.py", "relay_worker"]
cli.main()
"""


def start_hurried_worker(relay):
    """Starts a worker that takes a second to call something a stall, and has a quick heartbeat."""
    return relay.spawn("-c", _HURRIED)


class Web:
    """gunicorn with one thread, so that every request meets the connection that the last one left."""

    def __init__(self, relay):
        self._relay, self._port, self._process = relay, unused_port(), None

    def start(self):
        self._relay.env["ALLOWED_HOSTS"] = "127.0.0.1"
        self._process = self._relay.spawn("-m", "gunicorn", "--bind", f"127.0.0.1:{self._port}", "relayproject.wsgi")
        wait_until(self._is_ready)

    def call(self, method, path, key="", **options):
        with requests.Session() as session:
            session.trust_env = False
            headers = {"Authorization": f"Bearer {key}"}
            return session.request(method, f"http://127.0.0.1:{self._port}{path}", headers=headers, **options)

    def stop(self):
        if self._process:
            self._process.terminate()
            self._process.wait()

    def _is_ready(self):
        try:
            return self.call("GET", "/readyz").ok
        except requests.ConnectionError:
            return False
