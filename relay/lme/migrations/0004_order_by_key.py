import json
import struct
from hashlib import blake2b
from typing import Any

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

_TABLES = {"tag_history": 2, "friend_info_history": 3}


def _events(apps: Any, delivery: int) -> list[tuple[int, int, bool]]:
    """Returns the friend and the tag or field of each event in a stored body, and whether it only adds or subtracts."""
    body = apps.get_model("delivery", "Body").objects.filter(pk=delivery).values_list("content", flat=True).first()
    return [
        (
            event["lmessage_friend_id"],
            event["tag_ids"][0] if event["type"] == "tag" else event["field_id"],
            event["action"] in ("point_plus", "point_minus"),
        )
        for event in (json.loads(bytes(body))["events"] if body else ())
    ]


def complete_links(apps: Any, schema_editor: Any) -> None:
    """Fills in the friend and the tag or field, which version 1.0 did not store in links."""
    links = apps.get_model("lme", "Link").objects
    for table in _TABLES.values():
        incomplete = links.filter(source=table, friend=None, overwrites=None).order_by("row_id")
        while deliveries := set(incomplete.values_list("delivery", flat=True)[:5000]):
            for delivery in deliveries:
                _complete_links_of(apps, schema_editor, table, delivery)


def _complete_links_of(apps: Any, schema_editor: Any, table: int, delivery: int) -> None:
    links = apps.get_model("lme", "Link").objects.filter(delivery=delivery)
    rows = list(links.filter(in_body=True).order_by("row_id").values_list("row_id", flat=True))
    events = _events(apps, delivery)
    if rows and len(rows) == len(events):
        pairs = list(zip(rows, events, strict=True))
        friends = " ".join(f"WHEN {row:d} THEN {friend:d}" for row, (friend, _, _) in pairs)
        items = " ".join(f"WHEN {row:d} THEN {'NULL' if relative else int(item)}" for row, (_, item, relative) in pairs)
        with schema_editor.connection.cursor() as cursor:
            cursor.execute(
                f"UPDATE relay_link SET friend = CASE row_id {friends} END, overwrites = CASE row_id {items} END"
                f" WHERE source = {table} AND delivery_id = {delivery:d} AND in_body"
            )
    links.filter(friend=None).update(friend=0)


def give_keys(apps: Any, schema_editor: Any) -> None:
    """Gives waiting channel 2 requests the keys of their subjects."""
    queue = apps.get_model("delivery", "Queued").objects
    without_keys, after = queue.filter(source__in=_TABLES, key_set=None).order_by("pk"), 0
    while rows := list(without_keys.filter(pk__gt=after).values_list("pk", "destination", "source", "replay_of")[:500]):
        for after, destination, source, replay_of in rows:
            table = _TABLES[source]
            keys = {((friend % 2**32) << 30 | item % 2**30) << 2 | table for friend, item, _ in _events(apps, after)}
            if settings.RELAY_LME_ORDERED:
                keys.add(table)
            if replay_of:
                keys.add(0)
            if keys:
                digest = int.from_bytes(blake2b(f"{destination} ".encode(), digest_size=8).digest(), signed=True)
                queue.filter(pk=after).update(key_digest=digest, key_set=struct.pack(f"<{len(keys)}Q", *keys))


def start_at_newest_link(apps: Any, schema_editor: Any) -> None:
    """Lets the audit start where this database ends, in case it is a backup from before the upgrade."""
    links, scans = apps.get_model("lme", "Link").objects, apps.get_model("lme", "Scan").objects
    for number, table in enumerate(("callback_event", "tag_history", "friend_info_history"), 1):
        newest = links.filter(source=number).aggregate(newest=models.Max("row_id"))["newest"]
        scans.filter(source=table, audited_up_to=None).update(audited_up_to=newest)


