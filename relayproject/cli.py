"""The entry point behind both `manage.py` and `webhook-relay`."""

import os
import sys
from importlib import import_module

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import OperationalError


def main() -> None:
    module = os.environ.setdefault("DJANGO_SETTINGS_MODULE", "relayproject.settings")
    try:
        # Django would swallow this error for now and bury it in a traceback later.
        import_module(module)
        execute_from_command_line(sys.argv)
    except (ImproperlyConfigured, OperationalError) as error:
        sys.exit(f"error: {error}")
