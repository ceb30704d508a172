import django.db.models.deletion
from django.db import migrations, models

import relay.endpoints.models.accounts


class Migration(migrations.Migration):
    dependencies = [
        ("endpoints", "0013_raw_payloads_and_waiting_rows"),
    ]

    operations = [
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
    ]
