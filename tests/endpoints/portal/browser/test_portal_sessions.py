"""Getting into the portal and out of it, in a browser."""

from urllib.parse import urlencode

from playwright.sync_api import expect

from relay.endpoints.services import links
from tests.endpoints.portal.visiting import platform

SETS_A_COOKIE = "() => { document.cookie = 'probe=1; SameSite=None; Secure'; return document.cookie !== '' }"


def show_in_frames(page, app_origin, *sources):
    page.goto(f"{app_origin}/?{urlencode({'src': sources}, doseq=True)}")
    return [page.frame_locator("iframe").nth(number) for number in range(len(sources))]


def test_the_token_leaves_the_address_and_travels_only_in_a_header(page, link, customer, origin, caplog):
    customer.register()
    url, requests = link(customer.account), []
    page.on("request", lambda request: requests.append(request))
    page.goto(url)
    page.get_by_role("link", name="127.0.0.1").click()
    expect(page.get_by_role("heading", name="Signing secret")).to_be_visible()
    page.reload()
    expect(page.get_by_role("heading", name="Signing secret")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("heading", name="Endpoints")).to_be_visible()

    token = url.partition("=")[2]
    assert page.url == f"{origin}/portal/"
    assert all(request.url.startswith(origin) and not request.headers.get("referer") for request in requests)
    assert token not in caplog.text + page.content() + "".join(request.url.partition("#")[0] for request in requests)
    assert page.context.cookies() == []


def test_two_customers_in_frames_of_another_site_do_not_mix(page, link, app, customer, app_origin, receiver, engine):
    other = app.customer(name="Other Shop")
    first, second = show_in_frames(page, app_origin, link(customer.account), link(other.account))
    for frame, target in ((first, "/first"), (second, "/second")):
        frame.get_by_role("link", name="Add an endpoint").click()
        frame.get_by_label("URL", exact=True).fill(receiver.url(target))
    assert not page.frames[1].evaluate(SETS_A_COOKIE)
    for frame in (first, second):
        frame.get_by_role("button", name="Add the endpoint").click()
        expect(frame.get_by_role("main")).to_contain_text("The endpoint was added")
    assert [it.account.endpoints.get().url for it in (customer, other)] == [
        receiver.url(target) for target in ("/first", "/second")
    ]

    page.frames[1].evaluate("location.reload()")
    expect(first.get_by_role("main")).not_to_contain_text("The endpoint was added")
    expect(first.get_by_role("banner")).to_contain_text("Acme Trading")
    first.get_by_role("link", name="Show the secret").click()
    first.get_by_role("button", name="Copy").click()
    expect(first.get_by_role("button", name="Copied")).to_be_visible()
    second.get_by_role("button", name="Tiếng Việt").click()
    expect(second.locator("html")).to_have_attribute("lang", "vi")


def test_a_site_that_is_not_listed_cannot_frame_it(page, link, customer, app_origin, settings):
    settings.RELAY_PORTAL_FRAME_ORIGINS = ["https://app.test"]
    with page.expect_console_message(lambda line: "frame-ancestors" in line.text):
        (frame,) = show_in_frames(page, app_origin, link(customer.account))
    expect(frame.get_by_text("Acme Trading")).to_have_count(0)


def test_a_new_tab_keeps_the_customer_of_the_tab_that_opened_it(page, link, app, customer, origin):
    page.goto(link(customer.account))
    other_tab = page.context.new_page()
    other_tab.goto(link(app.customer(name="Other Shop").account))
    expect(other_tab.get_by_role("banner")).to_contain_text("Other Shop")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Deliveries").click(modifiers=["Control"])
    expect(opened.value.get_by_role("banner")).to_contain_text("Acme Trading")

    typed = page.context.new_page()
    typed.goto(f"{origin}/portal/")
    expect(typed.get_by_role("heading", level=1)).to_have_text("Open this page from your account")


def test_a_second_link_in_the_same_tab_replaces_the_first(page, link, app, customer):
    page.goto(link(customer.account))
    expect(page.get_by_role("banner")).to_contain_text("Acme Trading")
    page.goto(link(app.customer(name="Other Shop").account))
    expect(page.get_by_role("banner")).to_contain_text("Other Shop")
    assert "key=" not in page.url


def test_a_read_only_link_offers_no_action(page, link, customer):
    customer.register()
    page.goto(link(customer.account, links.READ_ONLY))
    page.get_by_role("link", name="127.0.0.1").click()
    expect(page.get_by_role("main")).to_contain_text("Your link does not allow you to see it")
    expect(page.get_by_role("banner")).to_contain_text("Read-only")
    expect(page.get_by_role("main").locator("button, .button")).to_have_count(0)


def test_an_open_page_is_cleared_once_its_link_has_ended(page, link, customer, app_origin, settings):
    settings.RELAY_PORTAL_RETURN_URL = f"{app_origin}/return"
    customer.register("/private-path")
    (frame,) = show_in_frames(page, app_origin, link(customer.account))
    expect(frame.get_by_role("main")).to_contain_text("/private-path")
    links.end_all(platform(customer.account))
    page.frames[1].evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(frame.get_by_role("heading", level=1)).to_have_text("This link has been ended")
    assert not [text for text in ("private-path", "Acme Trading") if text in page.frames[1].content()]
    frame.get_by_role("link", name="Get a new link").click()
    page.wait_for_url(f"{app_origin}/return")


def test_going_back_after_signing_out_shows_nothing(page, link, customer):
    page.goto(link(customer.account))
    page.get_by_role("link", name="Deliveries").click()
    expect(page.get_by_role("heading", name="No deliveries yet")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("You have signed out")
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_have_text("This link has been ended")
