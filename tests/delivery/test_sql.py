import random
import sqlite3
from contextlib import closing

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import connections

from relay.delivery import sql


def test_another_kind_of_database_is_refused(db, monkeypatch):
    monkeypatch.setattr(connections["default"], "vendor", "postgresql")
    with pytest.raises(ImproperlyConfigured, match=r"is postgresql\. Only MySQL, MariaDB and SQLite"):
        sql.is_mysql()


def test_runs_of_ids_become_ranges_that_hold_the_same_ids():
    dice = random.Random(1)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE t (id)")
        database.executemany("INSERT INTO t VALUES (?)", [(pk,) for pk in range(300)])
        for share in (0, 0.1, 0.9, 0.95, 0.99, 1) * 5:
            ids = [pk for pk in range(5, 295) if dice.random() < share]
            found = database.execute(f"SELECT id FROM t WHERE {sql.among('id', ids[::-1])} ORDER BY id")
            assert [pk for (pk,) in found] == ids
    assert sql.among("id", [*range(1, 101), 500]) == "(id BETWEEN 1 AND 100 OR id IN (500))"
