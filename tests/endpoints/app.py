"""An app that publishes and its customers, as callers of the API."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connection
from django.test import Client

from relay.endpoints import contracts, housekeeping
from relay.endpoints.accounts import registry
from relay.endpoints.models import Account, Endpoint
from relay.endpoints.services import api_keys
from relay.endpoints.services.callers import Caller as ServiceCaller
from relay.endpoints.subscriptions import catalogue
from relay.endpoints.subscriptions.registry import register

# A new client loads the middleware, which lists every static file.
_client = Client()


def run_housekeeping():
    housekeeping.every_minute()


COMMAND = ServiceCaller.of_command()


class Caller:
    def __init__(self, key):
        self.key = key

    def call(self, method, path, body=None, **headers):
        content = body if isinstance(body, bytes | str) else "" if body is None else json.dumps(body)
        headers = {"Authorization": f"Bearer {self.key}", **headers}
        return _client.generic(method, path, content, "application/json", headers=headers)

    def expect(self, status, method, path, body=None, **headers):
        response = self.call(method, path, body, **headers)
        assert response.status_code == status, response.content
        return response.json() if response.content else None

    def get(self, path):
        return self.expect(200, "GET", path)


class Customer(Caller):
    def __init__(self, receiver, account, scopes=()):
        self.receiver, self.account, self.id = receiver, account, account.pk
        self.key_row, text = api_keys.issue(COMMAND.within(account), scopes=scopes or None)
        super().__init__(text)

    def register(self, target="/", **fields):
        return Hook(self, self.expect(201, "POST", "/v1/webhooks", {"url": self.receiver.url(target), **fields}))

    def another_key(self, *scopes):
        return Customer(self.receiver, self.account, scopes)


class Hook:
    def __init__(self, customer, created):
        self.customer, self.created = customer, created
        self.id, self.secret, self.path = created["id"], created["secret"], f"/v1/webhooks/{created['id']}"

    def get(self):
        return self.customer.get(self.path)

    def patch(self, **fields):
        return self.customer.expect(200, "PATCH", self.path, fields)

    def post(self, action, body=None, expect=202):
        return self.customer.expect(expect, "POST", f"{self.path}/{action}", body)

    def deliveries(self, query=""):
        return self.customer.get(f"{self.path}/deliveries?{query}")["data"]

    def statuses(self):
        return [delivery["status"] for delivery in self.deliveries("limit=250")]


class App(Caller):
    def __init__(self, receiver):
        super().__init__(api_keys.issue(COMMAND).text)
        self.receiver = receiver
        catalogue.add({"order.paid": "An order was paid.", "order.sent": ""})

    def customer(self, contract="standard", **fields):
        catalogue.add(contracts.named(contract).catalogue)
        account = registry.create({"name": "Acme", "email": "ops@acme.test"})
        Account.objects.filter(pk=account.pk).update(contract=contract, **fields)
        account.refresh_from_db()
        return Customer(self.receiver, account)

    def platform_endpoint(self, target, contract="standard", events=("*",)):
        endpoint = Endpoint(own_contract=contract, url=self.receiver.url(target), events=list(events))
        register(endpoint)
        return endpoint

    def publish(self, customer, type="order.paid", data=None, **fields):
        event = {"account_id": customer.id, "type": type, "data": {"order_id": 7} if data is None else data, **fields}
        return self.expect(202, "POST", "/v1/events", event)["id"]

    def insert(self, customer, count=1, **columns):
        row = {"account_id": customer.id, "type": "order.paid", "data": '{"order_id": 7}', **columns}
        statement = f"INSERT INTO relay_outbox ({', '.join(row)}) VALUES ({', '.join(['%s'] * len(row))})"
        with connection.cursor() as cursor:
            cursor.executemany(statement, [list(row.values())] * count)


def together(count, function):
    """Calls it from that many threads at once, each with its number, and returns the results."""
    barrier = threading.Barrier(count)

    def run(number):
        try:
            connection.ensure_connection()
            barrier.wait()
            return function(number)
        finally:
            connection.close()

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


def nested(levels):
    return '{"a":' * levels + "1" + "}" * levels
