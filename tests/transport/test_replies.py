"""What comes of each kind of answer."""

import gzip
import socket
import threading
import time
from types import SimpleNamespace

import pytest

from relay.transport import Failure
from tests.support.receiver import drip, hang, reset
from tests.support.waiting import wait_until


def raw(data):
    return lambda request: request.socket.sendall(data)


@pytest.mark.parametrize("status", [200, 204, 299, 304, 404, 408, 429, 503, 999])
def test_the_status_is_passed_on_and_nothing_is_repeated(post, receiver, status):
    receiver.default = lambda request: request.reply(status, {"retry-after": "7"})
    result = post()
    assert (result.status, result.failure, result.retry_after, len(receiver.requests)) == (status, None, "7", 1)


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
@pytest.mark.parametrize("location", ["https://other.example/", "https://[broken"])
def test_a_redirect_is_not_followed(post, receiver, status, location):
    receiver.default = lambda request: request.reply(status, {"Location": location})
    assert (post().status, len(receiver.requests)) == (status, 1)


@pytest.mark.parametrize("status", [200, 302])
@pytest.mark.parametrize("framing", ["Content-Length: 99999999999", "Connection: close"])
def test_an_endless_body_is_cut_off(post, receiver, status, framing):
    sent, ended = [], threading.Event()

    def flood(request):
        request.socket.sendall(f"HTTP/1.1 {status} OK\r\nLocation: /\r\n{framing}\r\n\r\n".encode())
        try:
            while len(sent) < 1000:
                sent.append(request.socket.sendall(b"x" * 100_000))
        finally:
            ended.set()

    receiver.default = flood
    assert post().status == status
    assert ended.wait(10)
    assert len(sent) < 200  # the sockets' buffers take a few megabytes


@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Length: 10\r\n\r\nshort",
        b"Transfer-Encoding: chunked\r\n\r\nnot a chunk\r\n",
        b"Content-Encoding: gzip\r\nContent-Length: 3\r\n\r\nbad",
        b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%b" % (len(bomb := gzip.compress(bytes(10**7))), bomb),
        b"Content-Length: 0\r\n\r\nHTTP/1.1 500 Stray\r\nContent-Length: 0\r\n\r\n",
        b"Content-Length: 0\r\n\r\n" + b"x" * 12_000,
    ],
    ids=["stalled", "bad chunk", "bad gzip", "bomb", "second answer", "stray bytes"],
)
def test_a_2xx_stands_whatever_follows_and_spoils_no_later_request(post, receiver, rest):
    receiver.answers["/odd"], receiver.default = raw(b"HTTP/1.1 200 OK\r\n" + rest), 202
    assert [post("https://hooks.example/odd").status, post().status] == [200, 202]


@pytest.mark.parametrize("interim", [100, 102, 103])
def test_an_interim_status_is_not_the_answer(post, receiver, interim):
    def hints(request):
        request.socket.sendall(f"HTTP/1.1 {interim} Wait\r\nLink: </a>\r\n\r\n".encode() * 2)
        request.reply(500)

    receiver.answers["/hints"] = hints
    assert [post("https://hooks.example/hints").status, post().status, receiver.connections] == [500, 200, 1]


def test_a_connection_that_switched_protocols_is_not_kept(post, receiver):
    receiver.default = raw(b"HTTP/1.1 101 Switching\r\nUpgrade: other\r\n\r\n")
    assert [post().status, post().status, receiver.connections] == [101, 101, 2]


@pytest.mark.parametrize(
    "reply",
    [
        b"SSH-2.0-server\r\n",
        b"HTTP/1.1 abc OK\r\n\r\n",
        b"HTTP/9 200 OK\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nX: " + b"x" * 70_000,
        b"HTTP/1.1 200 OK\r\n" + (b"X: " + b"x" * 60_000 + b"\r\n") * 10,
        b"HTTP/1.1 103 Hints\r\n\r\n" * 20_000,
    ],
    ids=["other protocol", "status", "version", "long header", "many headers", "endless hints"],
)
def test_a_garbled_or_oversized_reply(post, receiver, reply):
    receiver.default = raw(reply)
    assert post().failure is Failure.BAD_REPLY


@pytest.mark.parametrize("answer", [reset, lambda request: request.socket.close()])
def test_a_new_connection_that_closes_is_not_tried_again(post, receiver, answer):
    receiver.default = answer
    assert (post().failure, len(receiver.requests)) == (Failure.RESET, 1)


@pytest.mark.parametrize("answer", [hang, drip])
@pytest.mark.parametrize("kept", [False, True])
def test_the_time_limit_cuts_off_the_wait_for_a_reply(post, receiver, answer, kept):
    receiver.answers["/slow"] = answer
    if kept:
        post()
    result = post("https://hooks.example/slow", seconds=0.6)
    assert (result.failure, result.detail) == (Failure.TIMEOUT, "The time limit ran out while waiting for the reply")
    assert len(receiver.to("/slow")) == 1


