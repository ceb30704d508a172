import html
import re

import pytest
from django.db import connections
from django.test.utils import CaptureQueriesContext

from relay.delivery.models import Delivery
from relay.delivery.queue import controls
from relay.demo.encryption import encrypt
from relay.lme.bots import switches
from tests.console.browsing import BOTS, DELIVERIES, HISTORY, agree, listed, log_in, words
from tests.operations.history import add_errors, exhaust, run
from tests.operations.outages import narrow_account
from tests.support.host import DELIVERED, HALF_A_PAIR, SKIPPED, TAGS, ago, numbered
from tests.support.site import APP_KEY, SECRET


def flip(client, channel, to, **fields):
    return client.post(f"{BOTS}switch/?channel={channel}&to={to}", {"back": BOTS, **fields}, follow=True)


def test_only_the_switch_and_its_counter_are_written(operator, host, receiver):
    host.add_bot(7, lme=receiver.url())
    host.change(7, endpoint_url=receiver.url(), consecutive_failure_count=4, notify_consecutive_failure_count=9)
    with CaptureQueriesContext(connections["host"]) as queries:
        assert "Switched line on" in words(flip(operator, "line", "on", only=7))
    (update,) = [query["sql"] for query in queries if query["sql"].startswith("UPDATE")]
    written = update.partition(" SET ")[2].partition(" WHERE ")[0].replace("`", "").replace('"', "")
    assert written == "is_enabled = 1, consecutive_failure_count = 0"
    assert (host.setting(7, "is_enabled"), host.setting(7, "notify_consecutive_failure_count")) == (1, 9)
    for path in (f"{BOTS}7/history/", HISTORY):
        assert "Channel line: off → on. Reset its counter." in words(operator.get(path))


def test_a_stale_page_neither_flips_back_nor_resets(operator, host, receiver):
    host.add_bot(1, line=receiver.url())
    host.change(1, consecutive_failure_count=4)
    assert "Nothing to change for bot 1" in words(flip(operator, "line", "on", only=1))
    assert (host.setting(1, "is_enabled"), host.setting(1, "consecutive_failure_count")) == (1, 4)


def test_in_bulk_those_without_a_usable_url_stay_off(operator, host, receiver):
    urls = [receiver.url(), None, "http://127.0.0.1/", "https://127.0.0.1:1/"]
    for bot, url in enumerate(urls, 1):
        host.add_bot(bot)
        host.change(bot, notify_endpoint_url=url)
    page = words(flip(operator, "lme", "on", ids=[1, 2, 3, 4]))
    assert [host.setting(bot, "notify_is_enabled") for bot in (1, 2, 3, 4)] == [1, 0, 0, 0]
    assert "bot 2. The URL is blank" in page
    assert "bot 3. The URL must start with https://" in page


def test_a_url_that_changes_while_it_is_checked_is_not_switched_on(operator, host, receiver, monkeypatch):
    host.add_bot(1)
    host.change(1, endpoint_url=receiver.url())
    monkeypatch.setattr(switches.url_checks, "refusals", lambda *_, **__: host.change(1, endpoint_url="") or {})
    assert "changed just now" in words(flip(operator, "line", "on", only=1))
    assert host.setting(1, "is_enabled") == 0


@pytest.mark.parametrize(
    ("taken_in", "warning"), [(True, "Bot 1 · line: 2 deliveries, holding 2 events"), (False, "2 source rows")]
)
def test_switching_off_with_work_waiting_asks_first(operator, host, receiver, engine, taken_in, warning):
    host.add_bot(1, line=receiver.url(), lme=receiver.url())
    host.add_callbacks(1, ["{}", "{}"])
    if taken_in:
        engine.take_in()
    assert "Switched lme off" in words(flip(operator, "lme", "off", only=1))
    question = flip(operator, "line", "off", only=1)
    assert warning in words(question)
    assert "Pause instead" in words(question)
    assert host.setting(1, "is_enabled") == 1
    agree(operator, question)
    engine.run()
    assert (host.flags(), receiver.requests) == ([SKIPPED, SKIPPED], [])


def test_what_is_held_goes_at_once_when_asked(operator, host, receiver, engine):
    host.add_bot(1, lme=receiver.url())
    host.change(1, signing_secret=encrypt(SECRET, b"x" * 32))
    host.add_tags(1)
    engine.run()
    assert "Held: LARAVEL_APP_KEY does not open" in words(operator.get(BOTS))
    host.change(1, signing_secret=encrypt(SECRET, APP_KEY))
    operator.post(f"{DELIVERIES}hasten/", {"matching": "state=held&q=lme:1"})
    engine.run()
    assert host.flags(TAGS) == [DELIVERED]


def test_pages_say_why_but_show_no_secret_or_token(operator, host):
    host.add_bot(1, line="https://user:hunter2@example.com/hook/Tk93jfA8x?key=abc123", expired_date=ago(days=8))
    add_errors(host, error_code="NOT_FOUND")
    controls.pause("lme:1")
    viewer = log_in("Viewer")
    for page in (operator.get(BOTS), viewer.get(f"{BOTS}1/change/")):
        for private in ("hunter2", "Tk93jfA8x", "abc123", SECRET, host.setting(1, "signing_secret")):
            assert private not in page.text
        for told in ("contract expired", "ecrypts", "Paused"):
            assert told in words(page)
    detail = operator.get(f"{BOTS}1/change/")
    assert "Tk93jfA8x" in detail.text
    assert SECRET not in detail.text
    assert "NOT_FOUND" in words(detail)
    assert "Bot 99 is unknown" in words(operator.get(f"{BOTS}99/change/", follow=True))


