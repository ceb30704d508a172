import pytest

from relay.operations import alerts
from tests.operations.history import add_deliveries, add_worker
from tests.operations.outages import down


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


def test_an_alert_that_could_not_be_sent_is_sent_later(minutes, monkeypatch, caplog):
    def refuse(*_):
        raise ConnectionRefusedError

    with monkeypatch.context() as broken:
        broken.setattr(alerts, "send_mail", refuse)
        assert minutes(3, worker=False) == []
    assert "Check EMAIL_URL" in caplog.text
    assert minutes(2, worker=False) == ["No worker is alive"]
