"""Runs the checks of `relay_check`: first the databases, then each integration's own. They only read."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, DatabaseError

from relay.delivery.integration.findings import CheckContext, Finding, Level, Section, failure, ok
from relay.delivery.integration.registry import active_integrations
from relay.delivery.worker import schema
from relay.operations import databases
from relay.operations.checks import servers


def sections(look_up_seconds: float, grants: list[str]) -> Iterator[Section]:
    """Yields the sections in order, and adds the GRANT statements that they name to `grants`.

    Read each one's findings before taking the next. A check is left out when something that it depends on has failed.
    """
    reached: set[str] = set()
    by_setting: dict[str, list[Finding]] = {}
    for alias in (DEFAULT_DB_ALIAS, *databases.in_use()):
        if (setting := databases.setting_of(alias)) not in by_setting:
            by_setting[setting] = run_check(alias, servers.check, alias)
        if _passed(by_setting[setting]):
            reached.add(alias)
    of_migrations = run_check(DEFAULT_DB_ALIAS, _check_migrations) if DEFAULT_DB_ALIAS in reached else []
    yield Section("Databases", chain(*by_setting.values(), of_migrations))
    migrated = DEFAULT_DB_ALIAS in reached and _passed(of_migrations)
    for integration in active_integrations():
        yield from integration.checks(CheckContext(reached, migrated, look_up_seconds, grants))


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
