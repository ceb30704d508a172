"""A primary and its replica behind one address, as a managed service offers them."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.servers import DATABASES, Server, copy_databases
from tests.support.tcp_proxy import TcpProxy
from tests.support.waiting import wait_until

_LOGGING = ("--log-bin=binlog", "--relay-log=relaylog", "--binlog-format=ROW", "--log-slave-updates")


class Pair:
    """The address leads each new connection to the primary. Open ones stay where they are, as with a name in DNS."""

    def __init__(self, source, folder, options=()):
        def start(number):
            server = Server(source.binary, folder / f"server{number}", [*options, *_LOGGING, f"--server-id={number}"])
            copy_databases(source, server, DATABASES)
            # `read_only` does not bind root.
            server.run("CREATE USER app", *(f"GRANT ALL ON {name}.* TO app" for name in DATABASES))
            return server

        with ThreadPoolExecutor() as threads:
            self.primary, self.replica = threads.map(start, (1, 2))
        self.address = TcpProxy(self.primary.port)
        self._follow(*self._position())

    def url(self, database):
        return f"mysql://app@127.0.0.1:{self.address.port}/{database}"

    def switch_over(self):
        """A planned change. Nothing is lost, and the old primary keeps its connections as a replica."""
        self.primary.run(f"SET GLOBAL {'read_only' if self.primary.is_mariadb else 'super_read_only'} = 1")
        self.stop_replicating()
        self._follow(*self._promote())

    def stop_replicating(self):
        """Lets the replica catch up, and cuts it off. What the primary commits from now on is not on it."""
        log, position = self._position()
        wait_until(lambda: self.replica.run(f"SELECT MASTER_POS_WAIT('{log}', {position}, 1)")[0][0] not in (None, -1))
        self.replica.run("STOP REPLICA")

    def fail_over(self):
        """The primary falls silent, and the replica takes over with what it has."""
        self.address.silent_targets.add(self.primary.port)
        self._promote()

    def close(self):
        self.address.close()
        self.primary.kill()
        self.replica.kill()

    def _promote(self):
        """Returns where the new primary's log stood before its first client came."""
        self.primary, self.replica = self.replica, self.primary
        self.primary.run("RESET REPLICA ALL", "SET GLOBAL read_only = 0")
        position, self.address.target = self._position(), self.primary.port
        return position

    def _follow(self, log, position):
        source = f"SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {self.primary.port}, SOURCE_USER = 'root'"
        change = f"CHANGE REPLICATION SOURCE TO {source}, SOURCE_LOG_FILE = '{log}', SOURCE_LOG_POS = {position}"
        if self.replica.is_mariadb:
            change = change.replace("REPLICATION SOURCE", "MASTER").replace("SOURCE_", "MASTER_")
        self.replica.run("SET GLOBAL read_only = 1", change, "START REPLICA")

    def _position(self):
        return self.primary.run("SHOW MASTER STATUS" if self.primary.is_mariadb else "SHOW BINARY LOG STATUS")[0][:2]
