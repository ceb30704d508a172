"""Takes customers' names out of the History of pauses, where deleting an account could not find them."""

import re
from typing import Any

from django.db import migrations

BATCH = 1000


def rewrite(apps: Any, schema_editor: Any) -> None:
    entries = apps.get_model("admin", "LogEntry").objects.using(schema_editor.connection.alias)
    named = entries.filter(content_type__model="pause", object_repr__contains=" · endpoint ").order_by("pk")
    after = 0
    while batch := list(named.filter(pk__gt=after).values_list("pk", "object_repr")[:BATCH]):
        for pk, label in batch:
            entries.filter(pk=pk).update(object_repr=re.sub(r"(?s).* · endpoint ", "endpoint:", label))
        after = batch[-1][0]


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("relay", "0008_only_current_tasks"), ("admin", "0003_logentry_add_action_flag_choices")]
    operations = [migrations.RunPython(rewrite, migrations.RunPython.noop)]
