"""OAuth tokens and client certificates, against TLS servers on loopback."""

import base64
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import trustme

from relay.transport import Credentials, Failure, OAuthClient, oauth
from tests.support.receiver import TokenServer, hang
from tests.support.waiting import wait_until

CLIENT = OAuthClient("https://other.example/token", "my app", "p:ss+é", ("read", "write"))


@pytest.fixture
def send(transport, receiver):
    def send(owner="a", seconds=10, **credentials):
        timeout = timedelta(seconds=seconds)
        return transport.post(
            "https://hooks.example/", {}, b"{}", timeout, credentials=Credentials(owner, **credentials)
        )

    return send


@pytest.fixture
def tokens(receiver):
    receiver.answers["/token"] = server = TokenServer()
    return server


def shown(receiver):
    return [request.headers["Authorization"].removeprefix("Bearer ") for request in receiver.to("/")]


def pem(authority, name):
    return authority.issue_cert(name).private_key_and_cert_chain_pem.bytes().decode()


def test_the_grant_is_as_the_rfc_says(send, receiver, tokens):
    assert send(oauth=CLIENT).status == 200
    (fetch,) = receiver.to("/token")
    assert fetch.body == b"grant_type=client_credentials&scope=read+write"
    assert fetch.headers["Content-Type"] == "application/x-www-form-urlencoded"
    assert base64.b64decode(fetch.headers["Authorization"].removeprefix("Basic ")) == b"my+app:p%3Ass%2B%C3%A9"


def test_requests_share_one_fetch_and_owners_do_not(send, receiver, tokens):
    with ThreadPoolExecutor(10) as threads:
        assert {result.status for result in threads.map(lambda _: send(oauth=CLIENT), range(100))} == {200}
    send("b", oauth=CLIENT)
    assert shown(receiver) == ["token-1"] * 100 + ["token-2"]


@pytest.mark.parametrize(("expires_in", "seconds"), [(3600, 3540), ("100", 90), (None, 3540)])
def test_a_token_is_kept_until_shortly_before_it_expires(send, receiver, tokens, monkeypatch, expires_in, seconds):
    tokens.reply["expires_in"], start = expires_in, oauth.monotonic()
    monkeypatch.setattr(oauth, "monotonic", lambda: start)
    send(oauth=CLIENT)
    for passed in (seconds - 1, seconds + 1):
        monkeypatch.setattr(oauth, "monotonic", lambda passed=passed: start + passed)
        send(oauth=CLIENT)
    assert shown(receiver) == ["token-1", "token-1", "token-2"]


def test_a_401_gets_one_new_token(send, receiver, tokens):
    receiver.default = lambda request: request.reply(401 if request.headers["Authorization"].endswith("-1") else 200)
    assert send(oauth=CLIENT).status == 200
    receiver.default = 401
    assert [send(oauth=CLIENT).status for _ in range(2)] == [401, 401]
    assert (shown(receiver), tokens.count) == (["token-1", "token-2", "token-2", "token-2"], 2)


@pytest.mark.parametrize(
    ("status", "body", "detail"),
    [
        (401, b'{"error": "invalid_client"}', "answered 401 (invalid_client)"),
        (400, b'{"error": ["p:ss"]}', "answered 400"),
        (302, b"", "answered 302"),
        (200, b"", "gave no usable access_token"),
        (200, b"[" * 60_000, "gave no usable access_token"),
        (200, b'{"access_token": "a\\r\\nb: c"}', "gave no usable access_token"),
        (200, b'{"access_token": "a", "token_type": "mac"}', "gave a token whose type is not Bearer"),
    ],
    ids=range(7),
)
def test_a_failed_fetch_names_the_token_server(send, receiver, status, body, detail):
    receiver.answers["/token"] = lambda request: request.reply(status, body=body)
    result = send(oauth=CLIENT)
    assert (result.failure, result.detail) == (Failure.TOKEN, f"The token server other.example {detail}")
    assert (result.reply, receiver.to("/")) == (b"", [])


def test_the_token_url_obeys_the_rules_at_every_fetch(send, network):
    network.names["other.example"] = ["10.1.2.3"]
    result = send(oauth=CLIENT)
    assert (result.failure, "not a public address" in result.detail, network.dialled) == (Failure.TOKEN, True, [])


def test_the_time_limit_covers_the_fetch(send, receiver):
    receiver.answers["/token"] = hang
    assert send(oauth=CLIENT, seconds=0.2).failure is Failure.TOKEN


def test_a_request_that_waits_for_a_token_holds_no_connection(transport, post, send, receiver, tokens):
    released, origin = threading.Event(), transport.origin("https://hooks.example/")
    receiver.answers["/token"] = lambda request: released.wait(10) and tokens(request)
    post()
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(lambda: transport.pool.reserve(origin) and send(oauth=CLIENT))
        assert wait_until(lambda: receiver.to("/token"))
        assert (post().status, receiver.connections) == (200, 2)
        released.set()
    assert waiting.result().status == 200


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_connection_with_a_certificate_serves_only_its_owner(send, receiver, authority, version):
    receiver.require_client_certificate(authority)
    receiver.context.maximum_version = version
    names = []
    receiver.default = lambda request: (
        names.append(request.socket.getpeercert()["subjectAltName"][0][1]),
        request.reply(200),
    )
    old, new = pem(authority, "old.example"), pem(authority.create_child_ca(), "new.example")
    for owner, certificate in (("a", old), ("a", old), ("b", old), ("a", new)):
        assert send(owner, certificate=certificate).status == 200
    assert (names, receiver.connections) == (["old.example"] * 3 + ["new.example"], 3)
    assert send("a").failure is (Failure.TLS if version < ssl.TLSVersion.TLSv1_3 else Failure.CLIENT_CERTIFICATE)
    assert send("a", certificate=pem(trustme.CA(), "a.example")).failure is Failure.CLIENT_CERTIFICATE


@pytest.mark.parametrize(("host", "outcome"), [("hooks.example", 200), ("other.example", Failure.TOKEN)])
def test_only_a_token_server_on_the_same_host_sees_the_certificate(send, receiver, authority, tokens, host, outcome):
    receiver.require_client_certificate(authority)
    result = send(oauth=OAuthClient(f"https://{host}/token", "id", "secret"), certificate=pem(authority, "a.example"))
    assert (result.status or result.failure) == outcome
