"""Where connections go, whom they trust, and how long they are kept."""

import errno
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from ipaddress import ip_network

import pytest
import trustme

from relay.transport import Client, Failure, Rules, pool
from tests.support.receiver import reset
from tests.support.waiting import wait_until

PUBLIC, SECOND = "93.184.216.34", "93.184.216.35"


def failing(code):
    def route(_):
        raise OSError(code, "made up")

    return route


def silent(seconds):
    time.sleep(seconds)
    raise TimeoutError


@pytest.mark.parametrize(
    "host", ["inside.example", "10.1.2.3", "167838211", "0xa.1.2.3", "012.1.515", "[::ffff:10.1.2.3]", "１０.1.2.3"]
)
def test_a_private_address_is_never_dialled_however_it_is_written(post, network, host):
    network.names["inside.example"] = ["10.1.2.3", "fd00::1"]
    assert (post(f"https://{host}/").failure, network.dialled) == (Failure.FORBIDDEN_ADDRESS, [])


@pytest.mark.parametrize(
    "url", ["http://hooks.example/", "https://hooks.example:8443/", "https://other.example\\@hooks.example/"]
)
def test_an_unusable_url_touches_no_network(post, network, url):
    assert (post(url).failure, network.looked_up, network.dialled) == (Failure.BAD_URL, [], [])


def test_other_ports_and_networks_can_be_allowed(receiver, network, ca_file):
    network.routes["10.1.2.3"] = receiver
    client = Client(Rules([8443], [ip_network("10.1.0.0/16")]), str(ca_file))
    assert client.post("https://10.1.2.3:8443/", {}, b"", timedelta(seconds=10)).status == 200
    assert (network.dialled, receiver.requests[0].headers["Host"]) == ([("10.1.2.3", 8443)], "10.1.2.3:8443")
    client.pool.close_idle(0)


def test_every_connection_checks_the_address_that_it_dials(post, receiver, network):
    network.names["hooks.example"] = iter([[PUBLIC], ["10.1.2.3"]]).__next__
    receiver.default = lambda request: request.reply(200, {"Connection": "close"})
    assert [post().status, post().failure] == [200, Failure.FORBIDDEN_ADDRESS]
    assert network.dialled == [(PUBLIC, 443)]


@pytest.mark.parametrize("first", [None, silent, failing(errno.ENETUNREACH)])
def test_each_permitted_address_is_tried_in_turn(post, network, first):
    network.names["hooks.example"], network.routes[SECOND] = ["10.1.2.3", SECOND, PUBLIC], first
    assert post(seconds=1.5).status == 200
    assert network.dialled == [(SECOND, 443), (PUBLIC, 443)]


def test_an_unreachable_last_address_takes_no_time_from_a_slow_one(post, network):
    network.names["hooks.example"] = [SECOND, "2606:2800::1"]
    network.routes |= {SECOND: silent, "2606:2800::1": failing(errno.ENETUNREACH)}
    result = post(seconds=0.5)
    assert (result.failure, result.detail) == (Failure.TIMEOUT, "The time limit ran out while connecting")


def test_the_cause_is_that_of_the_preferred_address(post, network):
    network.names["hooks.example"] = [SECOND, "2606:2800::1"]
    network.routes["2606:2800::1"] = failing(errno.ENETUNREACH)
    result = post()
    assert (result.failure, result.detail) == (Failure.CONNECT, "Connection refused while connecting")


def test_a_name_that_does_not_resolve(post):
    result = post("https://unknown.example/")
    assert (result.failure, result.detail) == (Failure.DNS, "The host name did not resolve: Name or service not known")


def test_a_look_up_that_hangs_is_cut_off_and_holds_up_no_other_name(post, network):
    answer = threading.Event()
    network.names["stuck.example"] = lambda: answer.wait(30) and [PUBLIC]
    results = [post("https://stuck.example/", seconds=0.1) for _ in range(3)]
    assert {result.detail for result in results} == {"The time limit ran out during the DNS look-up"}
    assert (post().status, network.looked_up.count("stuck.example")) == (200, 1)
    answer.set()


@pytest.mark.parametrize(
    ("issue", "why"),
    [
        (lambda ca: ca.issue_cert("other.example"), "mismatch"),
        (lambda ca: ca.issue_cert("hooks.example", not_after=datetime(2020, 1, 1, tzinfo=UTC)), "expired"),
        (lambda _: trustme.CA().issue_cert("hooks.example"), "issuer"),
    ],
)
def test_an_invalid_certificate_gets_no_request(post, receiver, authority, issue, why):
    issue(authority).configure_cert(receiver.context)
    result = post()
    assert (result.failure, receiver.requests) == (Failure.CERTIFICATE, [])
    assert why in result.detail


