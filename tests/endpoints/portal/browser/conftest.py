"""Chromium with third-party cookies blocked, the portal on 127.0.0.1, and an app that frames it on localhost."""

import json
import shutil
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium")
BLOCK_THIRD_PARTY_COOKIES = {"profile": {"cookie_controls_mode": 1, "block_third_party_cookies": True}}


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("needs Chromium (Debian: apt install chromium)")
    profile = tmp_path_factory.mktemp("profile")
    (profile / "Default").mkdir()
    (profile / "Default/Preferences").write_text(json.dumps(BLOCK_THIRD_PARTY_COOKIES))
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Playwright runs an event loop in this thread
        options = {"executable_path": CHROMIUM, "locale": "en-US", "timezone_id": "Asia/Tokyo"}
        with playwright.chromium.launch_persistent_context(profile, **options) as context:
            context.set_default_timeout(15_000)
            yield context


@pytest.fixture
def origin(app, settings):
    """Serves the relay from this process, so that a test can change its settings and its clock."""
    from relay.demo import services

    settings.ALLOWED_HOSTS = ["127.0.0.1", "testserver"]
    server = services.web_server(0)
    with services.serving(server):
        yield f"http://127.0.0.1:{server.server_port}"


@pytest.fixture
def link(origin):
    from relay.endpoints.services import links
    from tests.endpoints.portal.visiting import grant

    return lambda account, *capabilities: links.link(grant(account, *capabilities), origin)


@pytest.fixture
def page(chromium, origin):
    """A tab. The test fails if a script throws an error, or if the page breaks its Content-Security-Policy."""
    page, faults = chromium.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "-src " in line.text and faults.append(line.text))
    yield page
    for tab in chromium.pages[1:]:
        tab.close()
    assert faults == []


class _FramingPage(BaseHTTPRequestHandler):
    def do_GET(self):
        sources = parse_qs(urlsplit(self.path).query).get("src", [])
        frames = "".join(f'<iframe title="Webhooks" width="900" height="700" src="{it}"></iframe>' for it in sources)
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(f"<!doctype html><title>The app</title>{frames}".encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def app_origin(settings):
    """Its page shows each `src` of its query in an iframe."""
    from relay.demo import services

    server = ThreadingHTTPServer(("127.0.0.1", 0), _FramingPage)
    settings.RELAY_PORTAL_FRAME_ORIGINS = [f"http://localhost:{server.server_port}"]
    with services.serving(server):
        yield settings.RELAY_PORTAL_FRAME_ORIGINS[0]
