"""The e-mail about an endpoint that switched itself off, sent to a mail server on loopback."""

import pytest

from relay.endpoints.models import Account, Endpoint
from relay.endpoints.sending import notices
from relay.endpoints.services import erasure
from relay.models import QueuedEmail
from relay.operations import mail
from relay.reasons import Reason


def queue_notice(app, **account):
    app.customer(**account).register()
    notices.queue_switch_off_notice(Endpoint.objects.get(), Reason("It answered %(status)s", status=410))
    return QueuedEmail.objects.get()


def send_for_a_while(clock, rounds=5):
    for _ in range(rounds):
        mail.send_due()
        clock.advance(minutes=5)


@pytest.mark.parametrize(("silent_at", "copies"), [("DATA", 2), ("QUIT", 1)])
def test_a_slow_mail_server_gets_few_copies(app, clock, mail_server, silent_at, copies):
    queue_notice(app)
    mail_server.answers[silent_at] = b""
    send_for_a_while(clock)
    assert (len(mail_server.received), QueuedEmail.objects.count()) == (copies, 0)


@pytest.mark.parametrize("refused_at", ["MAIL", "RCPT"])
def test_a_refusal_does_not_use_up_the_sends(app, clock, mail_server, refused_at):
    queue_notice(app)
    mail_server.answers[refused_at] = b"451 later\r\n"
    send_for_a_while(clock)
    mail_server.answers.clear()
    send_for_a_while(clock)
    assert (len(mail_server.received), QueuedEmail.objects.count()) == (1, 0)


@pytest.mark.parametrize(
    ("return_url", "portal_url", "address"),
    [
        ("https://app.example.com/hooks", "https://hooks.example.com", "https://app.example.com/hooks"),
        ("", "https://hooks.example.com", "https://hooks.example.com/portal/"),
        ("", "", "PATCH /v1/webhooks/"),
    ],
)
def test_it_says_where_to_switch_the_endpoint_on(app, settings, return_url, portal_url, address):
    settings.RELAY_PORTAL_RETURN_URL, settings.RELAY_PORTAL_URL = return_url, portal_url
    assert f"\n  {address}" in queue_notice(app).text


@pytest.mark.parametrize(
    ("language", "subject", "reason"),
    [("ja", "が無効になりました", "理由: 410 が返されました"), ("vi", "đã bị tắt", "Lý do: Endpoint trả về 410")],
)
def test_it_is_in_the_accounts_language(app, language, subject, reason):
    notice = queue_notice(app, language=language)
    assert notice.subject.endswith(subject)
    assert reason in notice.text


def test_it_goes_with_its_account(app):
    queue_notice(app)
    erasure.delete_account(Account.objects.get())
    assert not QueuedEmail.objects.exists()


def test_an_alert_goes_ahead_of_the_customers_mail(app, settings, mailoutbox, monkeypatch):
    monkeypatch.setattr(mail, "_BATCH", 2)
    settings.RELAY_ALERT_EMAILS = ["operators@relay.test"]
    for number in range(3):
        mail.queue(f"{number}@acme.test", "Failing", ["Failing"])
    mail.alert_operators("Down", ["Down"])
    assert [mail.send_due(), mail.send_due()] == [True, False]
    assert [each.to[0].partition("@")[0] for each in mailoutbox] == ["operators", "0", "1", "2"]


@pytest.mark.parametrize(("typed", "found"), [("IT <it@a.test>, b@a.test\n", ["it@a.test", "b@a.test"]), ("none", [])])
def test_the_address_in_the_metadata_is_free_text(app, typed, found):
    app.customer(email="", metadata={"svix.email": typed}).register()
    notices.queue_switch_off_notice(Endpoint.objects.get(), "It answered 410")
    assert [email.recipient for email in QueuedEmail.objects.order_by("pk")] == found
