"""Three Galera nodes on loopback, behind HAProxy as `deploy/galera` sets it up."""

import re
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from tests.support.servers import DATABASES, Server, copy_databases
from tests.support.site import ROOT
from tests.support.waiting import unused_port, wait_until

PROVIDER = "/usr/lib/galera/libgalera_smm.so"
HAPROXY = shutil.which("haproxy", path="/usr/sbin:/usr/bin")
QUICK_TIMING = "evs.keepalive_period=PT0.3S;evs.suspect_timeout=PT1.5S;evs.join_retrans_period=PT0.3S"


class Cluster:
    """`timing` shortens the seconds for which the nodes wait for one that has died."""

    def __init__(self, source, options=(), timing=""):
        self._ports, self._timing = [unused_port() for _ in range(3)], timing
        self.port, self._haproxy = unused_port(), None
        self.nodes, self._folder = [], Path(tempfile.mkdtemp(prefix="galera-"))
        self._folder.chmod(0o711)
        try:
            self._start_nodes(source, options)
            self._start_haproxy(self._folder)
        except BaseException:
            self.close()
            raise

    def _start_nodes(self, source, options):
        # Galera's transfers between nodes do not work under root.
        new_node = partial(Server, source.binary, options=options, user="mysql")
        self.nodes.append(first := new_node(self._folder / "node0"))
        copy_databases(source, first, DATABASES)
        first.run("CREATE USER haproxy")
        first.stop()
        first.start(*self._options(0), "--wsrep-new-cluster")
        first.stop()
        # A node that starts with a copy of the first one's files needs no transfer of the whole state.
        self.nodes += [new_node(self._folder / f"node{n}", copy_of=first) for n in (1, 2)]
        first.start(*self._options(0), "--wsrep-new-cluster")
        with ThreadPoolExecutor() as threads:
            list(threads.map(self._join, (1, 2)))

    def url(self, database):
        return f"mysql://root@127.0.0.1:{self.port}/{database}"

    @property
    def active(self):
        """The node that HAProxy leads to."""
        return wait_until(self._find_active)

    def rejoin(self, node):
        """Starts a killed node as its service does: from the position that its files hold."""
        number = self.nodes.index(node)
        recovery = subprocess.run(node.command(*self._options(number), "--wsrep-recover"), capture_output=True)
        position = re.search(r"Recovered position: ([\w-]+:-?\d+)", recovery.stderr.decode())[1]
        self._join(number, f"--wsrep-start-position={position}")

    def close(self):
        if self._haproxy:
            self._haproxy.terminate()
            self._haproxy.wait()
        for node in self.nodes:
            node.kill()
        shutil.rmtree(self._folder)

    def _join(self, number, *options):
        node = self.nodes[number]
        node.start(*self._options(number), *options)
        wait_until(lambda: node.run("SHOW STATUS LIKE 'wsrep_local_state_comment'")[0][1] == "Synced", 120)

    def _options(self, number):
        addresses = [f"127.0.0.1:{port}" for port in self._ports]
        provider = f"gmcast.listen_addr=tcp://{addresses[number]};ist.recv_addr=127.0.0.1:{unused_port()}"
        return [
            "--wsrep-on=ON",
            f"--wsrep-provider={PROVIDER}",
            f"--wsrep-cluster-address=gcomm://{','.join(addresses)}",
            f"--wsrep-node-address={addresses[number]}",
            f"--wsrep-node-name=node{number}",
            f"--wsrep-sst-receive-address=127.0.0.1:{unused_port()}",
            f"--wsrep-provider-options={provider};pc.recovery=false;pc.linger=PT0.1S;{self._timing}",
            "--binlog-format=ROW",
            "--innodb-autoinc-lock-mode=2",
            "--wsrep-sync-wait=1",
        ]

    def _start_haproxy(self, folder):
        text = (ROOT / "deploy/galera/haproxy.cfg").read_text()
        changes = {f"10.0.0.{n}:3306": f"127.0.0.1:{node.port}" for n, node in enumerate(self.nodes, 1)}
        changes |= {":3307": f":{self.port}", "/usr/local/bin": str(ROOT / "deploy/galera")}
        for old, new in changes.items():
            assert old in text
            text = text.replace(old, new)
        (folder / "haproxy.cfg").write_text(text)
        self._haproxy = subprocess.Popen([HAPROXY, "-db", "-q", "-f", folder / "haproxy.cfg"])
        wait_until(self._find_active)

    def _find_active(self):
        import MySQLdb

        with suppress(MySQLdb.Error), MySQLdb.connect(host="127.0.0.1", port=self.port, user="root") as session:
            cursor = session.cursor()
            cursor.execute("SELECT @@port")
            (port,) = cursor.fetchone()
            return next(node for node in self.nodes if node.port == port)
        return None
