from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("endpoints", "0014_call_counts_and_deleted_endpoints"),
    ]

    operations = [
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
    ]
