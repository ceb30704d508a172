from typing import Any

import django.db.models.deletion
from django.db import migrations, models


def leave_serial_lanes(apps: Any, schema_editor: Any) -> None:
    """Moves waiting deliveries into the three lanes that remain. Keys keep their order from now on."""
    queue = apps.get_model("delivery", "Queued").objects
    for old, new in {2: 1, 4: 3, 5: 0, 10: 0, 11: 0, 12: 0, 13: 0}.items():
        after = 0
        while ids := list(queue.filter(lane=old, pk__gt=after).order_by("pk").values_list("pk", flat=True)[:5000]):
            queue.filter(pk__in=ids).update(lane=new)
            after = ids[-1]


class Migration(migrations.Migration):
    atomic = False

    dependencies = [
        ("delivery", "0004_fill_new_columns"),
    ]

    operations = [
        migrations.CreateModel(
            name="EarlierBody",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("replaced_at", models.DateTimeField()),
                ("content", models.BinaryField()),
            ],
            options={
                "db_table": "relay_earlier_body",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="LastDelivered",
            fields=[
                ("key_digest", models.BigIntegerField(primary_key=True, serialize=False)),
            ],
            options={
                "db_table": "relay_last_delivered",
                "default_permissions": (),
            },
        ),
        migrations.RemoveIndex(
            model_name="queued",
            name="queue_order",
        ),
        migrations.RemoveField(
            model_name="delivery",
            name="lane",
        ),
        migrations.AddField(
            model_name="delivery",
            name="ordering_key",
            field=models.CharField(blank=True, db_default="", max_length=255),
        ),
        migrations.AddField(
            model_name="queued",
            name="behind",
            field=models.BigIntegerField(
                db_default=None, help_text="The delivery that it is parked behind.", null=True
            ),
        ),
        migrations.AddField(
            model_name="queued",
            name="is_open",
            field=models.BooleanField(db_default=False, help_text="Whether events may be added. A claim ends that."),
        ),
        migrations.AddField(
            model_name="queued",
            name="key_digest",
            field=models.BigIntegerField(db_default=None, help_text="Of its destination and ordering key.", null=True),
        ),
        migrations.AddField(
            model_name="queued",
            name="key_set",
            field=models.BinaryField(help_text="Its ordering keys, if it carries many events.", null=True),
        ),
        migrations.AlterField(
            model_name="queued",
            name="due_at",
            field=models.DateTimeField(
                help_text="A claim pushes this past its deadline, so expiry is recovery. NULL while it is parked.",
                null=True,
            ),
        ),
        migrations.AddIndex(
            model_name="queued",
            index=models.Index(fields=["destination"], name="queue_order"),
        ),
        migrations.AddIndex(
            model_name="queued",
            index=models.Index(fields=["key_digest"], name="queue_key"),
        ),
        migrations.AddIndex(
            model_name="queued",
            index=models.Index(fields=["behind"], name="queue_behind"),
        ),
        migrations.AddField(
            model_name="earlierbody",
            name="delivery",
            field=models.ForeignKey(
                db_constraint=False, on_delete=django.db.models.deletion.DO_NOTHING, to="delivery.delivery"
            ),
        ),
        migrations.AddField(
            model_name="lastdelivered",
            name="delivery",
            field=models.ForeignKey(
                db_constraint=False, on_delete=django.db.models.deletion.DO_NOTHING, to="delivery.delivery"
            ),
        ),
        migrations.RunPython(leave_serial_lanes, migrations.RunPython.noop),
    ]
