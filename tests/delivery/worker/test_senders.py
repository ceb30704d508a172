"""The sender threads: how they share connections, and how many they open to one host."""

import threading
from datetime import timedelta
from ipaddress import ip_network
from math import inf

import pytest
import trustme

from relay.delivery.integration.routes import Route
from relay.delivery.policy import Policy
from relay.delivery.queue.claims import Claim
from relay.delivery.queue.settle import Release
from relay.delivery.scheduling.records import Destination, Owner, Slot
from relay.delivery.scheduling.room import Tier
from relay.delivery.worker import busy_hosts, senders
from relay.delivery.worker.busy_hosts import MOST_HANDSHAKES
from relay.delivery.worker.senders import Request, Senders
from relay.transport import Client, Rules, tcp
from tests.support.receiver import Receiver
from tests.support.waiting import wait_until


class Scene:
    """Senders and two hosts. New connections to the busy one wait until `accepting` is set."""

    def __init__(self, folder, monkeypatch):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        self.busy, self.other = Receiver(authority), Receiver(authority)
        rules = Rules([self.busy.port, self.other.port], [ip_network("127.0.0.0/8")])
        self.client = Client(rules, str(folder / "ca.pem"))
        self.results, self.dialled, self.accepting = [], [], threading.Event()
        self.senders = Senders(self.client, lambda request, result: self.results.append(result))
        self._real_dial = tcp.dial
        monkeypatch.setattr(tcp, "dial", self._dial)

    def _dial(self, address, port, seconds):
        if port == self.busy.port:
            self.dialled.append(port)
            self.accepting.wait()
        return self._real_dial(address, port, seconds)

    def wait_until(self, condition):
        wait_until(lambda: self.senders.check() or condition())

    def statuses(self, count):
        self.wait_until(lambda: len(self.results) == count)
        return {sent.result.status for sent in self.results}

    def close(self):
        self.accepting.set()
        self.client.pool.close_idle(0)
        self.busy.close()
        self.other.close()


@pytest.fixture
def scene(tmp_path, monkeypatch):
    monkeypatch.setattr(busy_hosts, "SILENT_SECONDS", inf)
    scene = Scene(tmp_path, monkeypatch)
    yield scene
    scene.close()


def request_to(receiver, name, tier=Tier.QUICK, start_by=inf):
    empty = Claim(*[None] * len(Claim._fields))
    claim = empty._replace(destination=name, attempts=0, body=b"{}")
    route = Route(receiver.url(f"/{name}"), lambda message: {}, Policy(timedelta(seconds=60), ()))
    slot = Slot(Destination(name, Owner(), tier, 4), tier, 0)
    return Request(claim, route, slot, start_by, has_backlog=tier is Tier.QUICK)


def crowd(receiver, tier=Tier.QUICK):
    return [request_to(receiver, f"customer-{number}", tier) for number in range(30)]


@pytest.mark.parametrize("tier", [Tier.QUICK, Tier.EXPRESS])
def test_a_host_that_is_slow_to_accept_gets_few_handshakes_and_delays_no_other(scene, tier):
    scene.senders.submit([*crowd(scene.busy, tier), request_to(scene.other, "other")])
    scene.wait_until(lambda: scene.results and len(scene.dialled) + scene.senders.waiting == 30)
    assert (len(scene.dialled), len(scene.other.requests)) == (MOST_HANDSHAKES, 1)
    scene.accepting.set()
    assert scene.statuses(31) == {200}


def test_waiting_requests_use_the_connection_that_a_busy_host_already_has(scene):
    scene.accepting.set()
    scene.senders.submit([request_to(scene.busy, "first")])
    assert scene.statuses(1) == {200}
    scene.accepting.clear()
    scene.senders.submit(crowd(scene.busy))
    scene.wait_until(lambda: len(scene.results) > 20)
    assert (scene.busy.connections, len(scene.dialled) <= 1 + MOST_HANDSHAKES) == (1, True)


def test_a_silent_host_gets_every_attempt(scene, monkeypatch):
    scene.senders.submit(crowd(scene.busy))
    scene.wait_until(lambda: len(scene.dialled) == MOST_HANDSHAKES)
    monkeypatch.setattr(busy_hosts, "SILENT_SECONDS", 0)
    scene.wait_until(lambda: len(scene.dialled) == 30)
    assert scene.senders.waiting == 0


def test_a_request_that_is_given_up_leaves_its_connection_to_the_next(scene):
    scene.senders.submit([request_to(scene.other, "first")])
    assert scene.statuses(1) == {200}
    scene.senders.submit([request_to(scene.other, "too-old", start_by=0)])
    wait_until(lambda: scene.results[1:] == [Release()])
    assert wait_until(lambda: scene.client.pool.has_idle(scene.client.origin(scene.other.url())))


def test_destinations_take_turns_and_each_keeps_its_order(scene):
    requests = [request_to(scene.other, name, start_by=number) for number, name in enumerate("aaabcc")]
    assert [request.start_by for request in senders._destinations_in_turn(requests)] == [0, 3, 4, 1, 5, 2]
