"""Reads the sources within a time limit, so that status and metrics answer while a database hangs.

A query cannot be interrupted, so each database beside our own is read in a thread that nobody has to wait for.
The connection's own timeouts end that thread later.
"""

import threading
from collections.abc import Collection
from dataclasses import dataclass, field
from time import monotonic

from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, DatabaseError, connections
from django.utils import translation
from django.utils.translation import gettext as _

from relay import languages
from relay.delivery.integration.channel import Source, Stuck, Unseen
from relay.delivery.integration.registry import active_channels
from relay.operations import databases

UNSEEN_LIMIT = 10_000
"""Source rows are counted no further, to limit the load on the host."""


@dataclass(frozen=True)
class Reading:
    """What one source reported."""

    unseen: Unseen = field(default_factory=Unseen)
    stuck: Stuck | None = None
    awaits_baseline: bool = False
    problem: str = ""
    """Why the source could not be read."""


def read(sources: Collection[Source], seconds: float) -> tuple[dict[str, Reading], dict[str, str]]:
    """Returns a reading for each source, and for each database's setting why it cannot be reached ("" if it can)."""
    readers = [_DatabaseReader(alias, sources, seconds) for alias in databases.in_use()]
    for reader in readers:
        reader.start()
    readings = {source.name: _read(source) for source in sources if source.database == DEFAULT_DB_ALIAS}
    problems: dict[str, str] = {}
    for reader in readers:
        reader.wait()
        readings |= reader.readings
        problems[reader.setting] = problems.get(reader.setting) or reader.problem
    return {source.name: readings[source.name] for source in sources}, problems


class _DatabaseReader(threading.Thread):
    """Reads the sources in one database. What it has not read yet counts as too slow."""

    def __init__(self, alias: str, sources: Collection[Source], seconds: float) -> None:
        super().__init__(name="status", daemon=True)
        self._alias, self._deadline, self._language = alias, monotonic() + seconds, translation.get_language()
        self._sources = [source for source in sources if source.database == alias]
        self._bug: Exception | None = None
        self.setting = databases.setting_of(alias)
        too_slow = _("The database in %(setting)s did not answer within %(seconds)s s.")
        self._set_problem(too_slow % {"setting": self.setting, "seconds": f"{seconds:g}"})

    def run(self) -> None:
        try:
            with languages.use(self._language):
                self._read_sources()
        except Exception as error:  # `wait` raises it in the caller's thread
            self._bug = error
        finally:
            connections.close_all()

    def wait(self) -> None:
        self.join(max(self._deadline - monotonic(), 0))
        if self._bug:
            raise self._bug

    def _read_sources(self) -> None:
        try:
            connections[self._alias].ensure_connection()
        except DatabaseError as error:
            self._set_problem(databases.explain(self._alias, error))
            return
        self.problem = _unreadable_table(self._alias)
        for source in self._sources:
            if monotonic() < self._deadline:
                self.readings[source.name] = _read(source)

    def _set_problem(self, problem: str) -> None:
        self.problem = problem
        self.readings = {source.name: Reading(problem=problem) for source in self._sources}


def _unreadable_table(alias: str) -> str:
    """Returns the error of the first table in this database that a channel needs and cannot read, if there is one."""
    for model in dict.fromkeys(model for channel in active_channels().values() for model in channel.tables):
        rows = model._default_manager.all()
        try:
            if rows.db == alias:
                rows.exists()
        except DatabaseError as error:
            return databases.explain(alias, error)
    return ""


def _read(source: Source) -> Reading:
    try:
        unseen = source.unseen(UNSEEN_LIMIT)
        if source.awaits_baseline():
            return Reading(unseen, awaits_baseline=True)
        return Reading(unseen, source.stuck(UNSEEN_LIMIT))
    except DatabaseError as error:
        return Reading(problem=_setup_problem(source) or databases.explain(source.database, error))


def _setup_problem(source: Source) -> str:
    """Returns what is wrong with the source's set-up, if anything. Unlike the database's error, it names the fix."""
    try:
        source.verify()
    except ImproperlyConfigured as error:
        return str(error)
    except DatabaseError:
        pass
    return ""