class Migration(migrations.Migration):
    atomic = False

    dependencies = [
        ("delivery", "0005_order_by_key"),
        ("lme", "0003_catching_up"),
    ]

    operations = [
        migrations.CreateModel(
            name="NewestTaken",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "source", "bot", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("source", models.PositiveSmallIntegerField(help_text="The source table's number.")),
                ("bot", models.BigIntegerField()),
                ("row_id", models.PositiveBigIntegerField(db_default=0)),
            ],
            options={
                "db_table": "relay_newest_taken",
                "default_permissions": (),
            },
        ),
        migrations.AlterField(
            model_name="link",
            name="friend",
            field=models.BigIntegerField(db_default=None, help_text="NULL on channel 1.", null=True),
        ),
        migrations.SeparateDatabaseAndState(
            state_operations=[migrations.DeleteModel("CatchUp"), migrations.DeleteModel("CatchUpProgress")]
        ),
        migrations.AddField(
            model_name="scan",
            name="audited_up_to",
            field=models.PositiveBigIntegerField(help_text="Flagged rows up to here had their links.", null=True),
        ),
        migrations.CreateModel(
            name="Resync",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("bot", models.BigIntegerField(db_index=True)),
                (
                    "friend",
                    models.CharField(
                        blank=True, help_text="A number or a LINE user id. Empty for all.", max_length=128
                    ),
                ),
                ("by", models.CharField(max_length=150)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("counting", "Counting"),
                            ("counted", "Counted, not sent yet"),
                            ("sending", "Under way"),
                            ("done", "Finished"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="counting",
                        max_length=9,
                    ),
                ),
                ("confirmed", models.BooleanField(default=False, help_text="Whether it is sent once it is counted.")),
                (
                    "reason",
                    models.CharField(
                        blank=True, help_text="Why it was cancelled, unless an operator did that.", max_length=255
                    ),
                ),
                ("last_ids", models.JSONField(help_text="Each table's last id at the start, by the table's name.")),
                (
                    "source",
                    models.PositiveSmallIntegerField(
                        help_text="The number of the table that it is counting or sending."
                    ),
                ),
                (
                    "read_up_to",
                    models.PositiveBigIntegerField(
                        default=0, help_text="While counting, the last id that it has read."
                    ),
                ),
                (
                    "last_subject",
                    models.JSONField(
                        help_text="While sending, the last friend and item that it dealt with.", null=True
                    ),
                ),
                ("subjects", models.PositiveBigIntegerField(default=0)),
                ("events", models.PositiveBigIntegerField(default=0, help_text="As counted.")),
                (
                    "without_start",
                    models.PositiveBigIntegerField(default=0, help_text="Subjects that have only changes of points."),
                ),
                ("subjects_done", models.PositiveBigIntegerField(default=0)),
                (
                    "unbuildable",
                    models.PositiveBigIntegerField(default=0, help_text="Subjects whose rows give no valid event."),
                ),
                ("created_at", models.DateTimeField()),
                ("stepped_at", models.DateTimeField()),
                (
                    "finished_at",
                    models.DateTimeField(db_index=True, help_text="When its last request ended.", null=True),
                ),
            ],
            options={
                "verbose_name": "resync",
                "verbose_name_plural": "resyncs",
                "db_table": "relay_resync",
                "default_permissions": ("view",),
            },
        ),
        migrations.CreateModel(
            name="ResyncPoints",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "resync_id",
                        "source",
                        "friend",
                        "item",
                        "row_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("resync_id", models.IntegerField()),
                ("source", models.PositiveSmallIntegerField()),
                ("friend", models.BigIntegerField()),
                ("item", models.BigIntegerField()),
                ("row_id", models.PositiveBigIntegerField()),
            ],
            options={
                "db_table": "relay_resync_points",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ResyncSubject",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "resync_id",
                        "source",
                        "friend",
                        "item",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("resync_id", models.IntegerField()),
                ("source", models.PositiveSmallIntegerField()),
                ("friend", models.BigIntegerField()),
                ("item", models.BigIntegerField()),
                (
                    "row_id",
                    models.PositiveBigIntegerField(
                        help_text="The newest row that sets it, or 0. Once it is queued, the last row that was queued."
                    ),
                ),
                (
                    "delivery_id",
                    models.BigIntegerField(db_default=None, help_text="The request with that last row.", null=True),
                ),
            ],
            options={
                "db_table": "relay_resync_subject",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ResyncRequest",
            fields=[
                (
                    "delivery",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        serialize=False,
                        to="delivery.delivery",
                    ),
                ),
                (
                    "resync",
                    models.ForeignKey(
                        db_constraint=False, on_delete=django.db.models.deletion.CASCADE, to="lme.resync"
                    ),
                ),
            ],
            options={
                "db_table": "relay_resync_request",
                "default_permissions": (),
            },
        ),
        migrations.RunPython(start_at_newest_link, migrations.RunPython.noop),
        migrations.RunPython(complete_links, migrations.RunPython.noop),
        migrations.RunPython(give_keys, migrations.RunPython.noop),
    ]
