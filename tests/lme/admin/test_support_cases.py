"""An operator closes three support cases in a browser, each from the front page."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.console.browsing import log_in
from tests.endpoints.conftest import app, no_real_names
from tests.endpoints.portal.browser.conftest import chromium, origin
from tests.lme.catch_up.steps import REMOVE, events, fail_for_good, pass_minutes, settle
from tests.support.host import DELIVERED, SKIPPED, TAGS, ago

__all__ = ["app", "chromium", "no_real_names", "origin"]


@pytest.fixture
def page(chromium, origin):
    """The tab of an operator who may read bodies. The test fails on an error of a script or of the server."""
    session = log_in("Operator", "view_body").cookies["sessionid"].value
    chromium.add_cookies([{"name": "sessionid", "value": session, "url": origin}])
    page, faults = chromium.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("response", lambda response: response.status < 400 or faults.append(response.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def outage(host, receiver, engine, clock):
    """Bot 12's request that adds tags 7 and 8 has failed for good."""
    host.add_bot(12, lme=receiver.url("/hook"))
    host.add_tags(12, [7, 8])
    fail_for_good(engine, clock, receiver)


def come_back_and_remove_tag_7(host, receiver, engine):
    receiver.default = 200
    host.add_tags(12, [7], action=REMOVE)
    settle(engine)


def test_our_server_was_down_and_it_heals_itself(outage, page, origin, host, receiver, engine, clock, settings):
    settings.RELAY_LME_CATCH_UP = timedelta(hours=24)
    pass_minutes(engine, clock, 1)
    page.goto(origin)
    panel = page.locator("#catching-up")
    expect(panel).to_contain_text("Down since")
    panel.get_by_role("link", name="Bot 12 · lme").click()
    expect(page.get_by_text("Next try at")).to_be_visible()

    come_back_and_remove_tag_7(host, receiver, engine)
    page.reload()
    expect(page.get_by_text("deliveries caught up: 1, given up: 0. Superseded events left out: 1")).to_be_visible()
    assert events(receiver.requests[-2:]) == [("remove", 7), ("add", 8)]


def test_our_server_was_down_and_the_operator_replays(outage, page, origin, host, receiver, engine):
    come_back_and_remove_tag_7(host, receiver, engine)
    page.goto(origin)
    page.get_by_role("link", name="Bot 12 · lme").first.click()
    page.get_by_role("link", name="Replay what failed…").click()
    expect(page.get_by_label("Send superseded events too")).not_to_be_checked()
    expect(page.locator("form .note")).to_contain_text("1 ")
    page.get_by_role("button", name="Replay 1 delivery").click()
    page.wait_for_url("**/change/")
    engine.run()
    assert events(receiver.requests) == [("remove", 7), ("add", 8)]
    assert host.flags(TAGS) == [SKIPPED, DELIVERED, DELIVERED]


def test_this_friend_was_tagged_and_we_never_got_it(page, origin, host, receiver, engine):
    host.add_bot(12, lme=receiver.url("/hook"))
    host.change(12, notify_is_enabled=0)
    host.add_tags(12, [7], line_user_id=3, created_at=ago(hours=2))
    host.add_tags(12, [8], line_user_id=4, created_at=ago(hours=2))
    engine.run()
    page.goto(origin)
    page.get_by_role("link", name="Trace", exact=True).click()
    for label, typed in {"Bot": "12", "Friend": " U3 ", "From": ago(hours=2.1)[:16], "To": ago(hours=1.9)[:16]}.items():
        page.get_by_label(label, exact=True).fill(typed)
    page.keyboard.press("Enter")
    row = page.locator("#content tbody tr")
    expect(row).to_contain_text("The reason at that time: The channel is off.")

    trace = page.url
    page.get_by_role("link", name="Bot 12", exact=True).click()
    page.get_by_role("switch", name="lme for bot 12").click()
    expect(page.get_by_text("Switched lme on")).to_be_visible()
    page.goto(trace)
    page.get_by_role("button", name="Send skipped rows…").click()
    expect(page.get_by_role("heading", name="Send 1 skipped row after all?")).to_be_visible()
    page.get_by_role("button", name="Send them").click()
    expect(row).to_contain_text("Waiting")
    engine.run()
    page.reload()
    expect(row).to_contain_text(f"in request {receiver.requests[0].delivery_id}")
    assert events(receiver.requests) == [("add", 7)]


def test_we_changed_our_server_does_it_work_now(page, origin, host, receiver):
    host.add_bot(12, lme=receiver.url("/new"))
    receiver.default = lambda request: request.reply(404, body=b"<h1>No route for /new</h1>")
    page.goto(origin)
    page.get_by_role("link", name="Bot settings").click()
    page.get_by_role("link", name="Bot 12", exact=True).click()
    page.get_by_role("button", name="Send a test on lme").click()
    expect(page.get_by_text("failed: HTTP 404")).to_be_visible()
    expect(page.get_by_text("<h1>No route for /new</h1>")).to_be_visible()
    receiver.default = 200
    page.get_by_role("button", name="Send a test on lme").click()
    expect(page.get_by_text("The test on lme arrived: HTTP 200")).to_be_visible()
    assert (len(receiver.requests), host.errors()) == (2, [])
