"""A shortage on this machine or a dead resolver is our fault. A dead domain is the customer's."""

import errno
import os
import resource
import socket
import ssl
import threading
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta

import pytest

from relay.transport import Client, Failure, Rules, resolver, tcp
from tests.transport.conftest import PUBLIC

RESOLVER_DOWN = (Failure.LOCAL, "Our DNS resolver fails for every name")


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


servfail = raising(socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution"))
nxdomain = raising(socket.gaierror(socket.EAI_NONAME, "Name or service not known"))


def outcome(result):
    return result.failure, result.detail


@pytest.fixture
def hanging():
    over = threading.Event()
    yield lambda: over.wait(30) and servfail()
    over.set()


@contextmanager
def no_files_left():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as undo:
        undo.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(map(int, os.listdir("/dev/fd"))) + 20, limits[1]))
        with suppress(OSError):
            while True:
                undo.callback(os.close, os.dup(0))
        yield


@pytest.mark.parametrize("host", ["hooks.example", "unknown.example", PUBLIC, "my_app.many.example"])
def test_out_of_files(post, host):
    with no_files_left():
        result = post(f"https://{host}/")
    assert outcome(result) == (Failure.LOCAL, "Out of file descriptors")


def test_running_out_of_files_closes_idle_connections(post, transport):
    post()
    assert transport.pool.has_idle(origin := transport.origin("https://hooks.example/"))
    with no_files_left():
        post("https://other.example/")
    assert not transport.pool.has_idle(origin)


def test_a_client_that_had_no_file_for_its_ca_bundle_loads_it_later(receiver, ca_file):
    with no_files_left():
        client = Client(Rules(), str(ca_file))
    hidden = ca_file.rename(ca_file.with_suffix(".old"))
    request = ("https://hooks.example/", {}, b"", timedelta(seconds=10))
    assert outcome(client.post(*request)) == (Failure.LOCAL, "The CA bundle cannot be read")
    hidden.rename(ca_file)
    assert client.post(*request).status == 200
    client.pool.close_idle(0)


@pytest.mark.parametrize(
    ("error", "detail"),
    [
        (OSError(errno.EADDRNOTAVAIL, "made up"), "Out of local ports"),
        (OSError(errno.ENOBUFS, "made up"), "Out of memory"),
        (OSError(errno.ENFILE, "made up"), "Out of file descriptors"),
        (ssl.SSLError(1, "[SSL] malloc failure"), "Out of memory"),
        (MemoryError(), "Out of memory"),
    ],
)
@pytest.mark.parametrize("step", ["look-up", "second address", "handshake", "read"])
def test_a_shortage_at_any_step(post, network, monkeypatch, step, error, detail):
    if step == "look-up":
        network.names["hooks.example"] = raising(error)
    elif step == "second address":
        network.names["hooks.example"], network.routes[PUBLIC] = ["93.184.216.35", PUBLIC], raising(error)
    else:
        method = "do_handshake" if step == "handshake" else "recv_into"
        monkeypatch.setattr(f"relay.transport.exchange.LimitedTlsSocket.{method}", raising(error))
    assert outcome(post()) == (Failure.LOCAL, detail)


def test_out_of_threads(post, monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", raising(RuntimeError("can't start new thread")))
    assert outcome(post()) == (Failure.LOCAL, "Out of threads")


def test_a_machine_without_ipv6_is_not_out_of_ports(post, network, monkeypatch):
    monkeypatch.setattr(tcp, "dial", network.real_dial)
    monkeypatch.setattr(socket.socket, "connect", raising(OSError(errno.EADDRNOTAVAIL, "made up")))
    monkeypatch.setattr(socket.socket, "connect_ex", lambda *_: errno.EADDRNOTAVAIL)
    assert post("https://[2606:2800::1]/").failure is Failure.CONNECT


@pytest.mark.parametrize("others", [[], ["hooks.example", "other.example"]], ids=["alone", "among others"])
@pytest.mark.parametrize(("kind", "failure"), [("nxdomain", "dns"), ("servfail", "dns"), ("hang", "timeout")])
def test_one_dead_domain_is_the_customers_failure(post, network, hanging, others, kind, failure):
    network.names["dead.many.example"] = [PUBLIC]
    for host in [*others, "dead.many.example"]:
        assert post(f"https://{host}/", headers={"Connection": "close"}).status == 200
    network.names["www.dead.example"] = {"nxdomain": nxdomain, "servfail": servfail, "hang": hanging}[kind]
    assert post("https://www.dead.example/", seconds=0.5).failure == failure


def test_the_only_customers_domain_may_expire(post, network, transport):
    post()
    transport.pool.close_idle(0)
    network.names.clear()
    assert post().failure is Failure.DNS


@pytest.mark.parametrize("kind", ["servfail", "hang"])
def test_a_resolver_that_fails_from_the_start_and_then_recovers(post, network, hanging, kind):
    network.other_names = servfail if kind == "servfail" else hanging
    assert outcome(post("https://unknown.example/", seconds=0.3)) == RESOLVER_DOWN
    network.other_names = None
    assert post("https://another.example/").failure is Failure.DNS


def test_a_resolver_that_denies_every_name_is_believed_after_an_hour(post, network, monkeypatch):
    assert [post().status, post("https://other.example/").status] == [200, 200]
    network.names.clear()
    assert outcome(post("https://third.example/")) == RESOLVER_DOWN
    monkeypatch.setattr(resolver, "_KNOWN_SECONDS", 0)
    assert post("https://third.example/").failure is Failure.DNS


def test_no_answer_from_a_cache_clears_the_resolver(post, network, monkeypatch):
    """The resolver is cut off. Its cache still has a known name, and denies whatever signed records cover."""

    def from_the_cache(host, port, **options):
        labels = host.rstrip(".").split(".")
        is_never_covered = labels[1:] == ["com"]
        if is_never_covered or host == "new.example":
            servfail()
        return network.getaddrinfo(host, port, **options)

    post()
    monkeypatch.setattr(socket, "getaddrinfo", from_the_cache)
    assert outcome(post("https://new.example/")) == RESOLVER_DOWN


def test_many_hanging_names_starve_no_other(post, network, hanging):
    for number in range(100):
        network.names[f"h{number}.dead.example"] = hanging
        post(f"https://h{number}.dead.example/", seconds=0.002)
    assert post().status == 200
