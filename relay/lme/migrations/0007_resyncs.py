import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("delivery", "0007_catching_up_in_the_engine"),
        ("lme", "0006_audit"),
    ]

    operations = [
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
    ]
