"""Callers of the platform API, through Django's test client."""

from relay.endpoints.models import Scope
from relay.endpoints.services import api_keys
from tests.endpoints.app import COMMAND, Caller


class ApiCaller(Caller):
    """Its paths are under /api/v1."""

    def call(self, method, path, body=None, **headers):
        return super().call(method, f"/api/v1{path}", body, **headers)

    def refused(self, method, path, body=None, **headers):
        """Expects a 422, and returns the first problem as `place.in.request: message`."""
        problem = self.expect(422, method, path, body, **headers)["detail"][0]
        return f"{'.'.join(problem['loc'])}: {problem['msg']}"

    def ids(self, path, field="id"):
        return [item[field] for item in self.get(path)["data"]]


class Platform(ApiCaller):
    def __init__(self, receiver, scopes=(Scope.PUBLISH, Scope.MANAGE)):
        super().__init__(api_keys.issue(COMMAND, scopes=scopes or None).text)
        self.receiver = receiver

    def application(self, uid="acme", **fields):
        return self.expect(201, "POST", "/app", {"name": "Acme", "uid": uid, **fields})

    def endpoint(self, uid="main", app="acme", **fields):
        body = {"url": self.receiver.url(f"/{uid}"), "uid": uid, **fields}
        return self.expect(201, "POST", f"/app/{app}/endpoint", body)

    def message(self, app="acme", **fields):
        return self.expect(202, "POST", f"/app/{app}/msg", {"eventType": "order.paid", "payload": {"n": 1}, **fields})

    def customer(self, app="acme", **fields):
        """Returns a caller with a new key of that application."""
        return ApiCaller(self.expect(201, "POST", f"/app/{app}/key", fields)["key"])
