"""Double-clicks every action of the admin, and follows every count to its list."""

from django.contrib.admin.models import LogEntry

from relay.console.frame.deleting import Delete
from relay.delivery.integration.registry import active_channels
from relay.delivery.models import Delivery
from relay.delivery.replays import replay_jobs
from relay.endpoints.models import Account
from tests.console.browsing import OVERVIEW
from tests.console.sample_data import fill
from tests.console.test_every_action import ACTIONS

# It reads the overview, the pages that this links to, and so on. Of one kind of address it reads a few.
READ_PAGES = """async () => {
  window.read = async (address) => new DOMParser().parseFromString(await (await fetch(address)).text(), "text/html");
  window.pages = new Map();
  const seen = new Set([location.pathname]), kinds = {};
  for (let next = [...seen]; next.length; ) {
    const addresses = next.splice(0), found = await Promise.all(addresses.map(read));
    for (const [number, page] of found.entries()) {
      pages.set(addresses[number], page);
      for (const link of page.querySelectorAll('#main a[href^="/admin/"]')) {
        const address = link.getAttribute("href"), kind = address.replace(/\\d+|\\?.*/g, "");
        if (seen.has(address) || /\\/(do|add|delete|history|password|export|body)\\//.test(address)) continue;
        seen.add(address);
        kinds[kind] = (kinds[kind] ?? 0) + 1;
        if (kinds[kind] <= 3) next.push(address);
      }
    }
  }
}"""
PAGES_WITH = """(selectors) =>
  selectors.map((selector) => [...pages].find(([address, page]) => page.querySelector(selector))?.[0])"""
COUNTS = """async () => {
  const counts = new Map();
  for (const page of pages.values()) {
    for (const link of page.querySelectorAll('#content a[href^="/admin/"][href*="/?"]:not([href*="/change/"])')) {
      const inText = link.textContent.match(/^([\\d,]+)(?![\\d,-]| (more|s|min|h|d)\\b)/);
      const address = link.getAttribute("href"), shown = (link.title.match(/: ([1-9]\\d*) /) ?? inText)?.[1];
      if (shown) counts.set(`${address} ${shown}`, [address, Number(shown)]);
    }
  }
  const listed = async (address) => (await read(address)).querySelectorAll("tbody tr:not(:has(.empty))").length;
  return Promise.all([...counts.values()].map(async ([address, shown]) => [address, shown, await listed(address)]));
}"""
# Each click is made at one point, and what it should hit is moved there. So nothing waits for scrolling.
POINT = (300, 200)
PUT_UNDER_POINTER = """([selectors, [x, y]]) => {
  document.querySelectorAll("[name=ids]").forEach((box) => (box.checked = true));
  const [target] = selectors.flatMap((selector) => [...document.querySelectorAll(selector)]);
  target.style.cssText = `position: fixed; z-index: 99; left: ${x - 8}px; top: ${y - 8}px; margin: 0`;
  window.wasClicked = false;
  addEventListener("click", () => (window.wasClicked = true));
  return target.contains(document.elementFromPoint(x, y));
}"""
# All pages of the admin load the same scripts and styles, so one's body can be shown in another, at less cost.
SHOW = """async (address) => {
  const page = new DOMParser().parseFromString(await (await fetch(address)).text(), "text/html");
  history.replaceState(null, "", address);
  document.body.replaceWith(page.body);
}"""
ANSWER = "#answer .tools button"


def double_click(page, selector):
    """Lets the second click land on a button of the page that follows. Returns how many forms were sent."""
    posts = []

    def count(request):
        posts.extend([request.url] * (request.method == "POST"))

    assert page.evaluate(PUT_UNDER_POINTER, [[selector], POINT]), selector
    page.evaluate("dispatchEvent(new Event('input'))")  # so that this is not the second click of the one before
    page.on("request", count)
    with page.expect_navigation(wait_until="domcontentloaded"):
        page.mouse.click(*POINT)
    if "/admin/" in page.url:
        assert page.evaluate(PUT_UNDER_POINTER, [[ANSWER, "#content .btn", "#site-name a"], POINT]), page.url
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        assert not page.evaluate("window.wasClicked"), page.url
    page.remove_listener("request", count)
    return len(posts)


def test_a_double_click_on_any_action_counts_once(page, origin, app, host, engine, clock):
    fill(app, host, engine, clock)
    page.set_viewport_size({"width": 400, "height": 250})  # painting takes most of a page's time
    page.goto(origin + OVERVIEW)
    page.evaluate(READ_PAGES)
    selectors = {}
    for pages, action in sorted(ACTIONS, key=lambda it: (issubclass(it[1], Delete), it[0].model is Account)):
        url = pages.url(action.name)
        on_row = [f'[{it}^="{pages.list_url()}"][{it}$="/do/{action.name}/"]' for it in ("href", "formaction")]
        selectors[url] = ", ".join([f'[formaction^="{url}"]', f'form[action^="{url}"] button', *on_row])
    addresses = dict(zip(selectors, page.evaluate(PAGES_WITH, list(selectors.values())), strict=True))
    assert [url for url, address in addresses.items() if not address] == []
    for url, selector in selectors.items():
        if "/admin/" not in page.url:
            page.goto(origin + OVERVIEW)
        page.evaluate(SHOW, addresses[url])
        entries = LogEntry.objects.count()
        assert double_click(page, selector) <= 1, url
        if page.evaluate("Boolean(document.getElementById('answer'))"):
            assert LogEntry.objects.count() == entries, url
            assert double_click(page, ANSWER) == 1, url


def test_every_count_links_to_as_many_rows(page, origin, app, host, engine, clock):
    fill(app, host, engine, clock)
    job = replay_jobs.create_for(Delivery.objects.filter(destination="line:12").values_list("pk", flat=True), "ann")
    list(replay_jobs.steps(job.pk, active_channels()))
    app.insert(app.customer())
    page.goto(origin + OVERVIEW)
    page.evaluate(READ_PAGES)
    counts = page.evaluate(COUNTS)
    assert len(counts) > 25
    assert [(address, shown, listed) for address, shown, listed in counts if shown != listed] == []
