import json
import struct
from hashlib import blake2b
from typing import Any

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
        migrations.RunPython(complete_links, migrations.RunPython.noop),
        migrations.RunPython(give_keys, migrations.RunPython.noop),
    ]
