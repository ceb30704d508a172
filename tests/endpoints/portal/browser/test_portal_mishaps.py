"""Double clicks, Back, a lost network and slow tabs, in a browser."""

import inspect
import re

import pytest
from playwright.sync_api import expect

from relay.delivery.models import Delivery, ReplayJob
from relay.endpoints.models import ApiKey, Endpoint
from relay.endpoints.portal import urls

# Puts something that would act under the pointer, wherever that is.
COVER_THE_PAGE = """() => {
    const box = Object.assign(document.createElement("input"), { type: "checkbox", id: "cover" });
    box.style.cssText = "position: fixed; inset: 0; width: 100vw; height: 100vh; z-index: 9";
    document.querySelector("main").append(box);
}"""


def double_click(page, control):
    """Clicks twice in one place. The second click comes once the next page shows."""
    control.scroll_into_view_if_needed()
    box, old_page = control.bounding_box(), page.query_selector("main")
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.up()
    page.wait_for_function("old => !old.isConnected", arg=old_page)
    page.evaluate(COVER_THE_PAGE)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    assert not page.locator("#cover").is_checked()
    page.locator("#cover").evaluate("box => box.remove()")
    page.mouse.click(1, 1)


def methods_of(view):
    """Returns the methods that were given to the view's `page` decorator."""
    respond = inspect.unwrap(view, stop=lambda function: "methods" in function.__code__.co_freevars)
    return inspect.getclosurevars(respond).nonlocals.get("methods", ())


@pytest.fixture
def timers(page):
    """Lets a test skip the waits of the page's script. Use it before the page is opened."""
    page.add_init_script("""
        const pending = new Map(), [set, clear] = [setTimeout, clearTimeout];
        window.setTimeout = (call, wait, ...values) => {
            const run = () => { pending.delete(id); call(...values); }, id = set(run, wait);
            pending.set(id, { run, wait });
            return id;
        };
        window.clearTimeout = (id) => { pending.delete(id); clear(id); };
        window.skip = (most) => [...pending].filter(([, it]) => it.wait <= most)
            .map(([id, it]) => (clear(id), it.run()));
    """)
    return lambda seconds: page.wait_for_function("most => skip(most).length", arg=seconds * 1000)


def test_a_double_click_on_any_action_acts_once(page, link, app, customer, receiver, engine):
    posted = []
    page.on("request", lambda request: request.method == "POST" and posted.append(request.url))

    def press(*names):
        for name in names:
            double_click(page, page.locator("a, button").filter(has_text=re.compile(f"^{name}$")).last)

    app.publish(customer, "order.sent")
    page.goto(link(customer.account))
    press("Add an endpoint")
    page.get_by_label("URL", exact=True).fill(receiver.url("/in"))
    press("Add the endpoint", "Edit")
    page.get_by_label("Description").fill("Orders")
    press("Save", "Send", "Show the secret", "Roll the secret", "Roll the secret", ".*/in", "Switch off", "Switch off")
    assert len(Endpoint.objects.get().old_secrets) == 1
    app.publish(customer)
    engine.run()
    press("Switch on", "Recover failed deliveries", r"Resend \d deliveries")
    engine.run()
    press(".*/in", "Send past events", "Send these events")
    engine.run()
    press("Deliveries", "order.paid", "Resend now", "API keys")
    page.get_by_label("Name").fill("CI")
    press("Issue a key", "Back to your keys", "Revoke", "Revoke the key")
    press("Endpoints", ".*/in", "Delete", "Delete the endpoint", "Sign out")

    assert (Delivery.objects.count(), ReplayJob.objects.count(), ApiKey.objects.filter(name="CI").count()) == (3, 2, 1)
    actions = [route for route in urls.urlpatterns if route.name and "POST" in methods_of(route.callback)]
    times_posted = {it.name: sum(bool(it.resolve(url.partition("/portal/")[2])) for url in posted) for it in actions}
    assert set(times_posted.values()) == {1}, times_posted


def test_holding_enter_sends_one_example(page, link, customer):
    hook = customer.register()
    page.goto(link(customer.account).replace("#", f"endpoints/{hook.id}#"))
    page.get_by_role("button", name="Send").focus()
    page.keyboard.down("Enter")
    expect(page.locator("#result")).to_be_visible()
    page.keyboard.down("Enter")
    assert page.locator("#portal").get_attribute("aria-busy") is None
    assert Delivery.objects.count() == 1


