from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("endpoints", "0011_reasons_become_codes"),
    ]

    operations = [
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
    ]