def test_the_time_limit_cuts_off_a_receiver_that_does_not_read(post, receiver):
    done = threading.Event()
    receiver.default = lambda request: (request.reply(200), done.wait(30))
    post()
    result = post(body=bytes(30_000_000), seconds=0.6)
    done.set()
    assert (result.failure, result.detail) == (Failure.TIMEOUT, "The time limit ran out while sending the request")


def test_a_refusal_that_comes_before_the_body_is_read_keeps_its_status(post, receiver):
    def refuse_the_next(request):
        request.reply(200)
        request.socket.recv(100)
        request.reply(413)
        request.socket.close()

    receiver.default = refuse_the_next
    post()
    assert post(body=bytes(30_000_000)).status == 413


@pytest.fixture
def plain_server(network, receiver):
    """Hands the first connection to a function, with no TLS."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        network.routes["93.184.216.34"] = SimpleNamespace(port=listener.getsockname()[1])

        def serve(answer):
            with listener.accept()[0] as peer:
                peer.recv(4096)
                answer(peer)

        yield lambda answer: threading.Thread(target=serve, args=(answer,), daemon=True).start()


def test_the_time_limit_cuts_off_a_dripping_handshake(post, plain_server):
    closed = []

    def drip_a_record(peer):
        peer.sendall(b"\x16\x03\x03\x3f\xff")
        try:
            while peer.send(b"\0"):
                time.sleep(0.05)
        except OSError as error:
            closed.append(error)

    plain_server(drip_a_record)
    result = post(seconds=0.5)
    assert (result.failure, result.detail) == (Failure.TIMEOUT, "The time limit ran out during the TLS handshake")
    wait_until(lambda: closed)


@pytest.mark.parametrize("reply", [b"HTTP/1.1 400 Bad Request\r\n\r\n", b""])
def test_a_server_that_speaks_no_tls(post, plain_server, reply):
    plain_server(lambda peer: peer.sendall(reply))
    assert post().failure is Failure.TLS


@pytest.mark.parametrize(
    ("status", "body", "kept"),
    [(500, b"oops", b"oops"), (404, b"", b""), (302, b"\xff" * 5000, b"\xff" * 1024), (200, b"fine", b"")],
    ids=["short", "empty", "long", "success"],
)
def test_the_start_of_a_failures_body_is_kept_and_so_is_the_connection(post, receiver, status, body, kept):
    receiver.default = lambda request: request.reply(status, body=body)
    assert [post().reply, post().reply, receiver.connections] == [kept, kept, 1]


@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Length: 5000\r\n\r\nPRIVATE",
        b"Connection: close\r\n\r\nPRIVATE",
        b"Transfer-Encoding: chunked\r\n\r\n3\r\nPRI\r\nff\r\nVATE",
    ],
    ids=["length", "until closed", "chunked"],
)
def test_a_body_that_stalls_gives_what_has_arrived(post, receiver, rest):
    receiver.default = raw(b"HTTP/1.1 503 Busy\r\n" + rest)
    result = post(seconds=3600)
    assert (result.status, result.reply) == (503, b"PRIVATE")
    assert "PRIVATE" not in repr(result)


@pytest.mark.parametrize(
    ("headers", "connections"),
    [
        (b"Server: a\r\nCONTENT-LENGTH: 2\r\nConnection: Keep-Alive\r\n\r\nok", 1),
        (b"Content-Length: 2\r\nConnection: close\r\n\r\nok", 2),
        (b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n", 1),
        (b"X-Folded: a\r\n b\r\nContent-Length: 2\r\n\r\nok", 1),
    ],
)
def test_a_success_is_framed_as_its_headers_say(post, receiver, headers, connections):
    receiver.default = raw(b"HTTP/1.1 201 Created\r\n" + headers)
    assert [post().status, post().status, receiver.connections] == [201, 201, connections]


def test_apps_scripts_redirect_is_explained(post, receiver, network, authority):
    network.names["script.google.com"], receiver.default = network.names["hooks.example"], 302
    assert post().detail == ""
    authority.issue_cert("script.google.com").configure_cert(receiver.context)
    assert "after it has run the script" in post("https://script.google.com/macros/s/1/exec").detail


@pytest.mark.parametrize(
    ("content_type", "sent"),
    [
        ("text/plain; charset=Shift_JIS", "注文なし".encode("shift_jis")),
        ('text/html;CHARSET="euc-jp"', "注文なし".encode("euc-jp")),
        ("text/plain", "注文なし".encode()),
        ("text/plain; charset=unknown", "注文なし".encode()),
        ("text/plain; charset=hex", "注文なし".encode()),
        ("text/plain; charset=idna", "注文なし".encode()),
    ],
)
def test_a_reply_is_read_in_the_charset_that_it_names(post, receiver, content_type, sent):
    receiver.default = lambda request: request.reply(400, {"Content-Type": content_type}, sent)
    assert post().reply.decode() == "注文なし"
