import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("delivery", "0006_content_types"),
        ("lme", "0003_catching_up"),
    ]

    # The tables exist already. Only their models move here.
    moved = [
        migrations.CreateModel(
            name="CatchUp",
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
                ("destination", models.CharField(max_length=40)),
                (
                    "result",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("caught_up", "Caught Up"),
                            ("superseded", "Superseded"),
                            ("given_up", "Given Up"),
                        ],
                        default="waiting",
                        max_length=10,
                    ),
                ),
                (
                    "failed_at",
                    models.DateTimeField(help_text="When its own attempts ended. The catch-up hours count from here."),
                ),
                ("tried_at", models.DateTimeField(help_text="When its latest replay failed.", null=True)),
                (
                    "failures",
                    models.PositiveSmallIntegerField(
                        default=0, help_text="Replays that failed while others succeeded."
                    ),
                ),
                (
                    "queued",
                    models.BooleanField(default=False, help_text="Whether catching up has put it in the queue."),
                ),
            ],
            options={
                "db_table": "relay_catch_up",
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["destination", "result", "failures", "delivery"], name="catch_up_next"),
                    models.Index(fields=["destination", "result", "failed_at"], name="catch_up_age"),
                ],
            },
        ),
        migrations.CreateModel(
            name="CatchUpProgress",
            fields=[
                ("destination", models.CharField(max_length=40, primary_key=True, serialize=False)),
                (
                    "check_at",
                    models.DateTimeField(help_text="When the worker looks at it. NULL while nothing waits.", null=True),
                ),
                ("next_try_at", models.DateTimeField(help_text="For display. NULL if no try is planned.", null=True)),
                (
                    "down_since",
                    models.DateTimeField(help_text="NULL once the receiver has answered 2xx again.", null=True),
                ),
                ("last_failure_at", models.DateTimeField(help_text="NULL if the next probe need not wait.", null=True)),
                (
                    "success_needed_after",
                    models.DateTimeField(help_text="Only a later 2xx shows it is up. NULL: it is.", null=True),
                ),
                (
                    "probes",
                    models.PositiveIntegerField(default=0, help_text="Single tries that failed since the last 2xx."),
                ),
                (
                    "probing",
                    models.BooleanField(default=False, help_text="Whether the latest try was a probe, not a batch."),
                ),
                (
                    "is_stopped",
                    models.BooleanField(default=False, help_text="For display: its channel is off, paused or held."),
                ),
                ("waiting", models.BigIntegerField(default=0)),
                ("caught_up", models.BigIntegerField(default=0)),
                ("left_out", models.BigIntegerField(default=0, help_text="Events. The other totals count deliveries.")),
                ("given_up", models.BigIntegerField(default=0)),
            ],
            options={
                "db_table": "relay_catch_up_progress",
                "default_permissions": (),
                "indexes": [models.Index(fields=["check_at"], name="catch_up_due")],
            },
        ),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(state_operations=moved),
        migrations.AddField(
            model_name="catchupprogress",
            name="list_from",
            field=models.DateTimeField(help_text="Failures from this time on may not be listed yet.", null=True),
        ),
    ]
