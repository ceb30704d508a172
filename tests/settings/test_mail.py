import socketserver
import ssl
import threading
from contextlib import suppress

import pytest
import trustme
from django.core.exceptions import ImproperlyConfigured
from django.core.mail import send_mail

PLAIN, STARTTLS, TLS = (False, False), (True, False), (False, True)


@pytest.mark.parametrize(
    ("url", "port", "security"),
    [
        ("smtp://mail.example", 25, STARTTLS),
        ("smtp://mail.example:587?tls=false", 587, STARTTLS),
        ("smtp://mail.example:587?tls=true", 587, STARTTLS),
        ("smtp://mail.example/?TLS=True", 587, STARTTLS),
        ("smtp://mail.example:2525?tls=1&timeout=5", 2525, STARTTLS),
        ("smtp://mail.example:587?encryption=tls", 587, STARTTLS),
        ("smtp://mail.example:2465?encryption=SSL", 2465, TLS),
        ("smtp+tls://mail.example", 587, STARTTLS),
        ("submission://mail.example", 587, STARTTLS),
        ("smtps://mail.example:587", 587, STARTTLS),
        ("smtps://mail.example:465", 465, TLS),
        (" 'SMTPS://mail.example' ", 465, TLS),
        ("smtp+ssl://mail.example:2465", 2465, TLS),
        ("smtp://mail.example?ssl=yes", 465, TLS),
        ("smtp://mail.example:465", 465, TLS),
        ("smtp://mail.example:465?tls=true", 465, TLS),
    ],
)
def test_the_usual_forms_have_their_usual_meaning(load, url, port, security):
    found = load(EMAIL_URL=url.replace("://", "://ann@example.com:p?s@w+rd@"))
    assert ("mail.example", port) == (found.EMAIL_HOST, found.EMAIL_PORT)
    assert security == (found.EMAIL_USE_TLS, found.EMAIL_USE_SSL)
    assert (found.EMAIL_HOST_USER, found.EMAIL_HOST_PASSWORD) == ("ann@example.com", "p?s@w+rd")


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("smtp://me:hunter2@mail.example?tsl=true", "unknown option"),
        ("smtp://me:hunter2@mail.example?tls=true&verify_peer=0", "unknown option"),
        ("smtp://me:hunter2@mail.example?from=ann@example.com", "unknown option"),
        ("smtp://me:hunter2@localhost?from=ann@example.com", "unknown option"),
        ("smtp://me:hunter2@mail:587/?from=ann@example.com", "unknown option"),
        ("smtp://me:hunter2@mail.example?tls=maybe", "tls to true or false"),
        ("smtp://me:hunter2@mail.example?tls", "tls to true or false"),
        ("smtp://me:hunter2@mail.example?encryption=rot13", "encryption to tls or ssl"),
        ("smtp://me:hunter2@mail.example?timeout=0", "timeout to"),
        ("smtp://me:hunter2@mail.example?tls=true&ssl=true", "contradicts itself"),
        ("smtp+tls://me:hunter2@mail.example?tls=false", "contradicts itself"),
    ],
)
def test_what_is_unclear_is_refused(load, url, message):
    with pytest.raises(ImproperlyConfigured, match=f"EMAIL_URL .*{message}") as raised:
        load(EMAIL_URL=url)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("url", ["smtp://mail.example", "smtp://me:secret@localhost", "smtp://me:secret@[::1]:1025"])
def test_tls_is_optional_only_where_no_password_crosses_a_network(load, url):
    found = load(EMAIL_URL=url)
    assert (found.EMAIL_USE_TLS, found.EMAIL_USE_SSL) == PLAIN


class SmtpSession(socketserver.BaseRequestHandler):
    """Takes one message, and notes whether it came over TLS."""

    def handle(self):
        with suppress(OSError):
            if self.server.starts_with_tls:
                self.start_tls()
            self.request.sendall(b"220 hello\r\n")
            while command := self.request.recv(65536).upper():
                if command.startswith(b"STARTTLS"):
                    self.request.sendall(b"220 go on\r\n")
                    self.start_tls()
                elif command.startswith(b"DATA"):
                    self.request.sendall(b"354 go on\r\n")
                else:
                    if command.endswith(b"\r\n.\r\n"):
                        self.server.encrypted.append(isinstance(self.request, ssl.SSLSocket))
                    self.request.sendall(b"250-ok\r\n250 STARTTLS\r\n")

    def start_tls(self):
        self.request = self.server.context.wrap_socket(self.request, server_side=True)


@pytest.mark.parametrize(
    ("url", "starts_with_tls"), [("smtp://{}?tls=true", False), ("smtp://{}", False), ("smtps://{}", True)]
)
def test_a_message_goes_over_tls(load, settings, monkeypatch, tmp_path, url, starts_with_tls):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with socketserver.TCPServer(("127.0.0.1", 0), SmtpSession) as server:
        server.starts_with_tls, server.encrypted = starts_with_tls, []
        server.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(server.context)
        threading.Thread(target=server.handle_request, daemon=True).start()
        for name, value in vars(load(EMAIL_URL=url.format(f"127.0.0.1:{server.server_address[1]}"))).items():
            if name.startswith("EMAIL_"):
                setattr(settings, name, value)
        send_mail("subject", "body", "relay@example.com", ["ann@example.com"])
    assert server.encrypted == [True]
