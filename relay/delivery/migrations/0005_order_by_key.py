from importlib import import_module
from typing import Any

import django.db.models.deletion
from django.db import migrations, models

catching_up = import_module("relay.lme.migrations.0003_catching_up").Migration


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
        ("lme", "0003_catching_up"),
    ]

    operations = [
        migrations.CreateModel(
            name="EarlierBody",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("replaced_at", models.DateTimeField()),
                ("content", models.BinaryField()),
                (
                    "delivery",
                    models.ForeignKey(
                        db_constraint=False, on_delete=django.db.models.deletion.DO_NOTHING, to="delivery.delivery"
                    ),
                ),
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
                (
                    "delivery",
                    models.ForeignKey(
                        db_constraint=False, on_delete=django.db.models.deletion.DO_NOTHING, to="delivery.delivery"
                    ),
                ),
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
        migrations.RemoveIndex(
            model_name="delivery",
            name="delivery_cause",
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
            index=models.Index(fields=["held_since", "behind"], name="queue_blocked"),
        ),
        migrations.RemoveIndex(
            model_name="queued",
            name="queue_held",
        ),
        migrations.AddField(
            model_name="delivery",
            name="content_type",
            field=models.CharField(blank=True, help_text="Null for JSON.", max_length=255, null=True),
        ),
        # These tables exist already. Only their models move here.
        migrations.SeparateDatabaseAndState(state_operations=catching_up.operations),
        migrations.AlterField(
            model_name="catchupprogress",
            name="last_failure_at",
            field=models.DateTimeField(help_text="NULL if the next probe need not wait.", null=True),
        ),
        migrations.AddField(
            model_name="catchupprogress",
            name="list_from",
            field=models.DateTimeField(help_text="Failures from this time on may not be listed yet.", null=True),
        ),
        migrations.AddField(
            model_name="body",
            name="full_size",
            field=models.IntegerField(
                db_default=None, help_text="Set if `content` is compressed with zlib.", null=True
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="only_attempt_ms",
            field=models.IntegerField(
                db_default=None, help_text="How long its only attempt took, if that has no row of its own.", null=True
            ),
        ),
        migrations.AddField(
            model_name="queued",
            name="arrived_with",
            field=models.SmallIntegerField(
                db_default=None,
                help_text="The 2xx that it got, if its successor was claimed before it was settled.",
                null=True,
            ),
        ),
        migrations.CreateModel(
            name="Timeline",
            fields=[
                ("id", models.SmallIntegerField(default=1, primary_key=True, serialize=False)),
                ("written_at", models.DateTimeField(help_text="The last heartbeat of any worker.")),
                ("lost_from", models.DateTimeField(null=True)),
                ("lost_until", models.DateTimeField(null=True)),
            ],
            options={
                "db_table": "relay_timeline",
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="worker",
            name="stalls",
            field=models.JSONField(help_text="The jobs that it sees standing still. Each is a `Stall`.", null=True),
        ),
        migrations.RunPython(leave_serial_lanes, migrations.RunPython.noop),
    ]
