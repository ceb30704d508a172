from typing import Any

from django.db import migrations, models


def start_at_newest_link(apps: Any, schema_editor: Any) -> None:
    """Lets the audit start where this database ends, in case it is a backup from before the upgrade."""
    links, scans = apps.get_model("lme", "Link").objects, apps.get_model("lme", "Scan").objects
    for number, table in enumerate(("callback_event", "tag_history", "friend_info_history"), 1):
        newest = links.filter(source=number).aggregate(newest=models.Max("row_id"))["newest"]
        scans.filter(source=table, audited_up_to=None).update(audited_up_to=newest)


class Migration(migrations.Migration):
    dependencies = [
        ("lme", "0005_catching_up_in_the_engine"),
    ]

    operations = [
        migrations.AddField(
            model_name="scan",
            name="audited_up_to",
            field=models.PositiveBigIntegerField(help_text="Flagged rows up to here had their links.", null=True),
        ),
        migrations.RunPython(start_at_newest_link, migrations.RunPython.noop),
    ]
