from datetime import timedelta

import pytest
from django.utils.translation import trans_real

from relay.delivery import clock as time_source
from relay.delivery.models import Worker
from relay.delivery.records import outages
from relay.operations import alerts, retention
from tests.operations.history import add_deliveries, add_refused_outbox_row, add_worker
from tests.operations.outages import down
from tests.support.host import ago


@pytest.fixture
def minutes(db, clock, settings, mailoutbox):
    """Lets time pass, and returns the subjects of all alerts so far."""
    settings.RELAY_ALERT_EMAILS, settings.RELAY_ALERT_BACKLOG = ["ops@example.com"], 10

    def minutes(count, worker=True):
        for _ in range(count):
            clock.advance(minutes=1)
            if worker:
                add_worker()
            alerts.check()
        return [mail.subject.removeprefix("[webhook-relay] ") for mail in mailoutbox]

    return minutes


def test_one_mail_an_incident_and_none_for_a_restart(minutes, mailoutbox):
    minutes(1, worker=False)
    assert minutes(1) == []
    assert minutes(5, worker=False) == ["No worker is alive"]
    minutes(1)
    assert minutes(2, worker=False) == ["No worker is alive"] * 2
    assert mailoutbox[0].to == ["ops@example.com"]


def test_a_backlog_alerts_only_when_it_is_large_and_growing(minutes):
    add_deliveries(9)
    minutes(1)
    add_deliveries(5)
    assert minutes(7) == []
    add_deliveries(5)
    assert minutes(6) == ["The backlog of callback_event is growing"]
    add_deliveries(5)
    assert len(minutes(6)) == 1


def test_held_deliveries(minutes, host, receiver, engine, mailoutbox):
    host.add_bot(1, lme=receiver.url())
    host.change(1, signing_secret=None)
    host.add_tags(1)
    engine.run()
    assert minutes(3) == ["1 delivery is held"]
    assert "no signing secret" in mailoutbox[0].body


def test_a_host_database_that_is_down(minutes, site):
    with down(site, "callback"):
        assert minutes(3) == ["A database cannot be read"]


def test_an_alert_that_was_refused_is_sent_later(minutes, mail_server, caplog):
    mail_server.answers["MAIL"] = b"451 later\r\n"
    minutes(9, worker=False)
    assert "Check EMAIL_URL" in caplog.text
    mail_server.answers.clear()
    minutes(6, worker=False)
    assert len(mail_server.received) == 1


@pytest.mark.parametrize(("silent_at", "copies"), [("DATA", 2), ("QUIT", 1)])
def test_a_slow_mail_server_gets_few_copies(minutes, mail_server, silent_at, copies):
    mail_server.answers[silent_at] = b""
    minutes(12, worker=False)
    assert len(mail_server.received) == copies


def test_an_alert_is_in_the_language_of_the_setting(minutes, settings, monkeypatch):
    settings.RELAY_ALERT_LANGUAGE = "ja"
    monkeypatch.setattr(trans_real.translation("ja"), "gettext", lambda text: f"ja[{text}]")
    assert minutes(2, worker=False) == ["ja[No worker is alive]"]


def test_a_fault_of_ours_that_lasts(minutes, mailoutbox):
    minutes(1)
    Worker.objects.update(fault="Out of file descriptors")
    assert minutes(1) == []
    assert minutes(3) == ["Requests fail through a fault on our side"]
    assert "worker-1: Out of file descriptors" in mailoutbox[0].body


def test_stuck_rows_alert_once_even_if_the_host_is_down_meanwhile(minutes, host, site):
    host.add_callbacks(1, status=1, created_at=ago(minutes=20))
    assert minutes(2) == ["1 row of callback_event is stuck"]
    with down(site, "callback"):
        minutes(1)
    assert len(minutes(2)) == 1


def test_refused_outbox_rows(minutes):
    add_refused_outbox_row()
    assert minutes(3) == ["The outbox has 1 malformed row"]


def attempt(*bots, cause="timeout"):
    now = time_source.now()
    outages.record([outages.AttemptEnd(now, f"line:{bot}", cause, None, "") for bot in bots])


def test_an_outage_and_its_recovery(minutes, host, receiver, engine, mailoutbox):
    host.add_bot(1, line=receiver.url("/secret-path"))
    receiver.default = 503
    host.add_callbacks(1)
    engine.run()
    assert minutes(14) == []
    assert minutes(8) == ["Bot 1 · line is failing"]
    assert "Unavailable (503)" in mailoutbox[0].body
    assert "secret-path" not in mailoutbox[0].body
    receiver.default = 200
    engine.run()
    assert minutes(7)[1:] == ["Bot 1 · line has recovered"]


def test_a_short_outage_sends_nothing(minutes):
    attempt(1)
    minutes(10)
    attempt(1, cause="")
    attempt(1)
    assert minutes(10) == []


def test_many_outages_share_one_mail(minutes, mailoutbox):
    attempt(*range(1, 121))
    for late_bot in (201, 202, 203):
        minutes(1)
        attempt(late_bot)
    assert minutes(20) == ["120 destinations are failing", "3 destinations are failing"]
    assert "And 70 more." in mailoutbox[0].body
    attempt(*range(1, 121), 201, cause="")
    assert minutes(6)[2:] == ["121 destinations have recovered"]


def test_a_new_outage_between_two_mails_is_told_apart(minutes):
    attempt(1)
    minutes(15)
    attempt(1, cause="")
    attempt(1)
    assert [subject.removeprefix("Bot 1 · line ") for subject in minutes(16)] == [
        "is failing",
        "has recovered",
        "is failing",
    ]


def test_an_outage_that_retention_removes_has_not_recovered(minutes, clock):
    attempt(1)
    assert len(minutes(15)) == 1
    clock.advance(days=31)
    list(retention.steps())
    assert len(minutes(1)) == 1


def test_outage_alerts_can_be_switched_off(minutes, settings):
    settings.RELAY_ALERT_OUTAGE_AFTER = timedelta()
    attempt(1)
    assert minutes(2) == []
