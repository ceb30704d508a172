"""Turns the three database URLs into Django's `DATABASES`."""

import re
from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unicodedata import normalize
from urllib.parse import quote

import environ
from django.core.exceptions import ImproperlyConfigured

from relayproject import env, service_urls

MYSQL = "relayproject.mysql"
SQLITE = "django.db.backends.sqlite3"

_OPTIONS = ("ssl_mode", "ssl_ca", "ssl_cert", "ssl_key", "unix_socket", "init_command", "time_zone")
_TIMEOUTS = ("connect_timeout", "read_timeout", "write_timeout")
_ALL_OPTIONS = (*_OPTIONS, *_TIMEOUTS, "charset")
_SSL_MODES = ("disabled", "preferred", "required", "verify_ca", "verify_identity")

Database = dict[str, Any]


def configure(default_file: Path, host_time_zone: str) -> dict[str, Database]:
    """Returns `DATABASES`. The callback database defaults to the host's, and the host's to the relay's own."""
    own, host, callback = map(_read, ("DATABASE_URL", "HOST_DATABASE_URL", "CALLBACK_DATABASE_URL"))
    if own is None and any(database and database["ENGINE"] == MYSQL for database in (host, callback)):
        raise ImproperlyConfigured(
            "DATABASE_URL is required when the host is on MySQL. Set it to a database for the relay's own tables."
        )
    own = own or _parse(f"sqlite:///{quote(str(default_file))}", "DATABASE_URL")
    host = host or own
    return {
        # django-q2 reconnects at every poll unless connections may be kept.
        "default": _with_time_limit(own, 30) | {"CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True},
        "host": _with_time_limit(host, 15) | {"TIME_ZONE": host_time_zone},
        "callback": _with_time_limit(callback or host, 15) | {"TIME_ZONE": host_time_zone},
    }


def _read(name: str) -> Database | None:
    expected = "a URL like mysql://user:password@host:3306/database or sqlite:////path/to/file"
    return env.read(name, lambda url: _parse(url, name), None, expected, secret=True)


def _parse(url: str, setting: str) -> Database:
    scheme, _, rest = url.partition("://")
    engine = {"mysql": MYSQL, "mariadb": MYSQL, "sqlite": SQLITE}[scheme.lower()]
    if engine == SQLITE and (not rest.startswith("/") or "?" in rest):
        raise ValueError("a file has no host and no options")
    escaped = service_urls.escape(f"{scheme.lower()}://{rest}", _ALL_OPTIONS)
    database: Database = environ.Env.db_url_config(escaped, engine)
    database["NAME"] = database["NAME"].rstrip("/")
    if database["NAME"] in ("", ":memory:"):
        raise ValueError("no database name")
    options: dict[str, Any]
    if engine == SQLITE:
        if not Path(database["NAME"]).parent.is_dir():
            raise ImproperlyConfigured(
                f"{setting} names a file in a folder that does not exist. "
                "Create it, and write an absolute path with four slashes: sqlite:////path/to/file."
            )
        if not _may_be_sqlite(Path(database["NAME"])):
            raise ImproperlyConfigured(f"{setting} names a file that is no SQLite database. Set it to a new file.")
        options = {"transaction_mode": "IMMEDIATE", "timeout": 30, "init_command": "PRAGMA journal_mode=WAL"}
    elif find_spec("MySQLdb"):
        options = {"connect_timeout": 5}
    else:
        raise ImproperlyConfigured(f"{setting} names MySQL, but mysqlclient is missing. Install the `mysql` extra.")
    options |= _options(database.get("OPTIONS", {}), setting)
    is_tcp = database["HOST"] not in ("", "localhost") and not database["HOST"].startswith("/")
    if is_tcp and "ssl" not in options:  # with certificate files, the client library uses TLS already
        options.setdefault("ssl_mode", "PREFERRED")
    zone = _session_time_zone(str(options.pop("time_zone", "")), setting)
    return database | {"OPTIONS": options, "SETTING": setting, "SESSION_TIME_ZONE": zone}


def _session_time_zone(text: str, setting: str) -> str:
    """Checks the form of a time zone. Only the server knows which names it has, so it checks those later."""
    zone = normalize("NFKC", text).strip().strip("'\"")
    if not re.fullmatch(r"|[+-]\d\d?:\d\d|[A-Za-z][\w/+-]*", zone):
        raise ImproperlyConfigured(f"{setting} has a malformed time_zone. Set it to an offset, like time_zone=+09:00.")
    return zone


def _may_be_sqlite(path: Path) -> bool:
    if not path.is_file():
        return True
    with path.open("rb") as file:
        return b"SQLite format 3".startswith(file.read(15))


def _options(query: dict[str, Any], setting: str) -> dict[str, Any]:
    """Checks a URL's options. The driver would refuse an unknown one with a traceback, and only when it connects."""
    options = {name.lower().replace("-", "_"): value for name, value in query.items()}
    if options.keys() - set(_ALL_OPTIONS) or options.get("charset", "utf8mb4") != "utf8mb4":
        allowed = ", ".join([*_OPTIONS, *_TIMEOUTS])
        raise ImproperlyConfigured(f"{setting} has an unknown option after its `?`. Use only these: {allowed}.")
    options |= {name: int(options[name]) for name in _TIMEOUTS if name in options}
    if "ssl_mode" in options:
        options["ssl_mode"] = env.one_of(*_SSL_MODES)(str(options["ssl_mode"])).upper()
    files = {part: options.pop(f"ssl_{part}") for part in ("ca", "cert", "key") if f"ssl_{part}" in options}
    # Given any of these files, MariaDB's client library uses TLS whatever the mode.
    if files and options.get("ssl_mode") != "DISABLED":
        options["ssl"] = files
    return options


def _with_time_limit(database: Database, seconds: int) -> Database:
    """Returns a copy in which a statement fails if the server stays silent, unless the URL sets its own limits."""
    database = deepcopy(database)
    if database["ENGINE"] == MYSQL:
        database["OPTIONS"] = {"read_timeout": seconds, "write_timeout": seconds} | database["OPTIONS"]
    return database
