"""Runs the commands of docs/runbooks.md. `systemctl` does nothing here, so a worker runs on through the restore."""

import re
import subprocess
import sys
from contextlib import ExitStack

import pytest

from relay.delivery import clock
from relay.delivery.health import timeline
from relay.demo.encryption import encrypt
from tests.conftest import FAST_SERVER_OPTIONS
from tests.e2e.moving.processes import start_hurried_worker
from tests.operations.outages import reconfigured
from tests.shipping.tools import program
from tests.support.host import DELIVERED, TAGS
from tests.support.servers import Server, copy_databases
from tests.support.site import ROOT, SECRET
from tests.support.waiting import wait_until

PAGE = (ROOT / "docs/runbooks.md").read_text()
NEW_KEY = "the key that the host changes to"
_FUNCTIONS = """
relay() { "$PYTHON" "$ROOT/manage.py" "$@"; }
systemctl() { :; }
editor() { printf '%s\\n' "$EDIT" >> "$RELAY_ENV_FILE"; }
client() { local name=$1 port=$PORT; shift; if [ "$1" = -h ]; then port=$NEW_PORT; shift 2; fi
  command "$name" --no-defaults -h 127.0.0.1 -P "$port" -u root "$@"; }
mysql() { client mysql "$@"; }
mysqldump() { client mysqldump "$@"; }
"""


def blocks(heading):
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^## |\Z)", PAGE, re.M | re.S)[1]
    return re.findall(r"```sh\n(.*?)```", section, re.S)


@pytest.mark.mysql
def test_the_runbooks(site, host, receiver, relay, tmp_path):
    def run(heading, number=0, edit=""):
        script = _FUNCTIONS + blocks("Runbooks")[0] + blocks(heading)[number]
        env = relay.environment | {"PYTHON": sys.executable, "ROOT": str(ROOT), "EDIT": edit}
        env |= {"PORT": str(old.port), "NEW_PORT": str(new.port)}
        command = ["bash", "-eo", "pipefail", "-c", script]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def send_a_tag(tag):
        host.add_tags(1, [tag])
        wait_until(lambda: set(host.flags(TAGS)) == {DELIVERED})

    program("mysqldump")
    host.add_bot(1, lme=receiver.url())
    with ExitStack() as stack:
        old, new = (Server(site.server.binary, tmp_path / name, FAST_SERVER_OPTIONS) for name in ("old", "new"))
        stack.callback(old.kill)
        stack.callback(new.kill)
        copy_databases(site.server, old, ["relay"])
        stack.enter_context(reconfigured("default", PORT=old.port))
        timeline.beat(clock.now())  # the copy is no restore
        (tmp_path / "env").write_text(
            f"DATABASE_URL={old.url('relay')}\nLARAVEL_APP_KEY={site.env['LARAVEL_APP_KEY']}\n"
        )
        relay.env |= {"RELAY_ENV_FILE": str(tmp_path / "env"), "DATABASE_URL": None, "LARAVEL_APP_KEY": None}
        worker = start_hurried_worker(relay)
        send_a_tag(1)

        before_backup = timeline.last_beat()
        run("Back up")
        after_backup = clock.now()
        send_a_tag(2)
        assert "revoked keys and portal links work again" in run("Restore")
        send_a_tag(3)
        assert before_backup <= timeline.open_loss()[0] <= after_backup
        assert "Nothing is known to be missing" in run("Restore", 1)
        assert int(run("Size the disk").split()[-1]) > 0
        worker.terminate()
        assert worker.wait(30) == 0

        new.run("CREATE DATABASE relay CHARACTER SET utf8mb4")
        run("Move to a new server", edit=f"DATABASE_URL={new.url('relay')}")
        old.kill()
        keys = f"LARAVEL_APP_KEY={NEW_KEY}\nLARAVEL_PREVIOUS_KEYS={site.env['LARAVEL_APP_KEY']}"
        run("Change the app key", edit=keys)
        host.change(1, signing_secret=encrypt(SECRET, NEW_KEY.encode()))
        relay.start()
        send_a_tag(4)
        assert new.run("SELECT lost_from FROM relay.relay_timeline") == [(None,)]
    assert [request.tag_ids for request in receiver.requests] == [[1], [2], [3], [4]]
    assert "Traceback" not in relay.log
