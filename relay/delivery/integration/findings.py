"""What checks and status reports say: findings for `relay_check`, problems for the overview, and metrics."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from typing import NamedTuple


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "FAILED"


@dataclass(frozen=True)
class Finding:
    level: Level
    text: str
    fix_sql: str = ""
    """SQL for an administrator of the host's database. The relay never runs it."""


class Section(NamedTuple):
    """Findings under one heading. They may be computed as they are read."""

    title: str
    findings: Iterable[Finding]


@dataclass(frozen=True)
class CheckContext:
    """What an integration's checks know of the checks before them."""

    reached: Collection[str]
    """The aliases of the databases that passed their checks."""
    migrated: bool
    """Whether the relay's own tables can be used."""
    look_up_seconds: float
    """How long a DNS look-up may take. With 0, none is made."""
    grants: list[str] = field(default_factory=list)
    """A check adds the GRANT statements that its database accounts need."""


@dataclass(frozen=True)
class Problem:
    """Something that is wrong now, with what to do about it."""

    kind: str
    """Names it while it lasts, so that it gets one alert. At most 64 characters."""
    headline: str
    advice: str
    critical: bool = False
    alert_after: timedelta | None = None
    """Operators get an e-mail once it has lasted this long. With None, they get none."""
    url: str = ""
    """The admin page that shows more, if there is one."""


@dataclass(frozen=True)
class Sample:
    """One value for `/metrics`. Samples with the same name make one metric."""

    name: str
    """Without the prefix `relay_`. A name that ends in `_total` is a counter, and any other is a gauge."""
    description: str
    value: float
    labels: Mapping[str, str] = field(default_factory=dict)


def ok(text: str) -> Finding:
    return Finding(Level.OK, text)


def warning(text: str, fix_sql: str = "") -> Finding:
    return Finding(Level.WARNING, text, fix_sql)


def failure(text: str, fix_sql: str = "") -> Finding:
    return Finding(Level.FAILED, text, fix_sql)
