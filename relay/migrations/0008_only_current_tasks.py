from typing import Any

from django.db import migrations


def remove_old_tasks(apps: Any, schema_editor: Any) -> None:
    """Workers do the endpoints' housekeeping and run replays. The schedules that remain queue their tasks anew."""
    using = schema_editor.connection.alias
    apps.get_model("django_q", "Schedule").objects.using(using).filter(func="relay.tasks.tend_endpoints").delete()
    apps.get_model("django_q", "OrmQ").objects.using(using).filter(key="relay").delete()


class Migration(migrations.Migration):
    dependencies = [
        ("django_q", "0018_task_success_index"),
        ("relay", "0007_recoveries_by_attempts"),
    ]

    operations = [migrations.RunPython(remove_old_tasks, migrations.RunPython.noop)]
