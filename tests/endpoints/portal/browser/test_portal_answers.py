"""What the portal says about deliveries is true, and each count leads to a list of just those."""

import re
import uuid

import pytest
from playwright.sync_api import expect

from relay.delivery.models import Delivery

ROWS = "#deliveries a.title"


@pytest.fixture
def go(page, link, customer):
    page.goto(link(customer.account))
    expect(page.get_by_role("main")).to_be_visible()
    return lambda path: page.evaluate("path => visit(path)", f"/portal/{path}")


def miss(app, hook, **fields):
    """Publishes an event while the endpoint is off, so that its delivery fails for good."""
    hook.patch(enabled=False)
    app.publish(hook.customer, **fields)
    hook.patch(enabled=True)


def test_an_event_is_found_by_its_own_id_however_much_that_looks_like_a_uuid(page, go, app, customer):
    customer.register()
    for own_id in (uuid.uuid4().hex, str(uuid.uuid4()).upper()):
        event = app.publish(customer, event_id=own_id)
        go("deliveries")
        page.get_by_label("Id or ordering key").fill(f" {own_id} ")
        page.keyboard.press("Enter")
        expect(page.locator(".facts")).to_contain_text(event + own_id)


def test_an_ordering_key_finds_its_deliveries(page, go, app, customer):
    customer.register()
    for key in ("注文 🎉a", "注文 🎉a", "注文 🎉A", None):
        app.publish(customer, ordering_key=key)
    go("deliveries")
    page.get_by_label("Id or ordering key").fill(page.locator("#deliveries code").last.inner_text())
    page.keyboard.press("Enter")
    expect(page.locator(ROWS)).to_have_count(2)


def test_a_recovery_counts_both_outages_and_what_was_overtaken(page, go, app, customer, engine, clock):
    hook = customer.register()
    miss(app, hook, ordering_key="order-7")
    clock.advance(minutes=10)
    app.publish(customer, ordering_key="order-7")
    engine.run()
    clock.advance(minutes=10)
    miss(app, hook)
    go(f"endpoints/{hook.id}/recover")
    expect(page.get_by_role("main")).to_contain_text(re.compile("2 deliveries have failed.*Overtaken: 1", re.DOTALL))


def test_a_resend_that_fails_shows_its_result_and_is_listed_as_failed(page, go, app, customer, receiver, engine):
    hook = customer.register()
    app.publish(customer)
    engine.run()
    receiver.default = 404
    go(f"deliveries/{hook.deliveries()[0]['id']}")
    page.get_by_role("button", name="Resend now").click()
    expect(page.locator("#status")).to_have_text("Waiting")
    engine.run()
    expect(page.locator("#outcome")).to_contain_text("The resend failed: Not found (404)")
    go("deliveries?status=failed")
    expect(page.locator("#deliveries")).to_contain_text(re.compile("Will retry.*The resend failed", re.DOTALL))


@pytest.mark.parametrize(
    ("ordered", "key", "reason"), [(True, None, "gets its events in order"), (False, "order-7", "same ordering key")]
)
def test_what_waits_names_the_one_ahead_and_goes_once_the_url_is_fixed(
    page, go, app, customer, receiver, engine, ordered, key, reason
):
    hook, receiver.answers["/typo"] = customer.register("/typo", ordered=ordered), 404
    for _ in range(2):
        app.publish(customer, ordering_key=key)
        engine.run()
    go(f"endpoints/{hook.id}")
    expect(page.locator("#recent li").first).to_contain_text(re.compile(f"{key or ''}.*{reason}", re.DOTALL))
    page.locator("#recent a.title").first.click()
    page.get_by_role("button", name="Resend now").click()
    expect(page.locator("main > .notice.idle")).to_contain_text("cannot be sent yet")
    page.get_by_role("link", name="The one ahead").click()
    expect(page.locator(".facts")).to_contain_text(Delivery.objects.earliest("pk").uuid)

    go(f"endpoints/{hook.id}/edit")
    page.get_by_label("URL", exact=True).fill(receiver.url("/right"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("main")).to_contain_text("go to the new URL now")
    engine.run()
    assert hook.statuses() == ["succeeded"] * 2


def test_every_count_leads_to_a_list_of_that_many(page, go, app, customer, receiver, engine, clock):
    hook, _other = customer.register(), customer.register("/other")
    miss(app, hook)
    clock.advance(minutes=30)
    since = clock().isoformat().replace("+", "%2B")
    miss(app, hook)
    app.publish(customer)
    engine.run()
    receiver.default = 500
    app.publish(customer)
    engine.run()
    for _ in range(3):
        app.publish(customer)

    counts = {}
    for path in ("recover", f"recover?since={since}", "switch-off", "delete"):
        go(f"endpoints/{hook.id}/{path}")
        counts[path] = int(re.search(r"(\d+) deliveries", page.get_by_role("main").inner_text())[1])
        page.get_by_role("link", name=re.compile("See .* deliveries")).click()
        expect(page.locator(ROWS)).to_have_count(counts[path])
        page.mouse.click(1, 1)  # or the next click, in the same place, would be the second of a double click
    assert list(counts.values()) == [3, 2, 4, 4]
