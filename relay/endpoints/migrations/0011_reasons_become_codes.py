"""Rewrites why endpoints switched themselves off as a code with its values, so that pages can translate it."""

import json
import re
from typing import Any

from django.db import migrations

CODES = (
    "It answered %(status)s",
    "%(count)s attempts in a row failed",
    "No attempt succeeded for %(count)s days",
    "No attempt succeeded for %(duration)s",
)
BATCH = 1000


def as_code(sentence: str) -> str | None:
    for code in CODES:
        if match := re.fullmatch(code.replace("%(", "(?P<").replace(")s", ">[0-9].*)"), sentence):
            return json.dumps([code, match.groupdict()], separators=(",", ":"))
    return None


def rewrite(apps: Any, schema_editor: Any) -> None:
    endpoints = apps.get_model("endpoints", "Endpoint").objects.using(schema_editor.connection.alias)
    for sentence in list(endpoints.values_list("disabled_reason", flat=True).distinct()):
        if stored := as_code(sentence):
            unchanged = endpoints.filter(disabled_reason=sentence)
            while ids := list(unchanged.values_list("pk", flat=True)[:BATCH]):
                unchanged.filter(pk__in=ids).update(disabled_reason=stored)


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("endpoints", "0010_ordering_keys")]
    operations = [migrations.RunPython(rewrite, migrations.RunPython.noop)]
