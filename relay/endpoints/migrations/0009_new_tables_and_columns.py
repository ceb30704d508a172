import django.db.models.deletion
from django.db import migrations, models

import relay.endpoints.models.accounts


class Migration(migrations.Migration):
    dependencies = [
        ("endpoints", "0008_history_subjects"),
    ]

    operations = [
        migrations.AddField(
            model_name="outboxrow",
            name="ordering_key",
            field=models.CharField(blank=True, max_length=255, null=True, verbose_name="ordering key"),
        ),
        migrations.AddField(
            model_name="publishedevent",
            name="ordering_key",
            field=models.CharField(max_length=255, null=True, verbose_name="ordering key"),
        ),
        migrations.CreateModel(
            name="ReportedOutage",
            fields=[
                ("destination", models.CharField(max_length=40, primary_key=True, serialize=False)),
                ("since", models.DateTimeField()),
            ],
            options={
                "db_table": "relay_reported_outage",
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="endpoint",
            name="auto_recover",
            field=models.BooleanField(db_default=False, default=False, verbose_name="recover automatically"),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="certificate_expires_at",
            field=models.DateTimeField(db_index=True, editable=False, null=True),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="encrypted_certificate",
            field=models.TextField(db_default="", default="", editable=False),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="encrypted_oauth",
            field=models.TextField(db_default="", default="", editable=False),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="operational",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="It gets news of the customers' endpoints, in place of their events.",
                verbose_name="operational",
            ),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="warned_at",
            field=models.DateTimeField(editable=False, help_text="The last e-mail about an outage.", null=True),
        ),
        migrations.AddField(
            model_name="outboxrow",
            name="awaits",
            field=models.CharField(
                editable=False,
                help_text="The account or type that a refused row is waiting for.",
                max_length=110,
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="outboxrow",
            name="event_id",
            field=models.CharField(blank=True, max_length=256, null=True, verbose_name="your app's id for it"),
        ),
        migrations.AddField(
            model_name="publishedevent",
            name="content_type",
            field=models.CharField(help_text="Set only for a raw payload.", max_length=255, null=True),
        ),
        migrations.AddField(
            model_name="publishedevent",
            name="withheld",
            field=models.BooleanField(
                help_text="Whether subscribers do not get it: its contract kept it back, or it was made for one endpoint. Null for events from before version 1.2.",
                null=True,
            ),
        ),
        migrations.AlterField(
            model_name="publishedevent",
            name="data",
            field=models.BinaryField(help_text="JSON, or a raw payload. Null once the content is deleted.", null=True),
        ),
        migrations.AddIndex(
            model_name="outboxrow",
            index=models.Index(fields=["awaits"], name="outbox_awaits"),
        ),
        migrations.CreateModel(
            name="CallCount",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(max_length=8)),
                ("ends_at", models.DateTimeField()),
                ("count", models.IntegerField(default=0)),
                (
                    "account",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="endpoints.account",
                    ),
                ),
            ],
            options={
                "db_table": "relay_call_count",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="DeletedEndpoint",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("deleted_at", models.DateTimeField(default=relay.endpoints.models.accounts.now)),
                (
                    "account",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deleted_endpoints",
                        to="endpoints.account",
                    ),
                ),
            ],
            options={
                "db_table": "relay_deleted_endpoint",
                "default_permissions": (),
            },
        ),
        migrations.DeleteModel(
            name="PortalSends",
        ),
        migrations.AddConstraint(
            model_name="callcount",
            constraint=models.UniqueConstraint(fields=("account", "kind"), name="call_count_of_account"),
        ),
        migrations.CreateModel(
            name="UsageEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("account_id", models.BigIntegerField(verbose_name="account id")),
                ("day", models.DateField(verbose_name="day (UTC)")),
                ("events", models.PositiveBigIntegerField(verbose_name="events")),
                ("deliveries", models.PositiveBigIntegerField(verbose_name="deliveries")),
            ],
            options={
                "db_table": "relay_usage_entry",
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="endpoint",
            name="template_json",
            field=models.TextField(db_default="", default="", editable=False),
        ),
        migrations.CreateModel(
            name="DailyUsage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("account_id", models.BigIntegerField(verbose_name="account id")),
                ("day", models.DateField(verbose_name="day (UTC)")),
                ("events", models.PositiveBigIntegerField(verbose_name="events")),
                ("deliveries", models.PositiveBigIntegerField(verbose_name="deliveries")),
            ],
            options={
                "verbose_name": "daily usage",
                "verbose_name_plural": "daily usage",
                "db_table": "relay_daily_usage",
                "default_permissions": ("view",),
                "indexes": [models.Index(fields=["day", "account_id"], name="usage_of_day")],
                "constraints": [models.UniqueConstraint(fields=("account_id", "day"), name="usage_of_account")],
            },
        ),
        migrations.AddField(
            model_name="apikey",
            name="last_used_at",
            field=models.DateTimeField(editable=False, null=True, verbose_name="last used at"),
        ),
        migrations.AddField(
            model_name="publishedevent",
            name="data_endpoint",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="publishedevent",
            name="data_size",
            field=models.IntegerField(null=True),
        ),
        migrations.AddField(
            model_name="publishedevent",
            name="data_start",
            field=models.IntegerField(null=True),
        ),
        migrations.AddField(
            "accounterasure",
            "reference_digest",
            models.CharField(default="", help_text="Finds the rows that commit later.", max_length=64),
        ),
        migrations.AlterField(
            "account",
            "reference",
            models.CharField(
                blank=True,
                db_index=True,
                help_text="Your app's own id for it. If empty, app_ and the account's id.",
                max_length=190,
                verbose_name="reference",
            ),
        ),
    ]
