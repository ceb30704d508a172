"""Throwaway MariaDB and MySQL servers on loopback."""

import os
import shutil
import subprocess
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

from tests.support.waiting import unused_port, wait_until

DATABASES = ("relay", "main", "callback")


def find_mariadb():
    """Returns the path of MariaDB's server, or None if it or the driver is not installed."""
    return find_spec("MySQLdb") and shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")


def copy_databases(source, target, databases):
    """Creates these databases on the target, with the source's tables and rows."""
    for database in databases:
        target.run(f"DROP DATABASE IF EXISTS {database}", f"CREATE DATABASE {database}")
        with source.connect(database) as old, target.connect(database) as new:
            read, write = old.cursor(), new.cursor()
            read.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")
            write.execute("SET foreign_key_checks = 0")
            read.execute("SHOW TABLES")
            for (table,) in read.fetchall():
                read.execute(f"SHOW CREATE TABLE {table}")
                write.execute(read.fetchone()[1])
                read.execute(f"SHOW COLUMNS FROM {table} WHERE extra NOT LIKE '% GENERATED'")
                names = [f"`{column[0]}`" for column in read.fetchall()]
                read.execute(f"SELECT {', '.join(names)} FROM {table}")
                marks = ", ".join(["%s"] * len(names))
                write.executemany(f"INSERT INTO {table} ({', '.join(names)}) VALUES ({marks})", read.fetchall())


class Server:
    """Creates a server's files in `folder`, and starts it on a free port. A copy of a stopped one is not started."""

    def __init__(self, binary, folder, options=(), copy_of=None, user="root"):
        self.binary, self.port, self.process = binary, unused_port(), None
        self._folder = Path(folder)
        self._folder.mkdir(parents=True)
        self._base = ["--no-defaults", f"--datadir={self._folder}/data", *([f"--user={user}"] * (os.geteuid() == 0))]
        self._base.append(f"--tmpdir={self._folder}")  # a server that starts deletes the temporary tables it finds
        self._options = options
        if copy_of:
            shutil.copytree(copy_of._folder / "data", self._folder / "data")
        if os.geteuid() == 0:
            subprocess.run(["chown", "-R", user, self._folder], check=True)
        if copy_of:
            return
        if self.is_mariadb:
            installer = [
                "mariadb-install-db",
                *self._base,
                "--auth-root-authentication-method=normal",
                "--skip-test-db",
            ]
        else:
            installer = [binary, *self._base, "--initialize-insecure"]
        subprocess.run(installer, check=True, capture_output=True)
        self.start()

    def command(self, *extra_options):
        listening = [f"--port={self.port}", "--bind-address=127.0.0.1", f"--socket={self._folder}/socket"]
        defaults = ["--loose-mysqlx=OFF", "--character-set-server=utf8mb4", "--default-time-zone=+00:00"]
        return [self.binary, *self._base, *listening, *defaults, *self._options, *extra_options]

    def start(self, *extra_options):
        with (self._folder / "log").open("ab") as log:
            self.process = subprocess.Popen(self.command(*extra_options), stdout=log, stderr=log)
        wait_until(self._is_up, 120)

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    @property
    def is_mariadb(self):
        return "mariadb" in Path(self.binary).name

    @contextmanager
    def restarted_with(self, *options):
        """Runs the server with options that cannot be set while it is up."""
        self._restart(*options)
        try:
            yield
        finally:
            self._restart()

    @contextmanager
    def set_globally(self, variable, value):
        """Sets a server variable for the connections that are opened meanwhile."""
        ((before,),) = self.run(f"SELECT @@GLOBAL.{variable}")
        self.run(f"SET GLOBAL {variable} = {value!r}")
        try:
            yield
        finally:
            self.run(f"SET GLOBAL {variable} = {before!r}")

    def connect(self, database="mysql"):
        import MySQLdb

        options = {"host": "127.0.0.1", "port": self.port, "user": "root", "charset": "utf8mb4", "autocommit": True}
        return closing(MySQLdb.connect(database=database, **options))

    def run(self, *statements):
        """Returns the last statement's rows."""
        with self.connect() as connection:
            cursor = connection.cursor()
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall())

    def url(self, database, account="root"):
        return f"mysql://{account}@127.0.0.1:{self.port}/{database}"

    def _restart(self, *options):
        self.kill()
        self.start(*options)

    def _is_up(self):
        import MySQLdb

        if self.process.poll() is not None:
            raise RuntimeError((self._folder / "log").read_text(errors="replace")[-2000:])
        try:
            return self.run("SELECT 1")
        except MySQLdb.OperationalError:
            return False
