"""The web process under gunicorn and a worker, with no host tables and no task cluster."""

import re
import socket
from contextlib import suppress

from django.urls import resolve

from relay.endpoints.platform_api.root import api
from tests.support.waiting import unused_port, wait_until

_OURS = re.compile(r"/key\b|/usage|}/health|/failing-endpoint|PATCH .*/operational-webhook/")


class Server:
    def __init__(self, relay, access_log):
        relay.env |= dict.fromkeys(["HOST_DATABASE_URL", "CALLBACK_DATABASE_URL", "LARAVEL_APP_KEY"])
        relay.env |= {"RELAY_CHANNELS": "", "ALLOWED_HOSTS": "127.0.0.1"}
        self._port, self._access_log = unused_port(), access_log
        self.url = f"http://127.0.0.1:{self._port}"
        log = ["--access-logfile", str(access_log), "--access-logformat", "%(m)s %(U)s %(s)s"]
        self._web = relay.spawn("-m", "gunicorn", "--bind", f"127.0.0.1:{self._port}", *log, "relayproject.wsgi")
        relay.start()
        wait_until(self._is_listening)

    def stop(self):
        self._web.terminate()
        self._web.wait()

    def operations_not_used(self):
        """Stops the server, and returns those of the protocol's operations that no request succeeded with."""
        self.stop()
        requests = [line.split() for line in self._access_log.read_text().splitlines()]
        used = {(method, _template(path)) for method, path, status in requests if status.startswith("2")}
        paths = api.get_openapi_schema()["paths"]
        offered = {(method.upper(), path) for path in paths for method in paths[path]}
        return {each for each in offered - used if not _OURS.search(" ".join(each))}

    def _is_listening(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)):
            return True


def _template(path):
    return "/" + resolve(path).route.replace("<path:", "<").replace("<", "{").replace(">", "}")
