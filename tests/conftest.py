"""Each test process gets a site of its own. `docs/contributing.md` lists the variables that choose its servers."""

import gc
import os

import django.conf
import pytest

from tests.support.processes import Relay
from tests.support.receiver import Receiver
from tests.support.servers import find_mariadb
from tests.support.site import ROOT, Site

SITE = pytest.StashKey[Site]()
# Commits still reach the operating system, so they survive a killed server.
FAST_SERVER_OPTIONS = (
    "--innodb-flush-log-at-trx-commit=2",
    "--innodb-doublewrite=0",
    "--loose-sync-binlog=0",
    "--performance-schema=OFF",
)
# `.ci/run` repeats the tests in these paths, as well as those marked `e2e`. Each key is a marker.
REPEATED = {
    # What depends most on the Python version (TLS, URLs, JSON), plain SQL, and a sample of each kind of page and API.
    "newest": (
        "tests/transport/",
        "tests/settings/test_mail.py",
        "tests/release/",
        "tests/console/test_overview.py",
        "tests/delivery/queue/",
        "tests/endpoints/contracts/test_wire.py",
        "tests/endpoints/formats/",
        "tests/endpoints/platform_api/test_lists.py",
        "tests/endpoints/portal/test_access.py",
        "tests/endpoints/publishing/test_ways_in.py",
        "tests/lme/catch_up/test_superseded.py",
    ),
    # Plain SQL on the host's tables that no end-to-end test reaches.
    "oldest_host": ("tests/lme/trace/", "tests/lme/catch_up/test_superseded.py"),
}


def server_binary():
    chosen = os.environ.get("TEST_SERVER")
    return None if chosen == "sqlite" else chosen or find_mariadb() or None


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    assert [path for paths in REPEATED.values() for path in paths if not (ROOT / path).exists()] == []
    is_xdist_controller = config.getoption("numprocesses", None) and not hasattr(config, "workerinput")
    if not is_xdist_controller:
        config.stash[SITE] = site = Site(server_binary(), os.environ.get("TEST_HOST_SERVER"), FAST_SERVER_OPTIONS)
        config.add_cleanup(site.close)


def pytest_itemcollected(item):
    for marker, paths in REPEATED.items():
        if item.nodeid.startswith(paths):
            item.add_marker(marker)


def pytest_collection_finish():
    # Everything is imported by now. Each full garbage collection would otherwise go through all of it again.
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("mysql") and not server_binary():
        pytest.skip("needs MariaDB (Debian: apt install mariadb-server libmariadb-dev pkg-config)")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("TEST_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Skipped, though TEST_NO_SKIPS is set: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def site(request, django_db_blocker):
    django_db_blocker.unblock()
    site = request.config.stash[SITE]
    site.migrate()
    django.conf.settings.SECURE_SSL_REDIRECT = False  # the test client speaks plain HTTP
    return site


@pytest.fixture(scope="session")
def node_folder():
    """The folder whose `node_modules` holds the packages of `tests/node/package.json`."""
    folder = ROOT / "tests/node"
    if not (folder / "node_modules").is_dir():
        pytest.skip("needs Node and its packages (scripts/test installs them, as does `npm ci --prefix tests/node`)")
    return folder


@pytest.fixture
def db(site):
    """Replaces pytest-django's: what a test writes is committed, so that other processes see it."""
    site.reset()


@pytest.fixture
def host(db):
    from tests.support.host import Host

    return Host()


@pytest.fixture
def receiver(site, settings):
    receiver = Receiver(site.authority)
    settings.RELAY_ALLOWED_PORTS = [receiver.port]
    yield receiver
    receiver.close()


@pytest.fixture
def relay(db, receiver, tmp_path):
    timing = {"RELAY_LME_TIMEOUT_SECONDS": "5", "RELAY_LME_RETRY_SECONDS": "0.2", "RELAY_POLL_SECONDS": "0.05"}
    relay = Relay(tmp_path, RELAY_ALLOWED_PORTS=str(receiver.port), **timing)
    yield relay
    relay.close()
    print(relay.log[-5000:])


@pytest.fixture
def engine(db):
    from tests.support.engine import Engine

    return Engine()


@pytest.fixture
def clock(monkeypatch):
    from tests.support.engine import Clock

    clock = Clock()
    monkeypatch.setattr("relay.delivery.clock.now", clock)
    return clock


@pytest.fixture
def operator(db):
    """A test client that is logged in to the admin, in the group Operator."""
    from tests.console.browsing import log_in

    return log_in("Operator")


@pytest.fixture
def mail_server(settings):
    from tests.support import mail

    yield from mail.serve(settings)
