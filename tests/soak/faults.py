"""Where the databases are, and what is done to them and to the workers."""

import time
from collections import defaultdict
from contextlib import suppress

from tests.support.galera import Cluster
from tests.support.replication import Pair
from tests.support.waiting import wait_until

WORKERS = 2
SETTINGS = {"default": "DATABASE_URL", "host": "HOST_DATABASE_URL", "callback": "CALLBACK_DATABASE_URL"}


class OneServer:
    """All three databases on one server, which crashes."""

    def __init__(self, site, folder):
        self.server = site.server
        self.urls = {}
        """The aliases that are not on the site's own server."""
        self.lost_periods = []
        """The start and the end of each period whose commits a failover has lost."""

    def faults(self):
        return {"database crash": self.crash, "purge of all connections": self.purge_connections}

    def last_faults(self):
        return {}

    def crash(self):
        self.server.kill()
        time.sleep(0.5)
        self.server.start()

    def purge_connections(self):
        import MySQLdb

        for (session,) in self.server.run("SELECT id FROM information_schema.processlist WHERE db <> 'mysql'"):
            with suppress(MySQLdb.Error):  # it may have ended meanwhile
                self.server.run(f"KILL {session}")

    def close(self):
        pass


class Replicas(OneServer):
    """The relay's database on a primary with a replica. The host's stay on a server that crashes."""

    def __init__(self, site, folder):
        super().__init__(site, folder)
        self._pair = Pair(site.server, folder)
        self.urls = {"default": self._pair.url("relay")}

    def faults(self):
        return super().faults() | {"switchover": self._pair.switch_over}

    def last_faults(self):
        """It leaves no replica, so it comes once."""
        return {"silent failover that loses 2 s": self.lose_commits}

    def lose_commits(self):
        start = time.time()
        self._pair.stop_replicating()
        time.sleep(2)
        self._pair.fail_over()
        self.lost_periods.append((start, time.time()))

    def close(self):
        self._pair.close()


class Galera(OneServer):
    """All three databases on three nodes."""

    def __init__(self, site, folder):
        super().__init__(site, folder)
        self._cluster = Cluster(site.server)
        self.urls = dict(zip(SETTINGS, map(self._cluster.url, ("relay", "main", "callback")), strict=True))

    def faults(self):
        return {"death and rejoining of the active node": self.kill_active_node}

    def kill_active_node(self):
        (node := self._cluster.active).kill()
        time.sleep(10)
        self._cluster.rejoin(node)
        time.sleep(3)  # for HAProxy to see it

    def close(self):
        self._cluster.close()


LAYOUTS = {"one": OneServer, "replicas": Replicas, "galera": Galera}


def make_faults(layout, relay, receiver, chance, seconds):
    """Starts the workers, and makes each fault at least once. Returns, for each fault, when it began each time."""

    def kill_worker():
        workers.pop(chance.randrange(WORKERS)).kill()
        workers.append(relay.start())

    def make(name, fault):
        time.sleep(chance.uniform(1.5, 3.5))
        made[name].append(time.time())
        fault()
        # So that each silence has one cause. There may be no work left, though.
        with suppress(TimeoutError):
            seen = len(receiver.requests)
            wait_until(lambda: len(receiver.requests) > seen, 3)

    workers, made = [relay.start() for _ in range(WORKERS)], defaultdict(list)
    wait_until(lambda: receiver.requests, 120)
    faults = [("killed worker", kill_worker)] * 2 + list(layout.faults().items())
    stop_at = time.monotonic() + seconds * 0.6
    while not made or time.monotonic() < stop_at:
        for name, fault in chance.sample(faults, len(faults)):
            make(name, fault)
    for name, fault in layout.last_faults().items():
        make(name, fault)
    return made
