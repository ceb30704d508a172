"""What only a browser shows: keys, double clicks, pages that refresh themselves, and a phone's screen."""

import re

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from relay.delivery.models import Delivery, Queued
from relay.endpoints.models import ApiKey
from tests.console.browsing import BOTS, DELIVERIES, OVERVIEW
from tests.console.sample_data import fill
from tests.endpoints.app import Caller
from tests.operations.history import add_deliveries

PHONE = {"width": 390, "height": 844}
OFF_SCREEN = """() => [...document.querySelectorAll("#content :is(td, dd, .btn, .badge, input, select, textarea)")]
    .filter((element) => element.offsetWidth > 1 && element.getBoundingClientRect().right > innerWidth + 1)
    .map((element) => element.outerHTML.slice(0, 120))"""
SQUEEZED = """() => [...document.querySelectorAll("#content :is(.filter select, td .badge)")]
    .filter((element) => {
      const { offsetWidth } = element;
      element.style.width = "max-content";
      return element.offsetWidth > offsetWidth;
    })
    .map((element) => element.name ?? element.textContent)"""


def test_enter_in_a_list_fires_no_action(page, origin, host):
    host.add_bot(1)
    add_deliveries()
    posted = []
    page.on("request", lambda request: request.method == "POST" and posted.append(request.url))
    for address in (DELIVERIES, BOTS, "/admin/endpoints/apikey/"):
        page.goto(origin + address)
        row = page.locator("[name=ids]").first
        row.check()
        row.press("Enter")
        page.locator("[name=q]").press("Enter")
        page.wait_for_url(re.compile(r"\?q="))
    assert posted == []
    assert Queued.objects.count() == 1


def test_a_double_click_and_a_reload_add_one_key_and_keep_showing_it(page, origin, app):
    customer = app.customer()
    page.goto(f"{origin}/admin/endpoints/apikey/?account={customer.id}")
    page.get_by_role("link", name="Add", exact=True).click()
    page.locator("[value='webhooks:read']").check()
    page.get_by_role("button", name="Save", exact=True).dblclick(delay=15)
    secret = page.locator("#shown-once").inner_text()
    page.reload()
    expect(page.locator("#shown-once")).to_have_text(secret)
    assert ApiKey.objects.filter(account=customer.account).count() == 2
    assert Caller(secret).get("/v1/webhooks") == {"data": []}


@pytest.mark.parametrize("is_platform", [False, True])
def test_back_and_the_same_form_again_issue_no_second_key(page, origin, app, is_platform):
    customer = app.customer()
    keys = ApiKey.objects.count()
    page.goto(f"{origin}/admin/endpoints/apikey/add/?account={'' if is_platform else customer.id}")
    for steps_back in (0, 1 + is_platform):
        for _ in range(steps_back):
            page.go_back()
        page.locator("[name=platform]").set_checked(is_platform)
        page.locator("[value='events:write']" if is_platform else "[value='webhooks:read']").check()
        page.get_by_role("button", name="Save", exact=True).press("Enter")
        if is_platform:
            page.get_by_role("button", name="Save the platform key").press("Enter")
        expect(page.locator("#shown-once")).to_be_visible()
    assert ApiKey.objects.count() == keys + 1


def test_back_after_an_action_shows_its_list_with_a_true_count(page, origin):
    add_deliveries(2)
    page.goto(origin + DELIVERIES)
    page.locator("[name=ids]").first.check()
    page.get_by_role("button", name="Cancel…").click()
    page.get_by_role("button", name="Cancel deliveries").click()
    expect(page.get_by_text("1 delivery was cancelled")).to_be_visible()
    for _ in range(2):
        page.go_back()
        expect(page.get_by_text("Ticked rows: 0")).to_be_visible()
        assert page.locator("[name=ids]:checked, form:not([action])").count() == 0


def test_the_overview_says_when_it_can_no_longer_refresh(page, origin):
    page.clock.install()
    page.goto(origin + OVERVIEW)
    line = page.get_by_role("status")
    expect(line).to_contain_text("Updated at 2")
    page.route("**/admin/", lambda route: route.abort())
    page.clock.run_for(10_000)
    expect(line).to_contain_text("The server does not answer")
    page.unroute("**/admin/")
    page.clock.run_for(10_000)
    expect(line).to_contain_text("Updated at")
    Session.objects.all().delete()
    page.clock.run_for(10_000)
    expect(line).to_contain_text("Your login has ended")


def test_the_overview_refreshes_its_figures_and_keeps_what_is_typed(page, origin):
    page.clock.install()
    page.goto(origin + OVERVIEW)
    search = page.get_by_label("Destination, customer, URL or id")
    search.press_sequentially("endpoint 1")
    add_deliveries(3)
    page.clock.run_for(10_000)
    expect(page.get_by_role("link", name="3 Waiting")).to_be_visible()
    expect(search).to_have_value("endpoint 1")
    expect(search).to_be_focused()


def test_every_list_and_its_first_row_fit_a_phone(page, origin, app, host, engine, clock):
    fill(app, host, engine, clock)
    Delivery.objects.update(detail="x" * 200)
    page.set_viewport_size(PHONE)
    page.goto(origin + OVERVIEW)
    addresses = page.locator("#nav-sidebar a").evaluate_all("links => links.map((link) => link.href)")
    lists = len(addresses)
    addresses += [f"{origin}/admin/endpoints/{model}/add/" for model in ("endpoint", "apikey")]
    for number, address in enumerate(addresses):
        page.goto(address)
        assert page.evaluate(OFF_SCREEN) == [], address
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], address
        if number < lists:
            addresses += page.locator("tbody a").evaluate_all("links => links.slice(0, 1).map((link) => link.href)")
    assert len(addresses) > lists + 10


def test_filters_and_badges_have_room_for_vietnamese(page, origin, app, host, engine, clock):
    fill(app, host, engine, clock)
    page.context.add_cookies([{"name": "django_language", "value": "vi", "url": origin}])
    page.set_viewport_size({"width": 1280, "height": 700})
    page.goto(origin + OVERVIEW)
    for address in page.locator("#nav-sidebar a").evaluate_all("links => links.map((link) => link.href)"):
        page.goto(address)
        assert page.evaluate(SQUEEZED) == [], address
        assert page.evaluate("document.documentElement.scrollWidth") <= 1280, address