def test_only_the_public_authorities_are_trusted_by_default(receiver, ca_file, monkeypatch):
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
        monkeypatch.setenv(name, str(ca_file))
    result = Client(Rules()).post("https://hooks.example/", {}, b"", timedelta(seconds=10))
    assert result.failure is Failure.CERTIFICATE


@pytest.mark.parametrize(
    ("ciphers", "failure"), [("ECDHE-ECDSA-AES128-SHA", Failure.CIPHER), ("ECDHE+AESGCM", Failure.TLS)]
)
def test_no_shared_cipher_is_told_from_other_refusals(post, receiver, ciphers, failure):
    receiver.context.maximum_version, receiver.context.verify_mode = ssl.TLSVersion.TLSv1_2, ssl.CERT_REQUIRED
    receiver.context.set_ciphers(ciphers)
    assert post().failure is failure


def test_the_ca_bundle_is_read_once(post, ca_file, monkeypatch):
    ca_file.unlink()
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", None)
    monkeypatch.setattr(ssl.SSLContext, "load_default_certs", None)
    assert [post().status, post("https://other.example/").status] == [200, 200]


@pytest.mark.parametrize(("size", "connections"), [(0, 1), (60_000, 1), (200_000, 3)])
def test_a_connection_is_kept_unless_the_body_is_long(post, receiver, size, connections):
    receiver.default = lambda request: request.reply(500, body=bytes(size))
    assert [post().status for _ in range(3)] == [500] * 3
    assert receiver.connections == connections


def test_a_connection_is_kept_after_a_chunked_body(post, receiver):
    reply = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n"
    receiver.default = lambda request: request.socket.sendall(reply)
    assert [post().status, post().status, receiver.connections] == [200, 200, 1]


@pytest.fixture
def hosts(network):
    network.names |= {f"h{n}.many.example": [PUBLIC] for n in range(30)}
    return [f"https://h{n}.many.example/" for n in range(30)]


def test_each_of_many_hosts_keeps_its_own_connection(post, receiver, hosts):
    assert {post(url).status for url in hosts * 2} == {200}
    assert receiver.connections == len({(request.socket, request.headers["Host"]) for request in receiver.requests})
    assert receiver.connections == 30


def test_idle_connections_are_limited_and_expire(post, receiver, transport, hosts, monkeypatch):
    def still_open():
        return [request.headers["Host"] for request in receiver.requests if request.socket.fileno() >= 0]

    monkeypatch.setattr(pool, "MAX_IDLE", 2)
    transport.pool.close_idle()
    for url in hosts[:5]:
        post(url)
    transport.pool.close_idle()
    wait_until(lambda: still_open() == ["h3.many.example", "h4.many.example"])
    monkeypatch.setattr(pool, "monotonic", lambda: time.monotonic() + pool.IDLE_SECONDS)
    transport.pool.close_idle()
    wait_until(lambda: still_open() == [])


def test_a_low_file_limit_leaves_most_files_to_other_uses(post, receiver, transport, hosts, monkeypatch):
    monkeypatch.setattr(pool, "file_limit", lambda: 72)
    transport.pool.close_idle()
    assert {post(url).status for url in hosts} == {200}
    assert [url for url in hosts if transport.pool.has_idle(transport.origin(url))] == hosts[-4:]


def test_a_reserved_connection_serves_only_the_thread_that_reserved_it(post, receiver, transport):
    origin = transport.origin("https://hooks.example/")
    assert (transport.pool.reserve(origin), post().status, transport.pool.reserve(origin)) == (False, 200, True)
    with ThreadPoolExecutor(1) as other_thread:
        assert not other_thread.submit(transport.pool.reserve, origin).result()
    assert (post().status, receiver.connections) == (200, 1)


def test_a_kept_connection_that_was_closed_meanwhile_is_not_used(post, receiver):
    receiver.default = lambda request: (request.reply(200), request.socket.close())
    post()
    wait_until(lambda: receiver.requests[0].socket.fileno() < 0)
    assert [post().status, len(receiver.requests)] == [200, 2]


@pytest.mark.parametrize(("then", "outcome"), [(lambda request: request.reply(200), 200), (reset, Failure.RESET)])
def test_a_kept_connection_that_closes_as_it_is_used_gets_one_resend(post, receiver, then, outcome):
    post()
    answers = iter([reset, then])
    receiver.default = lambda request: next(answers)(request)
    result = post(body=b"again")
    assert (result.status or result.failure, receiver.connections) == (outcome, 2)
    assert [request.body for request in receiver.requests[1:]] == [b"again", b"again"]


def test_threads_never_get_each_others_answers(post, receiver):
    receiver.default = lambda request: request.reply(int(request.body))
    statuses = list(range(400, 700))
    with ThreadPoolExecutor(16) as threads:
        assert list(threads.map(lambda status: post(body=b"%d" % status).status, statuses)) == statuses
    assert receiver.connections <= 16
