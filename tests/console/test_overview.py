import html
import re

import pytest
from django.db import connections
from django.test.utils import CaptureQueriesContext

from relay.delivery.history import erasure
from relay.delivery.integration.registry import active_channels
from relay.delivery.models import Delivery
from relay.delivery.queue import controls
from relay.delivery.replays.replay import replay
from relay.lme.models import BotSetting
from relay.operations import cluster
from tests.console.browsing import BOTS, DELIVERIES, ERRORS, HISTORY, OVERVIEW, PAUSES, REPLAYS, listed, words
from tests.operations.history import add_deliveries, add_errors, add_worker, exhaust
from tests.operations.outages import down
from tests.support.host import ago


def test_it_warns_until_workers_and_the_cluster_run(operator, clock):
    page = words(operator.get(OVERVIEW))
    assert "No worker is alive. Nothing is lost" in page
    assert "The task cluster is not running" in page
    add_worker("line, endpoint")
    assert "No worker serves lme" in words(operator.get(OVERVIEW))
    add_worker()
    cluster.beat()
    assert 'role="alert"' not in operator.get(OVERVIEW).text
    clock.advance(minutes=4)
    assert operator.get(OVERVIEW).text.count('role="alert"') == 2


def test_every_figure_links_to_as_many_rows(operator, host, receiver, engine, clock):
    host.add_bot(1, line=receiver.url("/ok"), lme=receiver.url("/ok"))
    host.add_bot(2, line=receiver.url("/gone"))
    host.add_bot(3, line=receiver.url("/ok"))
    host.change(1, signing_secret=None)
    receiver.answers["/gone"] = 404
    controls.pause("line:3")
    for bot, count in ((1, 4), (2, 3), (3, 5)):
        host.add_callbacks(bot, ["{}"] * count)
    host.add_tags(1)
    exhaust(engine, clock)
    page = operator.get(OVERVIEW)
    assert "6 Waiting deliveries 1 Held deliveries 4 Delivered in 24 hours 3 Failed in 24 hours" in words(page)
    assert "Bot 2 · line 3 0 Not found (404)" in words(page)
    assert "1 delivery is held. The bot has no signing secret" in words(page)
    figures = re.findall(
        r'href="([^"]*state=[^"]*)"(?:>(?:<b[^>]*>)?| title="\d+:\d+: (?!0))(\d+)(?:<| \w+")', page.text
    )
    assert len(figures) > 20
    for link, figure in figures:
        assert len(listed(operator.get(html.unescape(link)))) == int(figure), link
    replay(list(Delivery.objects.filter(state="failed").values_list("pk", flat=True)), active_channels())
    assert "Bot 2 · line 3 0 Not found (404)" in words(operator.get(OVERVIEW))


def test_erased_deliveries_leave_the_totals(operator, host, receiver, engine, clock):
    receiver.answers["/gone"] = 404
    for bot, path in ((1, "/ok"), (2, "/gone"), (3, "/ok")):
        host.add_bot(bot, line=receiver.url(path))
        host.add_callbacks(bot, ["{}", "{}"])
    exhaust(engine, clock)
    replay([Delivery.objects.filter(state="failed").earliest("pk").pk], active_channels())
    assert "4 Delivered in 24 hours 2 Failed in 24 hours" in words(operator.get(OVERVIEW))
    for destination in ("line:1", "line:2"):
        list(erasure.erase_destination(destination))
    assert "2 Delivered in 24 hours 0 Failed in 24 hours" in words(operator.get(OVERVIEW))


def test_a_table_that_awaits_its_baseline_is_shown_with_its_rows(operator, host):
    host.add_tags(7, created_at=ago(days=400))
    assert "Awaiting a baseline: tag_history" in words(operator.get(OVERVIEW))
    assert "1 Bot 7" in words(operator.get(f"{DELIVERIES}unseen/?source=tag_history"))


@pytest.mark.parametrize(("alias", "setting"), [("host", "HOST_DATABASE_URL"), ("callback", "CALLBACK_DATABASE_URL")])
def test_pages_answer_while_a_host_database_is_down(operator, site, host, alias, setting):
    host.add_bot(1)
    (delivery,) = add_deliveries()
    with down(site, alias):
        assert f"A database cannot be read. The database in {setting}" in words(operator.get(OVERVIEW))
        assert listed(operator.get(f"{DELIVERIES}?q=1")) == [delivery]
        assert "row 1000" in words(operator.get(f"{DELIVERIES}{delivery}/change/"))
        for path in (ERRORS, f"{ERRORS}export/", BOTS, f"{BOTS}1/change/"):
            assert (setting.encode() in operator.get(path).getvalue()) == (alias == "host")


def test_a_host_table_that_cannot_be_read_is_named_at_the_top(operator, monkeypatch):
    monkeypatch.setattr(BotSetting._meta, "db_table", "no_settings")
    assert re.search(r"A database cannot be read\. .*no_settings.* Live workers", words(operator.get(OVERVIEW)))


def test_a_missing_column_is_named(operator, settings):
    settings.RELAY_FLAG_COLUMN = "status_callback"
    assert "tag_history has no column status_callback" in words(operator.get(OVERVIEW))


def test_with_no_channels_nothing_touches_the_host(admin_client, settings):
    settings.RELAY_CHANNELS = []
    (delivery,) = add_deliveries(cause="dns")
    for alias in ("host", "callback"):
        connections[alias].close()
    for path in (OVERVIEW, f"{DELIVERIES}?row=1", f"{DELIVERIES}{delivery}/change/", PAUSES, REPLAYS, HISTORY):
        page = admin_client.get(path)
        assert "L Message" not in words(page)
        assert "/admin/lme/" not in page.text
    for path in (BOTS, f"{BOTS}1/change/", f"{BOTS}1/history/", ERRORS, f"{ERRORS}export/", "/admin/lme/"):
        assert admin_client.get(path).status_code == 404
    assert connections["host"].connection is connections["callback"].connection is None


def test_more_rows_take_no_more_queries(operator, host):
    def grow(bots):
        for bot in bots:
            host.add_bot(bot, line="https://127.0.0.1/")
            add_deliveries(3, f"line:{bot}", "dns")
            add_deliveries(3, f"line:{bot}")
            add_errors(host, 3, bot_id=bot)
            controls.pause(f"line:{bot}")

    def queries(path):
        with CaptureQueriesContext(connections["default"]) as own, CaptureQueriesContext(connections["host"]) as hosts:
            words(operator.get(path))
        return len(own), len(hosts)

    paths = [OVERVIEW, DELIVERIES, f"{DELIVERIES}?state=pending", ERRORS, BOTS, f"{BOTS}1/change/", PAUSES]
    grow(range(1, 19))  # over one page, so that the rest is counted
    few = list(map(queries, paths))
    grow(range(19, 30))
    assert list(map(queries, paths)) == few
