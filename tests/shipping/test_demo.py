import os
import re
import signal
import socket
import subprocess
import sys

import pytest
import requests
from django.core.management import CommandError, call_command

from tests.shipping.tools import output, program
from tests.support.site import ROOT
from tests.support.waiting import wait_until


@pytest.fixture
def start(tmp_path):
    """Starts the demo among a broken `.env` and settings that name other databases."""
    started = []
    (tmp_path / "tmp").mkdir()
    (tmp_path / ".env").write_text("DATABASE_URL='never closed")
    real = dict.fromkeys(("DATABASE_URL", "HOST_DATABASE_URL"), f"sqlite:///{tmp_path}/real.sqlite3")
    env = os.environ | real | {"RELAY_ENV_FILE": ".env", "RELAY_CHANNELS": "none", "TMPDIR": str(tmp_path / "tmp")}

    def start(*options):
        with (tmp_path / "printed").open("w") as printed:
            command = [sys.executable, ROOT / "manage.py", "relay_demo", *options]
            started.append(subprocess.Popen(command, cwd=tmp_path, env=env, stdout=printed, stderr=printed))
        return started[0]

    yield start
    started[0].terminate()
    started[0].wait(60)
    assert sorted(path.name for path in tmp_path.rglob("*")) == [".env", "printed", "tmp"]


def descendants(pid):
    parents = [tuple(map(int, line.split())) for line in output(program("ps"), "-A", "-o", "pid=,ppid=").splitlines()]
    found = [pid]
    for parent in found:
        found += [child for child, its_parent in parents if its_parent == parent]
    return found[1:]


def running(pids):
    states = (line.split() for line in output(program("ps"), "-A", "-o", "pid=,stat=").splitlines())
    return [pid for pid, state in states if int(pid) in pids and not state.startswith("Z")]


def test_a_visit(start, tmp_path):
    def printed(pattern):
        def found():
            text = (tmp_path / "printed").read_text()
            assert demo.poll() is None, text
            return re.search(pattern, text, re.DOTALL)

        return wait_until(found, 120)

    curl = program("curl")
    with socket.create_server(("127.0.0.1", 0)) as busy:
        demo = start("--port", str(port := busy.getsockname()[1]))
        admin, user, password, line = printed(r"Admin +(\S+).*User +(\S+).*Password +(\S+).*\ncurl ([^\n]+)\n").groups()
    assert re.fullmatch(rf"http://127\.0\.0\.1:(?!{port}/)\d+/admin/", admin)

    browser = requests.Session()
    browser.trust_env = False
    login = browser.get(admin)
    form = {"username": user, "password": password, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
    assert browser.post(login.url, form).url == admin
    output("sh", "-c", f"{curl} --fail --noproxy '*' {line}")
    printed(r"Your app +svix +1 +200 +verified +message\.attempt\.exhausted.*recovered by itself")
    printed(r"200 +verified +order\.paid")

    # A worker, and a cluster that has started processes of its own.
    children = wait_until(lambda: len(found := descendants(demo.pid)) > 2 and found)
    demo.send_signal(signal.SIGINT)
    assert (demo.wait(60), running(children)) == (0, [])
    assert not re.search(r"\b(Traceback|WARNING|ERROR|WRONG)\b", (tmp_path / "printed").read_text())


def test_it_can_be_stopped_while_it_starts(start, tmp_path):
    demo = start("--once")
    children = wait_until(lambda: descendants(demo.pid), 120)
    demo.terminate()
    assert (demo.wait(60), running(children)) == (1, [])
    assert (tmp_path / "printed").read_text().endswith("The demo was stopped before its round ended.\n")


def test_it_refuses_databases_that_it_did_not_make(host):
    host.add_bot(1)
    with pytest.raises(CommandError, match="only on databases of its own"):
        call_command("relay_demo", "--once")
    assert host.sql("SELECT id FROM bots") == [(1,)]
