"""Reads the sources within a time limit, so that status and metrics answer while a database hangs.

A query cannot be interrupted, so each database beside our own is read in a thread that nobody has to wait for.
The connection's own timeouts end that thread later.
"""

import threading
from collections.abc import Iterable, Sequence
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


class SourceReadings:
    """Starts to read at once, so that the caller can run its own queries meanwhile."""

    def __init__(self, sources: Iterable[Source], seconds: float) -> None:
        self._sources, self._seconds, self._deadline = list(sources), seconds, monotonic() + seconds
        self._language = translation.get_language()
        self._connection_problems: dict[str, str] = {}
        self._readings: dict[str, Reading] = {}
        self._errors: list[Exception] = []
        self._aliases = databases.in_use()
        self._threads = [
            threading.Thread(target=self._run, args=[alias], name="status", daemon=True) for alias in self._aliases
        ]
        for thread in self._threads:
            thread.start()

    def finish(self) -> tuple[dict[str, Reading], dict[str, str]]:
        """Waits until the time limit at most.

        Returns a reading for each source, and for each database's setting why it cannot be reached ("" if it can).
        """
        own = {source.name: _read(source) for source in self._sources_in(DEFAULT_DB_ALIAS)}
        for thread in self._threads:
            thread.join(max(self._deadline - monotonic(), 0))
        if self._errors:
            raise self._errors[0]
        by_setting: dict[str, str] = {}
        for alias in self._aliases:
            setting = databases.setting_of(alias)
            by_setting[setting] = by_setting.get(setting) or self._connection_problem(alias)
        readings = own | self._readings
        for source in self._sources:
            if source.name not in readings:
                problem = self._connection_problem(source.database) or self._too_slow(source.database)
                readings[source.name] = Reading(problem=problem)
        return readings, by_setting

    def _run(self, alias: str) -> None:
        try:
            with languages.use(self._language):
                self._read_database(alias)
        except Exception as error:  # a bug, which `finish` raises in the caller's thread
            self._errors.append(error)
        finally:
            connections.close_all()

    def _read_database(self, alias: str) -> None:
        try:
            connections[alias].ensure_connection()
        except DatabaseError as error:
            self._connection_problems[alias] = databases.explain(alias, error)
            return
        self._connection_problems[alias] = _unreadable_table(alias)
        for source in self._sources_in(alias):
            if monotonic() < self._deadline:
                self._readings[source.name] = _read(source)

    def _sources_in(self, alias: str) -> Sequence[Source]:
        return [source for source in self._sources if source.database == alias]

    def _connection_problem(self, alias: str) -> str:
        return self._connection_problems.get(alias, self._too_slow(alias))

    def _too_slow(self, alias: str) -> str:
        text = _("The database in %(setting)s did not answer within %(seconds)s s.")
        return text % {"setting": databases.setting_of(alias), "seconds": f"{self._seconds:g}"}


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
