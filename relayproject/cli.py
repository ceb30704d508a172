"""The entry point behind both `manage.py` and `webhook-relay`."""

import os
import sys
from contextlib import ExitStack
from importlib import import_module

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import DEFAULT_DB_ALIAS, DatabaseError, OperationalError, connections

import relay
from relay.delivery import sql
from relayproject import env

_HELP = {"help", "--help", "-h"}
_SERVICES = {"relay_worker", "qcluster", "runserver"}
_COMMAND_SECONDS = 600


def main() -> None:
    command = sys.argv[1] if sys.argv[1:] else "help"
    if command == "--version":
        print(f"webhook-relay {relay.__version__}")
        return
    if command in _HELP or sys.argv[2:] in (["--help"], ["-h"]):
        os.environ.setdefault("SECRET_KEY", "help needs none")
    with ExitStack() as stack:
        if command == "relay_demo":
            from relay.demo import sandbox

            stack.enter_context(sandbox.entered())
        _run(command)


def load_settings() -> None:
    """Imports the settings, so that a bad one is reported now. Django would report it later, in a traceback."""
    import_module(os.environ.setdefault("DJANGO_SETTINGS_MODULE", "relayproject.settings"))
    for name, meant in env.misspelt().items():
        print(f"warning: {name} is not a setting, and is ignored. Did you mean {meant}?", file=sys.stderr)


def _allow_long_statements() -> None:
    """A command may count a long history, which a service never does."""
    options = connections.settings[DEFAULT_DB_ALIAS]["OPTIONS"]
    if "read_timeout" in options:
        options["read_timeout"] = max(options["read_timeout"], _COMMAND_SECONDS)


def _run(command: str) -> None:
    try:
        load_settings()
        if command not in _SERVICES:
            _allow_long_statements()
        execute_from_command_line(sys.argv)
    except ImproperlyConfigured as error:
        sys.exit(f"error: {error}")
    except DatabaseError as error:
        if sql.is_missing_table(error):
            sys.exit(
                f"error: {error.args[-1]}. Run `manage.py migrate`, or if it is the host's, `manage.py relay_check`."
            )
        if not isinstance(error, OperationalError):
            raise
        sys.exit(f"error: {error}")