def test_search(operator, host):
    host.add_bot(1, line="https://token@shop.example/token")
    host.add_bot(2, lme="https://crm.example/b")
    host.add_bot(3)
    host.change(2, notify_consecutive_failure_count=1)
    for query, expected in (
        ("q=３", [3]),
        ("q=SHOP", [1]),
        ("q=https://crm.example/x", [2]),
        ("q=token", []),
        ("show=failing", [2]),
        ("show=off", [3]),
        ("show=on", [2, 1]),
    ):
        assert listed(operator.get(f"{BOTS}?{query}")) == expected


def test_the_list_says_how_many_more_bots_there_are(operator, host, monkeypatch):
    monkeypatch.setattr("relay.console.frame.lists.PAGE_SIZE", 2)
    for bot in (9, 5, 7, 3, 1):
        host.add_bot(bot)
    assert "3 more" in words(operator.get(BOTS))


def test_nothing_else_can_be_written(admin_client, host):
    host.add_bot(1)
    for path in ("add/", "1/change/", "1/delete/"):
        assert admin_client.post(BOTS + path, {"endpoint_url": "https://x.example", "post": "yes"}).status_code == 403
    assert flip(admin_client, "endpoint_url", "on", only=1).status_code == 400
    assert host.setting(1, "endpoint_url") is None


@pytest.mark.mysql
@pytest.mark.e2e
def test_column_grants_are_enough(operator, site, host, receiver):
    host.add_bot(1, line=receiver.url())
    add_errors(host)
    written = "UPDATE (is_enabled, consecutive_failure_count) ON main.webhook_relay_setting"
    with narrow_account(site, "SELECT ON main.*", "SELECT ON callback.*", written):
        assert "Switched line off" in words(flip(operator, "line", "off", only=1))
        assert "Switched line on" in words(flip(operator, "line", "on", only=1))
        assert "garbled" in words(operator.get(f"{BOTS}1/change/"))
        assert "cannot be read" not in words(operator.get("/admin/"))
        assert "HOST_DATABASE_URL answered" in words(flip(operator, "lme", "off", only=1))


@pytest.mark.mysql
def test_a_url_that_is_not_unicode_is_shown_like_any_bad_one(operator, host):
    host.add_bot(7, line="")
    host.sql(f"UPDATE webhook_relay_setting SET endpoint_url = {HALF_A_PAIR}")
    if host.setting(7, "endpoint_url") is None:
        pytest.skip("this server cannot store such text")
    assert operator.get(BOTS).status_code == 200
    assert "a\ufffd" in operator.get(f"{BOTS}7/change/").text


@pytest.mark.mysql
def test_a_bot_that_the_host_has_locked_is_named_and_the_rest_are_switched(site, operator, host, receiver):
    for bot in (1, 2, 3):
        host.add_bot(bot, line=receiver.url())
    with site.host_server.connect("main") as slow:
        slow.begin()
        slow.cursor().execute("SELECT id FROM webhook_relay_setting WHERE bot_id = 2 FOR UPDATE")
        page = words(flip(operator, "line", "off", ids=[1, 2, 3]))
    assert "for bots 1, 3" in page
    assert "was not switched for bot 2. The host has locked" in page


def test_switching_off_asks_when_there_are_too_many_unseen_rows_to_count(operator, host, receiver, monkeypatch):
    monkeypatch.setattr(switches, "UNSEEN_LIMIT", 3)
    host.add_bot(1, line=receiver.url())
    for bot in (2, 2, 2, 1, 2, 2, 2):
        host.add_callbacks(bot)
    assert "An unknown number of source rows" in words(flip(operator, "line", "off", only=1))


@pytest.mark.mysql
def test_what_was_switched_before_a_database_error_is_in_the_history(operator, host, receiver):
    for bot in (1, 2, 3):
        host.add_bot(bot, line=receiver.url())
    host.sql(  # MySQL 5.7 would ignore a CHECK
        "CREATE TRIGGER refuse BEFORE UPDATE ON webhook_relay_setting FOR EACH ROW"
        " IF NEW.bot_id = 2 THEN SIGNAL SQLSTATE '45000'; END IF"
    )
    assert "was not switched for bots 2, 3. The database in HOST" in words(flip(operator, "line", "off", ids=[1, 2, 3]))
    assert "Bot 1 Channel line: on → off." in words(operator.get(HISTORY))


def test_a_bots_page_remembers_its_outages_and_links_to_their_rows(operator, host, receiver, engine, clock):
    host.add_bot(1, line=receiver.url())
    for failures in (2, 3):
        receiver.default = 503
        host.add_callbacks(1, numbered(failures))
        exhaust(engine, clock)
        assert "Every request has failed since" in words(operator.get(f"{BOTS}1/change/"))
        receiver.default = 200
        host.add_callbacks(1)
        engine.run()
        clock.advance(hours=1)
    run("relay_replay", Delivery.objects.earliest("pk").uuid, "--yes")
    engine.run()
    page = operator.get(f"{BOTS}1/change/")
    assert "Working normally" in words(page)
    assert "None yet" not in words(page)
    counts = re.findall(r'href="([^"]*until=[^"]*)">(\d+)</a>', page.text)
    assert [count for _, count in counts] == ["3", "3", "2", "1"]
    for link, count in counts:
        assert operator.get(html.unescape(link)).text.partition("<tbody>")[2].count("<tr") == int(count)