def test_a_form_that_still_shows_after_a_failed_back_does_what_it_says(page, link, customer):
    hook = customer.register()
    page.goto(link(customer.account).replace("#", f"endpoints/{hook.id}/delete#"))
    expect(page.get_by_role("heading", name="Delete this endpoint?")).to_be_visible()
    page.evaluate("path => visit(path)", f"/portal/endpoints/{hook.id}/switch-off")
    page.route("**/delete", lambda route: route.abort(), times=1)
    page.evaluate("history.back()")
    expect(page.get_by_role("alert")).to_contain_text("The server did not answer")
    assert page.url.endswith("/switch-off")
    page.get_by_role("button", name="Switch off").click()
    expect(page.get_by_role("main")).to_contain_text("The endpoint is off")


def test_an_empty_list_fills_and_says_when_it_cannot_update(page, timers, link, app, customer, engine):
    customer.register()
    page.goto(link(customer.account).replace("#", "deliveries#"))
    expect(page.get_by_role("heading", name="No deliveries yet")).to_be_visible()
    expect(page.get_by_text("Updated at")).to_be_visible()
    page.route("**/deliveries", lambda route: route.abort(), times=1)
    timers(5)
    expect(page.get_by_text("This page is not updating now")).to_be_visible()
    app.publish(customer)
    engine.run()
    timers(5)
    expect(page.get_by_role("link", name="order.paid")).to_be_visible()
    expect(page.get_by_text("This page is not updating now")).to_be_hidden()
    expect(page.locator("#offline")).to_be_hidden()


def test_a_first_page_that_could_not_be_loaded_comes_with_the_network(page, link, customer):
    def drop_the_scripts_request(route):
        route.abort() if route.request.resource_type == "fetch" else route.continue_()

    page.route("**/portal/", drop_the_scripts_request, times=2)
    page.goto(link(customer.account))
    expect(page.locator("#offline")).to_be_visible()
    page.evaluate("dispatchEvent(new Event('online'))")
    expect(page.get_by_role("heading", name="No endpoints yet")).to_be_visible()
    expect(page.locator("#offline")).to_be_hidden()


def test_changing_the_language_keeps_what_was_typed(page, link, customer, receiver):
    hook = customer.register("/old")
    page.goto(link(customer.account).replace("#", f"endpoints/{hook.id}/edit#"))
    page.get_by_label("Description").fill("Half done")
    page.get_by_label("All event types").uncheck()
    page.get_by_label("order.paid").check()
    hook.patch(url=receiver.url("/new"))
    page.get_by_role("button", name="日本語").click()
    page.get_by_role("button", name="保存").click()
    expect(page.locator("#health")).to_be_visible()
    page.evaluate("localStorage.clear()")
    saved = hook.get()
    assert (saved["description"], saved["events"], saved["url"]) == ("Half done", ["order.paid"], receiver.url("/new"))


def test_long_urls_that_differ_only_in_the_middle_are_told_apart(page, link, customer):
    for middle in "ab":
        customer.register(f"/{'x' * 130}{middle}{'y' * 130}")
    page.goto(link(customer.account))
    expect(page.locator("a.title")).to_have_count(2)
    assert len(set(page.locator("a.title").all_inner_texts())) == 2
    page.get_by_role("link", name="Deliveries").click()
    expect(page.locator("#id_endpoint option")).to_have_count(3)
    assert len(set(page.locator("#id_endpoint option").all_inner_texts())) == 3


def test_a_new_tab_opens_however_late_the_first_hands_over(page, timers, link, customer, origin):
    first = page.context.new_page()
    first.goto(link(customer.account))
    address = first.get_by_role("link", name="Deliveries").get_attribute("href")
    first.evaluate("""() => {
        const post = otherTabs.postMessage.bind(otherTabs);
        otherTabs.postMessage = (message) => (window.answer = () => post(message));
    }""")
    page.goto(origin + address)
    timers(3)
    expect(page.get_by_role("heading", level=1)).to_have_text("Open this page from your account")
    first.evaluate("answer()")
    expect(page.get_by_role("heading", name="No deliveries yet")).to_be_visible()
