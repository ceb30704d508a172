"""An app that publishes through the outbox and the API, and the audit of what its customers' endpoints got."""

import random
import time
from collections import defaultdict

import requests
from django.db import Error, connection, transaction
from django.test import override_settings

from relay.delivery import sql
from relay.endpoints.models import Account
from relay.endpoints.services import api_keys
from relay.endpoints.services.callers import Caller
from relay.endpoints.subscriptions import catalogue, registry
from tests.soak.traffic import HEALTHY, MOODY, STEP_SECONDS
from tests.support.waiting import unused_port

EVENT_TYPE = "order.paid"
PATH_PREFIX = "/endpoint"


class App:
    """Half of its accounts have two endpoints. An endpoint's receiver behaves as the bot in its path does."""

    def __init__(self, relay, receiver):
        self._receiver, self._port = receiver, unused_port()
        self._key = api_keys.issue(Caller.of_command()).text
        self._paths_of = defaultdict(list)
        self.published = {}
        """The account of each event that is known to be committed, by the event's number."""
        self._confirmed = []
        catalogue.add({EVENT_TYPE: ""})
        accounts = [Account.objects.create(name=f"Customer {number}").pk for number in HEALTHY]
        for account, bot in [*zip(accounts, HEALTHY, strict=True), *zip(accounts, MOODY, strict=False)]:
            self._add_endpoint(account, f"{PATH_PREFIX}/{bot}")
        relay.env["ALLOWED_HOSTS"] = "127.0.0.1"
        self._web = relay.spawn(
            "-m", "gunicorn", "--bind", f"127.0.0.1:{self._port}", "--threads=4", "relayproject.wsgi"
        )

    def _add_endpoint(self, account, path):
        with override_settings(RELAY_ALLOWED_PORTS=[self._receiver.port]):
            registry.create(Account.objects.get(pk=account), {"url": self._receiver.url(path)})
        self._paths_of[account].append(path)

    def write(self, way, events, seconds, seed, numbers):
        """Publishes at an even pace. Whatever was not confirmed is repeated, with the same idempotency keys."""
        chance, started, written = random.Random(seed), time.monotonic(), 0
        per_step = int(events * STEP_SECONDS / seconds) + 1
        while written < events:
            batch = {next(numbers): chance.choice(list(self._paths_of)) for _ in range(per_step)}
            while not way(batch):
                time.sleep(0.1)
            self.published |= batch
            self._confirmed.append((time.time(), way, batch))
            written += per_step
            time.sleep(max(started + written / events * seconds - time.monotonic(), 0))
        connection.close()

    def publish_again(self, since):
        for at, way, batch in self._confirmed:
            while at >= since and not way(batch):
                time.sleep(0.1)

    def through_outbox(self, batch):
        rows = [(account, EVENT_TYPE, f'{{"n":{number}}}', str(number)) for number, account in batch.items()]
        try:
            with transaction.atomic():
                sql.insert("relay_outbox", "account_id, type, data, idempotency_key", rows)
        except Error:
            connection.close()
            return False
        return True

    def through_api(self, batch):
        """Sends one event alone, and the others in one request."""
        first, *others = (
            {"account_id": account, "type": EVENT_TYPE, "data": {"n": number}, "idempotency_key": str(number)}
            for number, account in batch.items()
        )
        alone = self._post("/v1/events", first, {"Idempotency-Key": first.pop("idempotency_key")})
        together = self._post("/v1/events/batch", {"events": others}, {})
        return bool(alone and together) and all("id" in result for result in together["data"])

    def _post(self, path, body, headers):
        with requests.Session() as session:
            session.trust_env = False
            session.headers.update({"Authorization": f"Bearer {self._key}", **headers})
            try:
                response = session.post(f"http://127.0.0.1:{self._port}{path}", json=body, timeout=60)
            except requests.ConnectionError:  # it has not started yet
                return None
        assert response.status_code in (202, 503), response.text
        return response.json() if response.status_code == 202 else None

    def close(self):
        self._web.terminate()
        self._web.wait()

    def missing(self):
        """Returns how many pairs of an event and an endpoint have not arrived."""
        return len(self._expected() - _ids_by_pair(self._requests()).keys())

    def audit(self, is_forgotten):
        """Returns some counts, and the problems, each of which should be 0."""
        remembered = [request for request in self._requests() if not is_forgotten(request)]
        ids, bodies = _ids_by_pair(self._requests()), defaultdict(set)
        for request in remembered:
            bodies[request.headers["webhook-id"]].add((request.target, request.body))
        return {"published events": len(self.published), "deliveries to endpoints": len(ids)}, {
            "published events lost": len(self._expected() - ids.keys()),
            "published events at a wrong endpoint": len(ids.keys() - self._expected()),
            "published events under two ids": sum(len(found) > 1 for found in _ids_by_pair(remembered).values()),
            "endpoints' ids with two bodies": sum(len(found) > 1 for found in bodies.values()),
        }

    def _expected(self):
        return {(number, path) for number, account in self.published.items() for path in self._paths_of[account]}

    def _requests(self):
        return [request for request in list(self._receiver.requests) if request.target.startswith(PATH_PREFIX)]


def _ids_by_pair(requests):
    ids = defaultdict(set)
    for request in requests:
        ids[request.json["data"]["n"], request.target].add(request.headers["webhook-id"])
    return ids
