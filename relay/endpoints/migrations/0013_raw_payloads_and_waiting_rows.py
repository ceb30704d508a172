from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("endpoints", "0012_credentials_and_operational_webhooks"),
    ]

    operations = [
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
    ]
