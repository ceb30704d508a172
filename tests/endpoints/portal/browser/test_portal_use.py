"""Using the portal in a browser: by keyboard, in a hurry, on a phone, and in each language."""

import pytest
from playwright.sync_api import expect

from relay.delivery.models import Delivery
from relay.endpoints.services import event_types
from relay.endpoints.services.callers import Caller

SCHEMA = {"type": "object", "examples": [{"order_id": 1042, "total": 5400, "currency": "JPY"}]}
GO_TO = "path => visit(path)"
FIND_VIOLATIONS = """async () => (await axe.run()).violations
    .map(({ id, nodes }) => `${id}: ${nodes.map((node) => node.html).join(" ")}`)"""


def tab_to(page, name):
    """Presses Tab until the control with this name has the focus."""
    focused_name = "() => (document.activeElement.labels?.[0] ?? document.activeElement).innerText.trim()"
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate(focused_name) == name:
            return
    pytest.fail(f"The keyboard does not reach {name}")


def test_a_new_customer_gets_a_first_delivery_by_keyboard_alone(page, link, customer, receiver, engine):
    page.goto(link(customer.account))
    expect(page.get_by_role("heading", name="No endpoints yet")).to_be_visible()
    tab_to(page, "Add an endpoint")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Add an endpoint")).to_be_focused()
    tab_to(page, "URL")
    page.keyboard.type("http://shop.test/in\n")
    field = page.get_by_label("URL", exact=True)
    expect(field).to_have_attribute("aria-invalid", "true")
    expect(field).to_be_focused()
    page.keyboard.press("Control+a")
    page.keyboard.type(f"{receiver.url('/in')}\n")
    expect(page.get_by_role("main")).to_contain_text("The endpoint was added")

    tab_to(page, "Send")
    page.keyboard.press("Enter")
    expect(page.locator("#result")).to_contain_text("Waiting")
    engine.run()
    expect(page.locator("#result")).to_contain_text("Delivered. Your server answered 200.")
    expect(page.locator("#health")).to_have_text("Working")
    expect(page.get_by_role("button", name="Send")).to_be_focused()


def test_a_double_click_sends_once_and_a_refusal_keeps_the_page(page, link, customer, monkeypatch):
    monkeypatch.setattr("relay.endpoints.services.limits.SENDS_A_MINUTE", 1)
    customer.register()
    page.goto(link(customer.account))
    page.get_by_role("link", name="127.0.0.1").click()
    page.get_by_role("button", name="Send").dblclick()
    expect(page.locator("#result")).to_contain_text("Waiting")
    page.reload()
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_role("alert")).to_contain_text("Try again in")
    expect(page.get_by_role("heading", name="Signing secret")).to_be_visible()
    assert Delivery.objects.count() == 1


def test_a_form_survives_a_lost_connection(page, link, customer, receiver):
    page.goto(link(customer.account))
    page.get_by_role("link", name="Add an endpoint").click()
    page.get_by_label("URL", exact=True).fill(receiver.url())
    page.route("**/endpoints/new", lambda route: route.abort(), times=1)
    page.get_by_role("button", name="Add the endpoint").click()
    expect(page.get_by_role("alert")).to_contain_text("The server did not answer")
    page.get_by_role("button", name="Add the endpoint").click()
    expect(page.get_by_role("main")).to_contain_text("The endpoint was added")


@pytest.fixture
def paths(app, customer, receiver, engine):
    """Every kind of page, for a customer with one endpoint that works, one that fails and one that is off."""
    event_types.change(Caller.of_command(), "order.paid", {"schemas": {"1": SCHEMA}})
    customer.register("/orders", description="Orders")
    failing, off = customer.register(f"/{'long' * 40}", events=["order.*"]), customer.register("/gone")
    receiver.answers |= {f"/{'long' * 40}": lambda request: request.reply(503, body=b"Back soon"), "/gone": 410}
    app.publish(customer)
    engine.run()
    one = f"endpoints/{failing.id}"
    return [
        *("", "endpoints/new", one, f"endpoints/{off.id}"),
        *(f"{one}/{name}" for name in ("edit", "delete", "secret", "secret/roll", "recover")),
        *("deliveries", f"deliveries/{failing.deliveries()[0]['id']}"),
        *("event-types", "event-types/order.paid", "guide", "keys", "missing"),
    ]


@pytest.mark.parametrize(
    ("language", "width", "theme"), [("en", 1280, "light"), ("ja", 390, "dark"), ("vi", 390, "light")]
)
def test_every_page_is_accessible_and_fits(page, link, customer, paths, node_folder, language, width, theme):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=theme)
    page.goto(f"{link(customer.account)}&language={language}")
    expect(page.get_by_role("main")).to_be_visible()
    page.evaluate((node_folder / "node_modules/axe-core/axe.min.js").read_text() + "; null")
    problems = {}
    for path in paths:
        page.evaluate(GO_TO, f"/portal/{path}")
        assert page.locator("html").get_attribute("lang") == language
        problems[path] = page.evaluate(FIND_VIOLATIONS)
        if page.evaluate("document.documentElement.scrollWidth") > width:
            problems[path].append("It scrolls sideways")
    assert {path: found for path, found in problems.items() if found} == {}
