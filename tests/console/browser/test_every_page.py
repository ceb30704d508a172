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
  const queue = [location.pathname], kinds = {};
  for (const address of queue) {
    pages.set(address, await read(address));
    for (const link of pages.get(address).querySelectorAll('#main a[href^="/admin/"]')) {
      const next = link.getAttribute("href"), kind = next.replace(/\\d+|\\?.*/g, "");
      if (queue.includes(next) || /\\/(do|add|delete|history|password|export|body)\\//.test(next)) continue;
      kinds[kind] = (kinds[kind] ?? 0) + 1;
      if (kinds[kind] <= 3) queue.push(next);
    }
  }
}"""
PAGE_WITH = "(selector) => [...pages].find(([address, page]) => page.querySelector(selector))?.[0]"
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
PUT_UNDER_POINTER = """([x, y]) => {
  const [button] = ["#answer button", "#content .btn", ".menu a"].flatMap((it) => [...document.querySelectorAll(it)]);
  button.dataset.style = button.style.cssText;
  button.style.cssText = `position: fixed; z-index: 99; left: ${x - 10}px; top: ${y - 10}px`;
  window.moved = button;
}"""


def double_click(page, target):
    """Lets the second click land on a button of the page that follows. Returns how many forms were sent."""
    posts = []

    def count(request):
        posts.extend([request.url] * (request.method == "POST"))

    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.click(1, 1)  # so that this is not taken for the second click of the one before
    page.on("request", count)
    with page.expect_navigation():
        page.mouse.click(x, y)
    if "/admin/" in page.url:
        page.evaluate(PUT_UNDER_POINTER, [x, y])
        page.evaluate("addEventListener('click', () => (window.wasClicked = true))")
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        assert not page.evaluate("window.wasClicked"), page.url
        page.evaluate("moved.style.cssText = moved.dataset.style")
    page.remove_listener("request", count)
    return len(posts)


def test_a_double_click_on_any_action_counts_once(page, origin, app, host, engine, clock):
    fill(app, host, engine, clock)
    page.goto(origin + OVERVIEW)
    page.evaluate(READ_PAGES)
    ways = []
    for pages, action in sorted(ACTIONS, key=lambda it: (issubclass(it[1], Delete), it[0].model is Account)):
        url = pages.url(action.name)
        on_row = [f'[{it}^="{pages.list_url()}"][{it}$="/do/{action.name}/"]' for it in ("href", "formaction")]
        selector = ", ".join([f'[formaction^="{url}"]', f'form[action^="{url}"] button', *on_row])
        ways.append((url, selector, page.evaluate(PAGE_WITH, selector)))
    assert [url for url, _, address in ways if not address] == []
    for url, selector, address in ways:
        page.goto(origin + address)
        page.evaluate("document.querySelectorAll('[name=ids]').forEach((box) => (box.checked = true))")
        entries = LogEntry.objects.count()
        assert double_click(page, page.locator(selector).first) <= 1, url
        if page.locator("#answer").count():
            assert LogEntry.objects.count() == entries, url
            assert double_click(page, page.locator("#answer button").first) == 1, url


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
