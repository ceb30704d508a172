"""Runs the checks of `relay_check`: first the databases, then each integration's own. They only read."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, DatabaseError

from relay.delivery.integration.findings import CheckContext, Finding, Level, Section, failure, ok
from relay.delivery.integration.registry import active_integrations
from relay.delivery.worker import schema
from relay.operations import databases
from relay.operations.checks import servers


class CheckRunner:
    """One run of all checks. A check is left out when something that it depends on has failed."""

    def __init__(self, look_up_seconds: float) -> None:
        self._look_up_seconds = look_up_seconds
        self._reached: set[str] = set()
        self._migrated = False
        self._grants: list[str] = []

    def sections(self) -> Iterator[Section]:
        """Yields the sections in order. Read each one's findings before taking the next."""
        yield Section("Databases", self._check_databases())
        context = CheckContext(self._reached, self._migrated, self._look_up_seconds, self._grants)
        for integration in active_integrations():
            yield from integration.checks(context)

    def grants(self) -> list[str]:
        """Returns the GRANT statements that the checks have named."""
        return self._grants

    def _check_databases(self) -> Iterator[Finding]:
        passed_by_setting: dict[str, bool] = {}
        for alias in (DEFAULT_DB_ALIAS, *databases.in_use()):
            if (setting := databases.setting_of(alias)) not in passed_by_setting:
                found = run_check(alias, servers.check, alias)
                passed_by_setting[setting] = _passed(found)
                yield from found
            if passed_by_setting[setting]:
                self._reached.add(alias)
        if DEFAULT_DB_ALIAS in self._reached:
            found = run_check(DEFAULT_DB_ALIAS, _check_migrations)
            self._migrated = _passed(found)
            yield from found


def run_check(alias: str, check: Callable[..., Iterable[Finding]], *arguments: Any) -> list[Finding]:
    """Runs a check that uses the database `alias`, and turns its errors into findings."""
    try:
        return list(check(*arguments))
    except ImproperlyConfigured as error:
        return [failure(str(error))]
    except DatabaseError as error:
        return [failure(databases.explain(alias, error))]


def _check_migrations() -> Iterator[Finding]:
    schema.verify()
    yield ok("The relay's own tables are up to date.")


def _passed(findings: Iterable[Finding]) -> bool:
    return all(finding.level != Level.FAILED for finding in findings)
